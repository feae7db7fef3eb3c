// What the code of a service kind works with: one task's view of its service.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "erasure/net/async.hpp"
#include "erasure/net/client.hpp"
#include "erasure/net/gate.hpp"
#include "erasure/net/http.hpp"

namespace erasure::net {

struct AccessToken {
  std::string value;
  std::string secret;  // the one that it was issued for
  Clock::time_point renew_at;
  // The last request for one, if it failed. Tasks that waited for that request share its fate.
  std::optional<Failure> failure;
  Clock::time_point failed_at;
};

// What the tasks of one service share.
struct Channel {
  explicit Channel(Service settings);

  Service service;
  Gate requests;
  Gate token_requests{1, {}};
  Gate polls;  // paces the questions about work that the service does in the background
  AccessToken token;
  int throttles_in_a_row = 0;
  // By target, the background work that a purge was following when its slice ended. Losing it costs a repeat.
  std::map<std::string, std::int64_t> followed;
};

class Session {
 public:
  Session(Network& network, Channel& channel, const SecretReader& read_secret, Task task);

  // Does the task. The outcome is final once this has ended, or after expire.
  Async<> run();
  void expire();
  Outcome& outcome() { return outcome_; }

  [[nodiscard]] const Task& task() const { return task_; }
  [[nodiscard]] const Service& service() const { return channel_.service; }
  Channel& channel() { return channel_; }

  // Both throw Failure if the secret is missing.
  [[nodiscard]] std::string secret() const { return secret(service().secret); }
  [[nodiscard]] std::string secret(const std::string& name) const;

  // A request for JSON at a path below the service's url.
  [[nodiscard]] Request request(std::string method, const std::string& path,
                                std::string json_body = {}) const;

  // Waits for the service's limits. Throws Failure if it is throttled or no reply arrives.
  Async<Reply> send(Request request);

  // Whether a long purge should stop and report its progress.
  [[nodiscard]] bool slice_is_over() const { return Clock::now() >= slice_end_; }

 private:
  Async<Status> work();
  void fail(const Failure& failure);

  Network& network_;
  Channel& channel_;
  const SecretReader& read_secret_;
  Task task_;
  Outcome outcome_;
  Clock::time_point slice_end_;
  int unanswered_ = 0;
};

}  // namespace erasure::net
