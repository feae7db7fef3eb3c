#include "erasure/net/session.hpp"

#include "erasure/core/backoff.hpp"
#include "erasure/core/text.hpp"
#include "erasure/net/kinds.hpp"

namespace erasure::net {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr milliseconds kMaxSlice = seconds(5);
constexpr milliseconds kPollInterval(25);
constexpr core::Backoff kThrottleBackoff{seconds(1), seconds(60)};

Clock::duration request_interval(double per_second) {
  if (per_second <= 0) return {};
  return std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(1 / per_second));
}

// A key of the wrong tenant truthfully finds nobody. An account that must exist tells the two apart.
Async<> check_known_account(Session& session, const Driver& driver) {
  if (session.service().known_account.empty()) co_return;
  const bool found = co_await driver.account_exists(session, session.service().known_account);
  if (!found) {
    throw Failure(Status::kPermanent, "known_account_missing",
                  "The credentials reach a tenant that does not hold known_account.");
  }
}

}  // namespace

Channel::Channel(Service settings)
    : service(std::move(settings)),
      requests(service.max_concurrency, request_interval(service.max_per_second)),
      polls(1, kPollInterval) {}

Session::Session(Network& network, Channel& channel, const SecretReader& read_secret, Task task)
    : network_(network),
      channel_(channel),
      read_secret_(read_secret),
      task_(std::move(task)),
      slice_end_(Clock::now() + std::min(kMaxSlice, task_.time_limit / 3)) {
  outcome_.id = task_.id;
}

Async<> Session::run() {
  try {
    outcome_.status = co_await work();
    channel_.throttles_in_a_row = 0;
  } catch (const Failure& failure) {
    fail(failure);
  } catch (const std::invalid_argument&) {
    fail(Failure(Status::kPermanent, "text_not_utf8", "The subject or the key is not valid UTF-8."));
  } catch (const std::exception&) {
    fail(Failure(Status::kRetry, "internal_error"));
  }
}

Async<Status> Session::work() {
  const Driver& driver = driver_of(service().kind);
  if (std::holds_alternative<Probe>(task_.work)) {
    co_await driver.probe(*this);
    co_await check_known_account(*this, driver);
    co_return Status::kDone;
  }
  if (const auto* work = std::get_if<DeleteAccount>(&task_.work); work && driver.delete_account) {
    // In another encoding it would name nobody, and pass for absent.
    require_utf8(work->subject);
    co_await check_known_account(*this, driver);
    const Status status = co_await driver.delete_account(*this, work->subject);
    if (status == Status::kAbsent && driver.absence_counts && !driver.absence_counts(work->subject)) {
      throw Failure(Status::kPermanent, "absence_unproven",
                    "The provider reports a subject of this form as missing even if the account exists. "
                    "Check that subjects are its user ids.");
    }
    co_return status;
  }
  if (const auto* work = std::get_if<Purge>(&task_.work); work && driver.purge) {
    co_return co_await driver.purge(*this, *work);
  }
  if (const auto* work = std::get_if<DeleteObjects>(&task_.work); work && driver.delete_objects) {
    for (const std::string& key : work->keys) require_utf8(key);
    co_return co_await driver.delete_objects(*this, *work);
  }
  throw Failure(Status::kPermanent, "wrong_kind", "A service of this kind cannot do this work.");
}

void Session::fail(const Failure& failure) {
  outcome_.status = failure.status;
  outcome_.error_class = failure.error_class;
  outcome_.detail = failure.detail;
  outcome_.wait = std::max(failure.wait, milliseconds(0));

  const Clock::time_point now = Clock::now();
  if (failure.status == Status::kThrottled && failure.wait == milliseconds(0)) {
    // Requests that were sent together are refused together, and count once.
    if (channel_.requests.closed_until() <= now) ++channel_.throttles_in_a_row;
    outcome_.wait = kThrottleBackoff.after(channel_.throttles_in_a_row);
  }
  channel_.requests.close_until(now + outcome_.wait);
}

void Session::expire() {
  if (outcome_.processed > 0 || !outcome_.gone_keys.empty()) {
    outcome_.status = Status::kMore;
  } else if (unanswered_ > 0) {
    fail(Failure(Status::kRetry, "timeout"));
  } else {
    outcome_.status = Status::kThrottled;
    outcome_.error_class = "throttled";
  }
}

std::string Session::secret(const std::string& name) const {
  const std::string value(core::trim(read_secret_(name).value_or("")));
  if (value.empty()) {
    throw Failure(Status::kBlocked, "secret_missing",
                  "The file \"" + name + "\" in erasure.secrets_dir is missing, empty or unreadable.");
  }
  // This also keeps a secret from adding a header.
  if (core::has_control_character(value)) {
    throw Failure(Status::kBlocked, "secret_malformed",
                  "The file \"" + name +
                      "\" in erasure.secrets_dir must hold the secret alone, on one line, saved as UTF-8.");
  }
  return value;
}

Request Session::request(std::string method, const std::string& path, std::string json_body) const {
  Request request;
  request.method = std::move(method);
  request.origin = service().origin;
  request.target = service().base_path + path;
  if (request.target.empty()) request.target = "/";
  request.headers["accept"] = "application/json";
  if (request.method == "POST") request.headers["content-type"] = "application/json";
  request.body = std::move(json_body);
  return request;
}

Async<Reply> Session::send(Request request) {
  Gate::Pass pass(channel_.requests);
  co_await pass;
  ++unanswered_;
  Reply reply = co_await network_.exchange(service(), request);
  --unanswered_;
  if (reply.status == 429) throw unexpected(reply);
  co_return reply;
}

}  // namespace erasure::net
