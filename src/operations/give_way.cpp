#include "erasure/operations/give_way.hpp"

#include <algorithm>

#include "erasure/pg/session.hpp"

extern "C" {
#include "common/pg_prng.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/wait_event.h"
}

namespace erasure::operations {
namespace {

constexpr int kShortAttempts = 3;
constexpr long kFirstPauseMs = 25;

// A transaction with more subtransactions than its cache holds slows every snapshot in the cluster.
bool has_room_for_subtransaction() {
  return !MyProc->subxidStatus.overflowed && MyProc->subxidStatus.count < PGPROC_MAX_CACHED_SUBXIDS / 2;
}

// Shorter than deadlock_timeout, so that the writer is not picked as a deadlock's victim first, and
// uneven, so that two erasures that wait for each other do not both give way.
int short_wait_ms() {
  const int shortest = std::max(DeadlockTimeout / 4, 1);
  return shortest + static_cast<int>(pg_prng_uint64_range(&pg_global_prng_state, 0, shortest));
}

// Starting again at once would take the same rows back before their waiter has woken.
void let_others_pass(int attempt) {
  pg::guard([&] {
    WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, kFirstPauseMs << attempt, PG_WAIT_EXTENSION);
    CHECK_FOR_INTERRUPTS();
  });
}

}  // namespace

void giving_way(const std::function<void()>& work) {
  for (int attempt = 0; attempt < kShortAttempts && has_room_for_subtransaction(); ++attempt) {
    const int wait = short_wait_ms();
    // The caller's own limit is shorter still, and its error is the answer that they asked for.
    if (LockTimeout > 0 && LockTimeout <= wait) break;
    try {
      pg::subtransaction([&] {
        pg::Settings settings;
        settings.set("lock_timeout", std::to_string(wait));
        work();
      });
      return;
    } catch (const pg::Error& error) {
      if (error.code != ERRCODE_LOCK_NOT_AVAILABLE && error.code != ERRCODE_T_R_DEADLOCK_DETECTED) throw;
    }
    let_others_pass(attempt);
  }
  work();
}

}  // namespace erasure::operations
