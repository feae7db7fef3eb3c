#include "erasure/jobs/switchboard.hpp"

#include <algorithm>

#include "erasure/pg/shared.hpp"

namespace erasure::jobs {
namespace {

// Returns whom to tell.
Latch* record(const Wake& wake) {
  const SwitchboardLock locked;
  const auto merge = [&](Wake& known) {
    if (known.post != wake.post) return false;
    known.earliest = std::min(known.earliest, wake.earliest);
    return true;
  };
  for (Seat& seat : locked->seats) {
    if (seat.ticket != 0 && merge(seat.wake)) return seat.latch;
  }
  if (std::none_of(locked->wakes.begin(), locked->wakes.begin() + locked->wake_count, merge)) {
    if (locked->wake_count < Switchboard::kMaxWakes) {
      locked->wakes[locked->wake_count++] = wake;
    } else {
      locked->wakes_lost = true;
    }
  }
  return locked->launcher;
}

}  // namespace

Switchboard* Switchboard::get() {
  return pg::Shared<Switchboard>::get();
}

void Switchboard::request_shared_memory() {
  pg::Shared<Switchboard>::request("erasure switchboard");
}

void Switchboard::deliver(const Wake& wake) {
  if (Latch* latch = record(wake)) SetLatch(latch);
}

}  // namespace erasure::jobs
