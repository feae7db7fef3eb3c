// Takes a run through its steps, one short transaction at a time.
#include <algorithm>

#include "erasure/fence/guard.hpp"
#include "erasure/fence/guard_placement.hpp"
#include "erasure/fence/holds.hpp"
#include "erasure/jobs/receipts.hpp"
#include "erasure/jobs/settings.hpp"
#include "erasure/jobs/step.hpp"
#include "erasure/operations/fencing.hpp"
#include "erasure/operations/follow_up.hpp"
#include "erasure/operations/obstacles.hpp"
#include "erasure/operations/participant_calls.hpp"
#include "erasure/operations/receipting.hpp"
#include "erasure/operations/root_changes.hpp"
#include "erasure/operations/store_calls.hpp"
#include "erasure/operations/workspace.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/sweep/lost_parents.hpp"

namespace erasure::operations {
namespace {

using jobs::StepResult;
using sweep::LostParents;

bool is_same(const std::vector<sweep::Share>& left, const std::vector<sweep::Share>& right) {
  return std::ranges::equal(left, right, [](const sweep::Share& one, const sweep::Share& other) {
    return one.table == other.table && one.condition.sql == other.condition.sql;
  });
}

bool is_same(const sweep::Goal& left, const sweep::Goal& right) {
  return is_same(left.clear, right.clear) && is_same(left.keep, right.keep) &&
         left.is_partial == right.is_partial && is_same(left.cleared_at_last, right.cleared_at_last);
}

class Runner : public jobs::Resumable {
 public:
  explicit Runner(const jobs::Job& job) : run_(Run::of(job)), saved_phase_(run_.phase) {}

  StepResult step(const jobs::StepInput& input) override {
    run_.phase = saved_phase_;
    is_sweeping_ = is_searching_ = false;
    StepResult result =
        input.outcome != nullptr && called_ != nullptr ? record(*input.outcome) : advance(input);
    // Locked this late, so that a slow participant holds up nobody who cancels the operation.
    lock_jobs(run_.operation);
    if (result.next == StepResult::Next::kMore && steps_->next() == nullptr) result = finish();
    steps_->save();
    if (run_.phase != saved_phase_) result.state = run_.state();
    saved_phase_ = run_.phase;
    return result;
  }

  // The sweep halves its batch after an error, and nothing else has changed by then.
  bool survives_errors() const override { return is_sweeping_; }

  bool has_unsaved_progress() const override { return is_searching_; }

  void resolve(const std::string& reason) override {
    refuse_if_held();
    steps_.emplace(run_);
    Step* step = steps_->next();
    if (run_.phase != Phase::under_way && run_.sweeps()) refuse_if_blocked(run_);
    if (step == nullptr || step->work == Work::rows || run_.phase == Phase::scheduled) {
      pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "this step cannot be resolved by hand",
                "Only participants' functions and stores can be: the extension sees to rows itself.",
                "Mend the cause, and call erasure.retry.");
    }
    if (!steps_->is_next_on_record(*step)) {
      pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                "the set-up has changed since this operation stopped",
                "Its next step has not been tried yet.", "Call erasure.retry.");
    }
    if (step->work == Work::objects) discard_next_chunk(run_.number, *step->store);
    step->record.state = StepState::resolved;
    step->record.detail = reason;
    jobs::add_outcome(run_.operation, {.service = step->record.service,
                                       .outcome = jobs::ServiceOutcome::kResolvedByHand,
                                       .resource = step->record.resource,
                                       .reason = reason});
    steps_->save();
  }

 private:
  void refuse_if_held() const {
    if (run_.kind == RunKind::follow_up || run_.kind == RunKind::objects)
      fence::refuse_if_halted(run_.operation);
    for (const std::string& sub : run_.subs)
      fence::refuse_if_held(fence::canonical_key(catalog::Scope::subject, sub));
    if (run_.kind == RunKind::provision || run_.key.empty()) return;
    fence::refuse_if_held(fence::canonical_key(run_.scope, run_.key));
  }

  void replan() {
    if (steps_) steps_->save();
    steps_.emplace(run_);
  }

  StepResult advance(const jobs::StepInput& input) {
    called_ = nullptr;
    if (run_.phase == Phase::scheduled) {
      // In a transaction of its own, because writers wait for it.
      fence::ensure_guards();
      jobs::add_jobs(run_.operation, jobs_for(start_deletion(run_)));
      steps_.emplace(run_);
      return StepResult::more();
    }
    refuse_if_held();
    if (run_.phase == Phase::accepted) refuse_if_blocked(run_);
    run_.phase = Phase::under_way;
    if (!steps_ || !steps_->is_current()) steps_.emplace(run_);

    Step* step = steps_->next();
    // A new order is committed first, so that an error is laid to the step that raised it.
    if (step == nullptr || !steps_->is_next_on_record(*step)) return StepResult::more();
    StepResult result = work_on(*step, input);
    if (result.next == StepResult::Next::kCall) called_ = step;
    return result;
  }

  StepResult work_on(Step& step, const jobs::StepInput& input) {
    switch (step.work) {
      case Work::provision:
        return call_provision(run_, step);
      case Work::verify:
        return call_verify(run_, step, steps_->setup());
      case Work::purge:
        return purge_by_function(step, input);
      case Work::store:
        return call_store(run_, step, run_.kind == RunKind::remove && steps_->has_swept_all());
      case Work::objects:
        return call_for_objects(run_, step, steps_->setup(), chunk_);
      case Work::rows:
        return sweep_batch(step, input);
      case Work::none:
        break;
    }
    pg::raise(ERRCODE_INTERNAL_ERROR, "an open step has no work");
  }

  StepResult record(const net::Outcome& outcome) {
    Step& step = *std::exchange(called_, nullptr);
    lock_jobs(run_.operation);
    return step.work == Work::store ? record_store_outcome(run_, step, outcome)
                                    : record_objects_outcome(run_, step, outcome, std::move(chunk_));
  }

  StepResult purge_by_function(Step& step, const jobs::StepInput& input) {
    std::optional<LostParents> lost;
    if (run_.sweeps() && run_.root_key)
      lost.emplace(goal_of(run_, steps_->setup()), LostParents::Code::purge_function);
    ObjectKeyCollector keys(nullptr, run_.number);
    StepResult result = call_purge(run_, step, input, batch_size_);
    const bool has_queued_keys =
        lost && lost->may_have_any() && sweep_with([&](const auto& taps) { return lost->follow(taps); });
    lock_jobs(run_.operation);
    if (keys.flush() || has_queued_keys) replan();
    return result;
  }

  // Fences, counts and follows up what `work` deletes. Returns whether it has queued object keys.
  bool sweep_with(const std::function<sweep::Report(const std::vector<sweep::Tap>&)>& work) {
    pin_roots();
    const fence::OwnWrites own_writes(fence::canonical_key(run_.scope, run_.key));
    Fencing fencing(run_.operation);
    FollowUp follow_up(run_.operation, catalog::usable_plan(run_.scope), &run_);
    std::vector<sweep::Tap> taps = fencing.taps();
    for (sweep::Tap& tap : follow_up.taps()) taps.push_back(std::move(tap));
    const sweep::Report report = work(taps);
    fencing.write();

    lock_jobs(run_.operation);
    jobs::add_jobs(run_.operation, jobs_for(follow_up.finish(fencing.keys())));
    jobs::add_counts(run_.operation, counts_of(report));
    return follow_up.queued_keys();
  }

  StepResult sweep_batch(Step& step, const jobs::StepInput& input) {
    if (const std::string holds = fence::holds_in_force(); holds != holds_passed_) {
      if (!holds.empty()) refuse_if_further_root_blocks(run_);
      holds_passed_ = holds;
    }
    // The sweep remembers where it was, so it is kept for as long as its goal stays the same.
    sweep::Goal goal = goal_of(run_, steps_->setup(), step.clear);
    // For a table that was claimed after that step, none follows.
    if (steps_->has_swept_all()) goal.is_partial = false;
    if (!purge_ || !is_same(goal, goal_)) {
      goal_ = std::move(goal);
      purge_.emplace(goal_);
    }
    // Following up triggers reads the whole workspace, which after every small slice would be quadratic.
    const auto time = std::max(std::chrono::ceil<std::chrono::milliseconds>(input.budget),
                               std::min(2 * follow_time_, jobs::settings::step_timeout() / 4));
    sweep::Batch batch;
    const bool has_queued_keys = sweep_with([&](const auto& taps) {
      LostParents lost(goal_, LostParents::Code::triggers);
      is_sweeping_ = true;
      // A further slice would not see that a linked row's parent has gone.
      batch = purge_->next(time, jobs::settings::purge_share(), taps, [&] { return lost.may_have_any(); });
      is_sweeping_ = false;
      const auto start = std::chrono::steady_clock::now();
      std::ranges::move(lost.follow(taps).counts, std::back_inserter(batch.report.counts));
      follow_time_ = std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
      return batch.report;
    });
    for (const sweep::Count& count : batch.report.counts) {
      if (count.table == step.table && step.record.action == catalog::name_of(count.action)) {
        step.record.processed += count.rows;
      }
    }
    step.record.state = batch.done ? StepState::done : StepState::running;
    is_searching_ = !batch.done && !purge_->has_changed_rows();
    if (batch.done) purge_.reset();
    // This reopens the steps of the stores that have been given keys.
    if (has_queued_keys) replan();
    return StepResult::more();
  }

  StepResult finish() {
    if (!stores_with_keys(run_.number).empty()) {
      replan();
      if (steps_->next() != nullptr) return StepResult::more();
      return StepResult::blocked("Objects are queued for a store resource that is no longer registered.");
    }
    // A participant that was registered during the last step has its turn too.
    if (!steps_->is_current()) replan();
    if (steps_->next() != nullptr) return StepResult::more();

    for (Step& step : steps_->all()) {
      if (step.record.state == StepState::idle) complete_store_step(run_, step.record, false);
    }
    end_request(run_);
    return StepResult::done();
  }

  Run run_;
  Phase saved_phase_;
  std::optional<Steps> steps_;
  sweep::Goal goal_;
  std::string holds_passed_;
  bool is_sweeping_ = false;
  bool is_searching_ = false;
  std::optional<sweep::Purge> purge_;
  std::chrono::milliseconds follow_time_{};  // of the last batch
  BatchSize batch_size_;
  Step* called_ = nullptr;  // the step whose call is under way
  std::optional<KeyChunk> chunk_;
};

}  // namespace

std::unique_ptr<jobs::Resumable> resume(const jobs::Job& job) {
  return std::make_unique<Runner>(job);
}

}  // namespace erasure::operations
