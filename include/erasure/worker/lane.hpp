#pragma once

#include <memory>

#include "erasure/jobs/queue.hpp"
#include "erasure/worker/calls.hpp"
#include "erasure/worker/transactions.hpp"

namespace erasure::worker {

using jobs::Instant;

// How long a database with blocked jobs goes without a worker's visit.
inline constexpr std::chrono::seconds kBlockedVisitInterval{3};

// One sort of work that a runner does.
class Lane : pg::Pinned {
 public:
  virtual ~Lane() = default;

  // Records what has ended and, if `claiming`, takes on more. Returns whether any job moved.
  virtual bool work(bool claiming) = 0;

  // When work should next be called, unless a call ends first.
  virtual Instant due() const = 0;

  // When work that is already known can go on, as against a job that merely may come; or kNever.
  virtual Instant continues_at() const = 0;

  // Whether outcomes wait to be recorded.
  virtual bool has_outcomes() const = 0;

  // Jobs may have come that are due from `earliest`.
  virtual void wake(Instant earliest) = 0;

  // The runner is about to end. Does the work that the next one would not get to either.
  virtual void finish() {}

  // When a worker should come back, if this one leaves now. Called in a transaction.
  virtual Instant next_visit() = 0;
};

// Deletes accounts at identity providers, many to a transaction.
std::unique_ptr<Lane> make_account_lane(Transactions& transactions, Calls& calls,
                                        jobs::Queue::Options options);

// Runs the steps of long operations, which take turns. A `scheduled` lane is run_due's: it takes purges
// whatever erasure.purge_in_worker says, does the chores once, and ends if its session is cancelled.
std::unique_ptr<Lane> make_step_lane(Transactions& transactions, Calls& calls, jobs::Queue::Options options,
                                     bool scheduled);

}  // namespace erasure::worker
