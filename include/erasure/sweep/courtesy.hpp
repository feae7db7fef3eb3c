// Slows a purge down while other sessions commit. Each of their commits has to flush all the WAL that
// was written before it, so a purge at full speed would make them wait for the disk.
#pragma once

#include <chrono>
#include <cstdint>

#include "erasure/pg/boundary.hpp"

namespace erasure::sweep {

// Lives for one batch.
class Courtesy : pg::Pinned {
 public:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  // Pauses leave `busy_share` of the time for work, and end at `deadline`, so that the batch stays short.
  Courtesy(double busy_share, Clock::time_point deadline);
  ~Courtesy();

  // Does nothing outside a batch. Call it often, with no buffer locked.
  static void pause_if_due();

  // The part of the coming time that will be spent on work.
  double share() const;
  // A clock that stands still during pauses.
  Clock::time_point work_time() const { return Clock::now() - paused_; }

  // The rollback of a subtransaction would read as someone else's commit.
  void ignore_commits_so_far();

 private:
  void pause();

  Courtesy* outer_;
  double busy_share_;
  Clock::time_point deadline_;
  Clock::time_point working_since_ = Clock::now();
  Clock::duration paused_{};
  uint64_t commits_;
};

}  // namespace erasure::sweep
