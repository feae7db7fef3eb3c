#pragma once

#include <coroutine>
#include <list>

#include "erasure/net/transport.hpp"

namespace erasure::net {

// Lets coroutines through in order: a limited number at a time, and with a least interval between two.
class Gate {
 public:
  // Awaited to pass, and held for as long as the place is needed.
  class Pass {
   public:
    explicit Pass(Gate& gate) : gate_(gate) {}
    ~Pass();
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

    bool await_ready();
    void await_suspend(std::coroutine_handle<> waiter);
    void await_resume() const;  // throws Failure if the gate is closed

   private:
    friend class Gate;
    Gate& gate_;
    bool inside_ = false;
    std::coroutine_handle<> waiter_;  // set while it is in the queue
    std::list<Pass*>::iterator place_;
  };

  Gate(int width, Clock::duration interval) : width_(width), interval_(interval) {}

  // Turns everyone away until then, so that their jobs wait in the database and not here.
  void close_until(Clock::time_point time) { closed_until_ = std::max(closed_until_, time); }
  [[nodiscard]] Clock::time_point closed_until() const { return closed_until_; }

  // When the interval would let a newcomer through, after those who wait now and `others`.
  [[nodiscard]] Clock::time_point next_turn(std::size_t others) const;

  // Resumes those whose turn has come.
  void admit();
  [[nodiscard]] Clock::time_point due() const;

 private:
  [[nodiscard]] bool is_closed() const { return Clock::now() < closed_until_; }
  bool try_enter();

  int width_;
  Clock::duration interval_;
  int inside_ = 0;
  Clock::time_point next_entry_;
  Clock::time_point closed_until_;
  std::list<Pass*> queue_;
};

}  // namespace erasure::net
