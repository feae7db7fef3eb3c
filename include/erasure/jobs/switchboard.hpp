// The shared memory through which sessions, the launcher and the workers find each other.
#pragma once

#include <array>
#include <cstdint>

#include "erasure/jobs/clock.hpp"
#include "erasure/pg/boundary.hpp"

extern "C" {
#include "storage/latch.h"
#include "storage/spin.h"
}

namespace erasure::jobs {

// A database has a worker for each, so that an account's deletion never waits for a purge's batch.
enum class Lane : uint8_t { kAccounts, kSteps };
inline constexpr std::array kLanes = {Lane::kAccounts, Lane::kSteps};

struct Post {
  Oid database = InvalidOid;
  Lane lane = Lane::kAccounts;

  auto operator<=>(const Post&) const = default;
};

struct Wake {
  Post post;
  Instant earliest = kNever;  // the least run_at among the new jobs
};

// The launcher fills a seat before it starts a worker, and empties it after that worker's exit. So a wake
// that comes as the worker leaves is still there for the launcher to find.
struct Seat {
  uint64_t ticket = 0;  // 0 while empty; tells a worker from those of an earlier launcher
  Wake wake;
  int pid = 0;
  Latch* latch = nullptr;
  bool connected = false;
  bool evicted = false;        // a command needs the database to itself
  Instant next_visit = kDawn;  // the worker's parting word; kNever if the extension is not installed
};

struct Switchboard {
  static constexpr int kMaxSeats = 64;
  static constexpr size_t kMaxWakes = 128;

  Switchboard() { SpinLockInit(&mutex); }

  // Null unless the library is preloaded.
  static Switchboard* get();
  static void request_shared_memory();

  // Tells the post's worker, or else the launcher.
  static void deliver(const Wake& wake);

  slock_t mutex{};
  Latch* launcher = nullptr;
  uint64_t last_ticket = 0;
  bool crowded = false;     // a database waits for a seat
  bool wakes_lost = false;  // the list overflowed
  size_t wake_count = 0;
  std::array<Wake, kMaxWakes> wakes{};
  std::array<Seat, kMaxSeats> seats{};
};

// Holds the switchboard's spinlock: do no more than read and write its fields.
class SwitchboardLock : pg::Pinned {
 public:
  SwitchboardLock() { SpinLockAcquire(&board_->mutex); }
  ~SwitchboardLock() { SpinLockRelease(&board_->mutex); }

  Switchboard* operator->() const { return board_; }

 private:
  Switchboard* board_ = Switchboard::get();
};

}  // namespace erasure::jobs
