// The loop that the background workers and the procedures share.
#pragma once

#include <memory>
#include <vector>

#include "erasure/jobs/switchboard.hpp"
#include "erasure/worker/lane.hpp"

namespace erasure::worker {

class Runner : pg::Pinned {
 public:
  // A background worker's: one lane.
  Runner(Transactions& transactions, jobs::Lane lane);

  // A session's: both lanes, for every operation or for one.
  Runner(Transactions& transactions, std::optional<jobs::OperationId> only);

  // Does what is due now. Returns whether any job moved.
  bool advance(bool claiming);

  // Sleeps until there is something to advance, the latch is set, or `deadline`.
  void wait(Instant deadline);

  void wake(Instant earliest);

  // Whether it holds leases.
  bool has_jobs() const;

  // As Lane's, over all lanes.
  Instant continues_at() const;
  Instant next_visit();
  void finish();

  // Works until nothing is due or until `deadline`. Calls that are under way then are waited for, or else
  // given up at no cost to their jobs.
  void run_until(Instant deadline, bool wait_for_calls);

 private:
  Transactions& transactions_;
  Calls calls_;
  std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace erasure::worker
