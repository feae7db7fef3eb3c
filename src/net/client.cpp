#include "erasure/net/client.hpp"

#include <algorithm>
#include <list>
#include <map>

#include "erasure/net/session.hpp"

namespace erasure::net {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kMaxReadAhead = 2000;
// Under max_per_second, tasks are taken this long before their turn.
constexpr milliseconds kRateHorizon(200);

// Counts the tasks that ended lately.
class Pace {
 public:
  void add(Clock::time_point now) {
    if (now - start_ >= kWindow) {
      previous_ = now - start_ < 2 * kWindow ? current_ : 0;
      current_ = 0;
      start_ = now;
    }
    ++current_;
  }

  [[nodiscard]] std::size_t expected_in(milliseconds time, Clock::time_point now) const {
    if (now - start_ >= 2 * kWindow) return 0;
    return static_cast<std::size_t>(std::max(previous_, current_) * time / kWindow);
  }

 private:
  static constexpr milliseconds kWindow{250};
  Clock::time_point start_;
  std::int64_t previous_ = 0;
  std::int64_t current_ = 0;
};

// One version of a service's settings, and its load.
struct Lane {
  explicit Lane(const Service& service) : channel(service) {}

  Channel channel;
  Pace pace;
  std::size_t tasks = 0;
  std::size_t unstarted = 0;
  bool replaced = false;
};

milliseconds time_until(Clock::time_point time) {
  return std::max(std::chrono::ceil<milliseconds>(time - Clock::now()), milliseconds(0));
}

}  // namespace

class Client::Engine {
 public:
  explicit Engine(SecretReader read_secret) : read_secret_(std::move(read_secret)) {}

  void configure(const std::string& name, const Service& service) {
    Lane*& current = by_name_[name];
    if (current != nullptr && current->channel.service == service) return;
    Lane& fresh = lanes_.emplace_back(service);
    if (current != nullptr) current->replaced = true;
    current = &fresh;
  }

  [[nodiscard]] Lane& lane(const std::string& name) const {
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) throw std::logic_error("service \"" + name + "\" is not configured");
    return *found->second;
  }

  void submit(Task task) {
    Lane& own = lane(task.service);
    const Clock::time_point deadline = Clock::now() + task.time_limit;
    auto running = std::make_unique<Running>(own, transport_, cached_secret_, std::move(task));
    unstarted_.push_back(running_.emplace(deadline, std::move(running)));
    ++own.unstarted;
  }

  std::vector<Outcome> poll() {
    secrets_.clear();
    for (const Place place : std::exchange(unstarted_, {})) {
      --place->second->lane.unstarted;
      place->second->coroutine.emplace(run(place));
    }
    // The second round sends what the first one's replies have made room for.
    advance();
    if (transport_.due() <= Clock::now()) advance();

    std::vector<Outcome> outcomes;
    const Clock::time_point now = Clock::now();
    for (const Place place : std::exchange(ended_, {})) {
      place->second->lane.pace.add(now);
      outcomes.push_back(remove(place));
    }
    while (!running_.empty() && running_.begin()->first <= now) {
      running_.begin()->second->session.expire();
      outcomes.push_back(remove(running_.begin()));
    }
    lanes_.remove_if([](const Lane& lane) { return lane.replaced && lane.tasks == 0; });
    return outcomes;
  }

  [[nodiscard]] std::optional<milliseconds> timeout() const {
    if (running_.empty()) return std::nullopt;
    if (!unstarted_.empty()) return milliseconds(0);
    Clock::time_point due = std::min(running_.begin()->first, transport_.due());
    for (const Lane& lane : lanes_) {
      const Channel& channel = lane.channel;
      due = std::min({due, channel.requests.due(), channel.token_requests.due(), channel.polls.due()});
    }
    return time_until(due);
  }

  void abandon_all() {
    unstarted_.clear();
    ended_.clear();
    running_.clear();
    for (Lane& lane : lanes_) lane.unstarted = 0;
  }

  [[nodiscard]] int descriptor() const { return transport_.descriptor(); }
  [[nodiscard]] std::size_t pending() const { return running_.size(); }

 private:
  struct Running {
    Running(Lane& lane, Network& network, const SecretReader& read_secret, Task task)
        : lane(lane), session(network, lane.channel, read_secret, std::move(task)) {
      ++lane.tasks;
    }
    ~Running() { --lane.tasks; }
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;

    Lane& lane;
    Session session;
    std::optional<Async<>> coroutine;
  };
  using ByDeadline = std::multimap<Clock::time_point, std::unique_ptr<Running>>;
  using Place = ByDeadline::iterator;

  Async<> run(Place place) {
    co_await place->second->session.run();
    ended_.push_back(place);
  }

  void advance() {
    transport_.advance();
    for (Lane& lane : lanes_) {
      lane.channel.token_requests.admit();
      lane.channel.polls.admit();
      lane.channel.requests.admit();
    }
  }

  Outcome remove(Place place) {
    Outcome outcome = std::move(place->second->session.outcome());
    running_.erase(place);
    return outcome;
  }

  std::optional<std::string> secret(const std::string& name) {
    const auto [entry, is_new] = secrets_.try_emplace(name);
    try {
      if (is_new) entry->second = read_secret_(name);
    } catch (const std::exception&) {
      return std::nullopt;
    }
    return entry->second;
  }

  SecretReader read_secret_;
  SecretReader cached_secret_ = [this](const std::string& name) { return secret(name); };
  std::map<std::string, std::optional<std::string>> secrets_;  // those read during this poll
  // Tasks refer to the transport and the lanes, so they come after them and are destroyed first.
  Transport transport_;
  std::list<Lane> lanes_;
  std::map<std::string, Lane*> by_name_;
  ByDeadline running_;
  std::vector<Place> unstarted_;
  std::vector<Place> ended_;
};

Client::Client(SecretReader read_secret) : engine_(std::make_unique<Engine>(std::move(read_secret))) {}

Client::~Client() = default;

void Client::configure(const std::string& name, const Service& service) {
  engine_->configure(name, service);
}

std::size_t Client::capacity(const std::string& service, milliseconds ahead) const {
  if (throttled_for(service) > milliseconds(0)) return 0;
  const Lane& lane = engine_->lane(service);
  const Service& settings = lane.channel.service;
  const Clock::time_point now = Clock::now();

  const std::size_t places =
      settings.max_concurrency + std::min(lane.pace.expected_in(ahead, now), kMaxReadAhead);
  const std::size_t free = places - std::min(places, lane.tasks);
  if (settings.max_per_second <= 0) return free;
  const std::chrono::duration<double> room =
      now + kRateHorizon - lane.channel.requests.next_turn(lane.unstarted);
  return std::min(free, static_cast<std::size_t>(std::max(room.count(), 0.0) * settings.max_per_second) + 1);
}

milliseconds Client::throttled_for(const std::string& service) const {
  const Lane& lane = engine_->lane(service);
  const Gate& gate = lane.channel.requests;
  return time_until(std::max(gate.closed_until(), gate.next_turn(lane.unstarted) - kRateHorizon));
}

void Client::submit(Task task) {
  engine_->submit(std::move(task));
}

std::vector<Outcome> Client::poll() {
  return engine_->poll();
}

int Client::descriptor() const {
  return engine_->descriptor();
}

std::optional<milliseconds> Client::timeout() const {
  return engine_->timeout();
}

std::size_t Client::pending() const {
  return engine_->pending();
}

void Client::abandon_all() {
  engine_->abandon_all();
}

}  // namespace erasure::net
