// Runs many tasks at once, on kept-alive connections and in the caller's thread. No call blocks.
//
//   client.configure(name, service);
//   client.submit(task);
//   for (;;) {
//     for (const Outcome& outcome : client.poll()) record(outcome);
//     wait until client.descriptor() is readable, or for client.timeout();
//   }
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "erasure/net/service.hpp"
#include "erasure/net/task.hpp"

namespace erasure::net {

// A secret's value, or nullopt if there is none. Called from poll, at most once a call for each name, so a
// changed file is noticed at once. It may throw, which counts as a missing secret, but must not longjmp.
using SecretReader = std::function<std::optional<std::string>(const std::string& name)>;

class Client {
 public:
  explicit Client(SecretReader read_secret);
  ~Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // Adds or replaces a service; cheap if nothing has changed. Tasks under way keep their settings.
  void configure(const std::string& name, const Service& service);

  // How many more tasks a configured service should be given now: its free slots, plus as many as it has
  // lately finished in the time `ahead`. Zero while it is throttled. Tasks beyond that wait their turn.
  [[nodiscard]] std::size_t capacity(const std::string& service, std::chrono::milliseconds ahead = {}) const;

  // How long a wait header or max_per_second keeps that capacity at zero.
  [[nodiscard]] std::chrono::milliseconds throttled_for(const std::string& service) const;

  // Each task gets exactly one outcome from a later poll, unless it is abandoned.
  void submit(Task task);

  // Does all that can be done without waiting, and returns the tasks that have ended.
  std::vector<Outcome> poll();

  // Readable when poll has work. The same for the client's whole life.
  [[nodiscard]] int descriptor() const;

  // When poll is due even if the descriptor stays quiet; nullopt if there is no task.
  [[nodiscard]] std::optional<std::chrono::milliseconds> timeout() const;

  // The tasks whose outcome poll has not returned yet.
  [[nodiscard]] std::size_t pending() const;

  // Drops every task without an outcome. A request that was already sent may still take effect.
  void abandon_all();

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace erasure::net
