#include "erasure/net/gate.hpp"

#include <algorithm>

namespace erasure::net {
namespace {

// Timers fire late. Without catching up by this much, a high rate would never be reached.
constexpr std::chrono::milliseconds kTimerSlack(2);

}  // namespace

Gate::Pass::~Pass() {
  if (inside_) --gate_.inside_;
  if (waiter_) gate_.queue_.erase(place_);
}

bool Gate::Pass::await_ready() {
  if (gate_.is_closed()) return true;
  inside_ = gate_.queue_.empty() && gate_.try_enter();
  return inside_;
}

void Gate::Pass::await_suspend(std::coroutine_handle<> waiter) {
  place_ = gate_.queue_.insert(gate_.queue_.end(), this);
  waiter_ = waiter;
}

void Gate::Pass::await_resume() const {
  if (inside_) return;
  throw Failure(Status::kThrottled, "throttled", "",
                std::chrono::ceil<std::chrono::milliseconds>(gate_.closed_until_ - Clock::now()));
}

bool Gate::try_enter() {
  const Clock::time_point now = Clock::now();
  if (inside_ >= width_ || now < next_entry_) return false;
  next_entry_ = std::max(next_entry_, now - kTimerSlack) + interval_;
  ++inside_;
  return true;
}

void Gate::admit() {
  while (!queue_.empty()) {
    const bool closed = is_closed();
    if (!closed && !try_enter()) return;
    Pass& pass = *queue_.front();
    queue_.pop_front();
    pass.inside_ = !closed;
    std::exchange(pass.waiter_, nullptr).resume();
  }
}

Clock::time_point Gate::next_turn(std::size_t others) const {
  return std::max(next_entry_, Clock::now()) + interval_ * static_cast<Clock::rep>(queue_.size() + others);
}

Clock::time_point Gate::due() const {
  if (queue_.empty()) return Clock::time_point::max();
  if (is_closed()) return Clock::now();
  return inside_ < width_ ? next_entry_ : Clock::time_point::max();
}

}  // namespace erasure::net
