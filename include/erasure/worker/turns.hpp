// Gives a claimed job its turn: steps it for about erasure.batch_time, so that a small operation ends in one.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "erasure/jobs/step.hpp"
#include "erasure/worker/calls.hpp"
#include "erasure/worker/transactions.hpp"

namespace erasure::worker {

class Turns : pg::Pinned {
 public:
  // With `cancellable`, a cancelled step's error goes on to the caller once it is recorded.
  // While `may_be_last`, a turn lasts until its purge has changed a row, or its search would be for nothing.
  Turns(Transactions& transactions, Calls& calls, bool cancellable, std::function<bool()> may_be_last)
      : transactions_(transactions),
        calls_(calls),
        cancellable_(cancellable),
        may_be_last_(std::move(may_be_last)) {}

  // How long a step's lease must last.
  static std::chrono::milliseconds lease();

  // Whether this process gave the claimed job its last turn.
  bool continues(const jobs::Job& job) const;

  void take(jobs::Job job);

  // Goes on with the jobs whose calls have ended. Unless `may_go_on`, each gets one step and no further call.
  void take_answered(bool may_go_on);

  bool has_answers() const { return !answered_.empty(); }
  size_t calls_under_way() const { return calls_under_way_; }

  // The first time after `after` at which a job that paused in mid-work is due again, or kNever.
  jobs::Instant next_resumption(jobs::Instant after) const;

 private:
  struct Turn {
    jobs::Job job;
    std::unique_ptr<jobs::Resumable> work{};
    std::optional<net::Outcome> outcome{};

    jobs::Resumable& resumed();
  };
  using TurnPtr = std::shared_ptr<Turn>;

  // `run_at` is the one that this process gave the job: any other means that someone else has stepped it.
  struct Hint {
    jobs::Instant run_at = 0;
    bool in_mid_work = false;
    std::unique_ptr<jobs::Resumable> work;
  };

  void run(const TurnPtr& turn, bool may_go_on);
  bool step(const TurnPtr& turn, jobs::Instant turn_ends, bool may_call);
  void call(const TurnPtr& turn, net::Task task);
  void record_error(Turn& turn, const pg::Error& error);
  void keep_hint(Turn& turn, bool in_mid_work);

  Transactions& transactions_;
  Calls& calls_;
  bool cancellable_;
  std::function<bool()> may_be_last_;
  size_t calls_under_way_ = 0;
  std::deque<TurnPtr> answered_;
  std::map<std::pair<jobs::OperationId, int>, Hint> hints_;
};

}  // namespace erasure::worker
