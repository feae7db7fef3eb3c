#include <algorithm>
#include <deque>
#include <utility>

#include "erasure/jobs/settings.hpp"
#include "erasure/jobs/switchboard.hpp"
#include "erasure/pg/sql.hpp"
#include "erasure/worker/confinement.hpp"
#include "erasure/worker/lane.hpp"
#include "erasure/worker/turns.hpp"

namespace erasure::worker {
namespace {

using namespace std::chrono_literals;
using jobs::Job;
namespace settings = jobs::settings;

constexpr size_t kMaxCallsUnderWay = 256;

// A replica that is delayed on purpose never catches up, so a paused purge still gets a turn this often.
constexpr std::chrono::milliseconds kLongestPause = 1min;
constexpr const char* kReplicaLagReason =
    "replica_lag: A replica is further behind than erasure.max_replica_lag. The purge goes on as it catches "
    "up.";

bool replicas_lag() {
  const int64_t limit = settings::max_replica_lag().count();
  return limit > 0 && !pg::query(R"(SELECT FROM pg_stat_get_wal_senders()
                                    WHERE state = 'streaming' AND replay_lsn < sent_lsn
                                      AND replay_lag > $1 * interval '1 ms')",
                                 {limit})
                           .empty();
}

class StepLane : public Lane {
 public:
  StepLane(Transactions& transactions, Calls& calls, jobs::Queue::Options options, bool scheduled)
      : transactions_(transactions),
        calls_(calls),
        turns_(transactions, calls, scheduled,
               [scheduled, only = options.only] {
                 return scheduled ? !only : jobs::SwitchboardLock()->crowded;
               }),
        scheduled_(scheduled),
        provisions_(std::string(jobs::kProvisionQueue), options),
        purges_(std::string(jobs::kPurgeQueue), options),
        chores_due_(options.only ? jobs::kNever : jobs::kDawn) {}

  bool work(bool claiming) override {
    const bool answered = has_outcomes();
    turns_.take_answered(claiming);
    claiming_ = claiming;
    eager_ = claiming;
    if (!claiming || jobs::now() < calls_.needs_polls_until()) return answered;

    std::optional<Job> job = claim();
    eager_ = job.has_value();
    if (job) turns_.take(std::move(*job));
    if (has_chores() && jobs::now() >= calls_.needs_polls_until()) step_chore();
    return answered || job;
  }

  Instant due() const override {
    if (has_outcomes()) return jobs::kDawn;
    if (!claiming_) return jobs::kNever;
    return std::max(calls_.needs_polls_until(),
                    std::min({continues_at(), woken_for_, provisions_.next_read()}));
  }

  Instant continues_at() const override {
    return eager_ || has_chores() ? jobs::kDawn : turns_.next_resumption(last_read_);
  }

  bool has_outcomes() const override { return turns_.has_answers(); }

  void wake(Instant earliest) override {
    provisions_.rewind(earliest);
    purges_.rewind(earliest);
    woken_for_ = std::min(woken_for_, earliest);
  }

  void finish() override {
    while (has_chores()) {
      if (chores_.front().has_started && !chores_.front().work->has_unsaved_progress()) {
        chores_.pop_front();
      } else {
        step_chore();
      }
    }
  }

  Instant next_visit() override {
    jobs::JobTable table(jobs::JobTable::Access::kRead);
    if (!takes_purges()) return provisions_.first_due(table);
    const Instant purge = has_chores() ? jobs::kDawn : purges_.first_due(table);
    return std::min(provisions_.first_due(table),
                    std::max(purge, paused_ ? jobs::from_now(kBlockedVisitInterval) : jobs::kDawn));
  }

 private:
  bool takes_purges() const { return scheduled_ || settings::purge_in_worker(); }

  // While purges pause, each chore that is listed still gets one step.
  bool has_chores() const { return !chores_.empty() && takes_purges(); }

  std::optional<Job> claim() {
    std::optional<Job> job;
    woken_for_ = jobs::kNever;
    last_read_ = jobs::now();
    transactions_.run([&] {
      paused_ = takes_purges() && replicas_lag();
      if (takes_purges() && chores_.empty() && jobs::now() >= chores_due_) list_chores();
      job = claim_from_either_queue();
      // The count of attempts must outlast a crash only if the job is new here, as it is after one.
      if (job && turns_.continues(*job)) set_synchronous_commit("off");
    });
    return job;
  }

  // The two queues take turns, as do the jobs in each: one that has had its turn goes to the back.
  std::optional<Job> claim_from_either_queue() {
    jobs::Leases leases;
    std::optional<Job> job;
    provisions_first_ = !provisions_first_;
    for (const bool provisions : {provisions_first_, !provisions_first_}) {
      const size_t limit = !job && turns_.calls_under_way() < kMaxCallsUnderWay ? 1 : 0;
      std::vector<Job> found;
      if (provisions) {
        found = provisions_.claim(leases, limit, Turns::lease());
      } else if (takes_purges()) {
        found = purges_.claim(leases, limit, Turns::lease(), paused_ ? kLongestPause : 0ms);
        if (paused_) purges_.block(leases, kReplicaLagReason);
        woken_for_ = purges_.next_read();
      }
      if (!found.empty()) job = std::move(found.front());
    }
    return job;
  }

  void put_off_chores() {
    chores_due_ = scheduled_ ? jobs::kNever : jobs::from_now(settings::poll_interval());
  }

  void list_chores() {
    put_off_chores();
    for (jobs::Chore& chore : operations::chores()) chores_.push_back(std::move(chore));
  }

  void step_chore() {
    jobs::Chore chore = std::move(chores_.front());
    chores_.pop_front();
    chore.has_started = true;
    eager_ = true;  // it may queue jobs
    jobs::StepResult result;
    const auto error = error_from([&] {
      transactions_.run(
          [&] { run_confined([&] { result = chore.work->step({.budget = settings::batch_time()}); }); });
    });
    // A slow chore must not be due again as soon as it ends.
    put_off_chores();
    if (!error) {
      if (result.next == jobs::StepResult::Next::kMore && !paused_) chores_.push_back(std::move(chore));
      return;
    }
    pg::report(WARNING, "erasure could not run " + chore.name + ": " + error->sqlstate());
    transactions_.run(
        [&] { try_confined([&] { chore.work->note_error(result_of(*error, false).reason); }); });
    if (scheduled_ && is_cancel(*error)) throw pg::Error(*error);
  }

  Transactions& transactions_;
  const Calls& calls_;
  Turns turns_;
  bool scheduled_;
  jobs::Queue provisions_;
  jobs::Queue purges_;
  bool provisions_first_ = false;
  bool claiming_ = true;
  bool eager_ = true;  // the queues may hold a due job
  bool paused_ = false;
  Instant woken_for_ = jobs::kNever;
  Instant last_read_ = jobs::kDawn;
  Instant chores_due_;
  std::deque<jobs::Chore> chores_;
};

}  // namespace

std::unique_ptr<Lane> make_step_lane(Transactions& transactions, Calls& calls, jobs::Queue::Options options,
                                     bool scheduled) {
  return std::make_unique<StepLane>(transactions, calls, options, scheduled);
}

}  // namespace erasure::worker
