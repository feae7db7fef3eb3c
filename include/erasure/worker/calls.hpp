// The network client, as the server uses it: with the database's services, its secrets and the latch.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "erasure/jobs/clock.hpp"
#include "erasure/jobs/services.hpp"
#include "erasure/net/client.hpp"

namespace erasure::worker {

class Calls {
 public:
  struct Endpoint {
    jobs::StoredService service;
    std::string blocker;  // why it cannot be called now, or empty
    jobs::Instant checked_at = jobs::kDawn;
  };

  using Receiver = std::function<void(net::Outcome)>;

  // Reads the services. It needs a transaction; nothing else here does.
  void load_services();
  const std::map<std::string, Endpoint>& endpoints() const { return endpoints_; }

  // As net::Client's.
  size_t capacity(const std::string& service) const;
  std::chrono::milliseconds throttled_for(const std::string& service) const;

  // Long enough for any task of the service to end and be recorded.
  std::chrono::milliseconds lease_for(const std::string& service) const;

  // `receive` is called once: from poll, or at once if the service cannot be called.
  void submit(net::Task task, Receiver receive);

  void poll();
  size_t pending() const { return receivers_.size(); }

  // Until then, start nothing slow: calls are under way that a slow step has made time out before.
  jobs::Instant needs_polls_until() const { return receivers_.empty() ? jobs::kDawn : needs_polls_until_; }

  // Ends every task as throttled, which costs its job no attempt.
  void abandon();

  // Sleeps until `deadline`, or until poll has work or the latch is set.
  void wait(jobs::Instant deadline);

 private:
  struct Pending {
    Receiver receive;
    std::chrono::microseconds excused_at;  // a timeout is this process's fault once neglect_ is this high
  };

  std::chrono::milliseconds request_timeout(const std::string& service) const;
  std::chrono::milliseconds time_limit(const std::string& service) const;
  void note_neglect();

  std::optional<net::Client> client_;  // made for the first service
  std::map<std::string, Endpoint> endpoints_;
  std::unordered_map<int64_t, Pending> receivers_;
  int64_t last_task_ = 0;

  jobs::Instant attended_at_ = jobs::now();
  std::chrono::microseconds neglect_{0};  // the sum of the long spells with no poll
  bool has_excused_ = false;
  jobs::Instant needs_polls_until_ = jobs::kDawn;
};

}  // namespace erasure::worker
