#include "erasure/jobs/switchboard.hpp"

#include <algorithm>
#include <new>
#include <utility>

extern "C" {
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
}

namespace erasure::jobs {
namespace {

Switchboard* board = nullptr;
shmem_request_hook_type next_request_hook = nullptr;
shmem_startup_hook_type next_startup_hook = nullptr;

void request() {
  if (next_request_hook != nullptr) next_request_hook();
  RequestAddinShmemSpace(sizeof(Switchboard));
}

void start_up() {
  if (next_startup_hook != nullptr) next_startup_hook();
  bool found = false;
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  board = static_cast<Switchboard*>(ShmemInitStruct("erasure", sizeof(Switchboard), &found));
  if (!found) {
    new (board) Switchboard();
    SpinLockInit(&board->mutex);
  }
  LWLockRelease(AddinShmemInitLock);
}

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
  return board;
}

void Switchboard::request_shared_memory() {
  next_request_hook = std::exchange(shmem_request_hook, request);
  next_startup_hook = std::exchange(shmem_startup_hook, start_up);
}

void Switchboard::deliver(const Wake& wake) {
  if (Latch* latch = record(wake)) SetLatch(latch);
}

}  // namespace erasure::jobs
