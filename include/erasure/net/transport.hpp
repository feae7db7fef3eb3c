// libcurl's multi interface behind one epoll descriptor.
#pragma once

#include <chrono>
#include <memory>

#include "erasure/net/async.hpp"
#include "erasure/net/http.hpp"
#include "erasure/net/service.hpp"

namespace erasure::net {

using Clock = std::chrono::steady_clock;

// Where requests go. Tests put scripted replies in the network's place.
class Network {
 public:
  virtual ~Network() = default;

  // The arguments outlive the exchange. Throws Failure if no whole reply arrives.
  virtual Async<Reply> exchange(const Service& service, const Request& request) = 0;
};

class Transport final : public Network {
 public:
  Transport();
  ~Transport() override;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;

  Async<Reply> exchange(const Service& service, const Request& request) override;

  // Moves the bytes that are ready, and resumes the exchanges that have ended.
  void advance();

  [[nodiscard]] int descriptor() const;
  [[nodiscard]] Clock::time_point due() const;

 private:
  struct Multi;
  class Transfer;
  std::unique_ptr<Multi> multi_;
};

}  // namespace erasure::net
