#include "erasure/worker/calls.hpp"

#include <algorithm>
#include <utility>

#include "erasure/catalog/secrets.hpp"
#include "erasure/worker/process.hpp"

namespace erasure::worker {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

// A claim takes as many jobs as the service finishes in this time, so that it stays busy between claims.
constexpr milliseconds kClaimAhead = 60ms;
constexpr size_t kMaxClaim = 4096;

constexpr std::chrono::microseconds kSecretCheckInterval = 500ms;

// Shorter spells between polls are the ordinary cost of recording outcomes.
constexpr std::chrono::microseconds kLeastNeglect = 50ms;

std::string find_blocker(const jobs::StoredService& service) {
  if (!service.adopted) {
    return "service_not_adopted: Service \"" + service.name +
           "\" was added to another database, of which this is a copy. If this one replaces it, call "
           "erasure.adopt_services().";
  }
  for (const std::string& name : service.settings.secret_names()) {
    if (catalog::is_own_secret(name)) {
      return "secret_forbidden: Secret \"" + name + "\" is one of the extension's own keys.";
    }
    const catalog::Secret secret = catalog::load_secret(name);
    if (!secret.value) return "secret_missing: " + secret.problem;
  }
  return {};
}

net::Outcome blocked(const std::string& reason) {
  net::Outcome outcome;
  outcome.status = net::Status::kBlocked;
  outcome.error_class = reason.substr(0, reason.find(": "));
  outcome.detail = reason.substr(outcome.error_class.size() + 2);
  return outcome;
}

}  // namespace

void Calls::load_services() {
  std::map<std::string, Endpoint> loaded;
  for (jobs::StoredService& service : jobs::all_services()) {
    const auto known = endpoints_.find(service.name);
    Endpoint& endpoint = loaded[service.name];
    if (known != endpoints_.end() && known->second.service == service && known->second.blocker.empty() &&
        known->second.checked_at > jobs::from_now(-kSecretCheckInterval)) {
      endpoint = known->second;
      continue;
    }
    endpoint.blocker = find_blocker(service);
    endpoint.checked_at = jobs::now();
    if (!client_) client_.emplace(catalog::read_secret);
    client_->configure(service.name, service.settings);
    endpoint.service = std::move(service);
  }
  endpoints_ = std::move(loaded);
}

size_t Calls::capacity(const std::string& service) const {
  return client_ ? std::min(client_->capacity(service, kClaimAhead), kMaxClaim) : 0;
}

milliseconds Calls::throttled_for(const std::string& service) const {
  return client_ ? client_->throttled_for(service) : 0ms;
}

milliseconds Calls::request_timeout(const std::string& service) const {
  const auto found = endpoints_.find(service);
  return found == endpoints_.end() ? 0ms : found->second.service.settings.timeout;
}

// One deletion can take a token, the request itself and a check of what a 404 means.
milliseconds Calls::time_limit(const std::string& service) const {
  return std::max<milliseconds>(30s, 4 * request_timeout(service));
}

void Calls::note_neglect() {
  const jobs::Instant before = std::exchange(attended_at_, jobs::now());
  const std::chrono::microseconds spell(attended_at_ - before);
  if (spell >= kLeastNeglect) neglect_ += spell;
}

milliseconds Calls::lease_for(const std::string& service) const {
  return time_limit(service) + 20s;
}

void Calls::submit(net::Task task, Receiver receive) {
  const auto found = endpoints_.find(task.service);
  if (found == endpoints_.end() || !client_) {
    receive(blocked("service_missing: Service \"" + task.service + "\" does not exist."));
  } else if (!found->second.blocker.empty()) {
    receive(blocked(found->second.blocker));
  } else {
    task.id = ++last_task_;
    task.time_limit = time_limit(task.service);
    const milliseconds timeout = request_timeout(task.service);
    if (receivers_.empty()) attended_at_ = jobs::now();
    if (std::exchange(has_excused_, false)) needs_polls_until_ = jobs::from_now(timeout);
    receivers_.emplace(task.id, Pending{std::move(receive), neglect_ + timeout / 2});
    client_->submit(std::move(task));
  }
}

void Calls::poll() {
  if (!client_ || receivers_.empty()) return;
  note_neglect();
  for (net::Outcome& outcome : client_->poll()) {
    const Pending call = std::move(receivers_.extract(outcome.id).mapped());
    // Transfers stand still while a step runs, and their clocks do not.
    if (outcome.status == net::Status::kRetry && outcome.error_class == "timeout" &&
        neglect_ >= call.excused_at) {
      outcome.status = net::Status::kThrottled;
      has_excused_ = true;
    }
    call.receive(std::move(outcome));
  }
  attended_at_ = jobs::now();
}

void Calls::abandon() {
  if (client_) client_->abandon_all();
  for (const auto& [id, call] : std::exchange(receivers_, {})) {
    net::Outcome outcome;
    outcome.status = net::Status::kThrottled;
    outcome.error_class = "timeout";
    call.receive(std::move(outcome));
  }
}

void Calls::wait(jobs::Instant deadline) {
  if (!client_ || receivers_.empty()) return sleep_until(deadline);
  note_neglect();
  sleep_until(std::min(deadline, jobs::from_now(client_->timeout().value_or(0ms))), client_->descriptor());
  attended_at_ = jobs::now();
}

}  // namespace erasure::worker
