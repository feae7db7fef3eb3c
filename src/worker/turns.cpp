#include "erasure/worker/turns.hpp"

#include <algorithm>
#include <utility>

#include "erasure/jobs/leases.hpp"
#include "erasure/jobs/settings.hpp"
#include "erasure/worker/confinement.hpp"

namespace erasure::worker {
namespace {

using namespace std::chrono_literals;
using jobs::Instant;
using jobs::Job;
using jobs::StepResult;
using Next = StepResult::Next;

constexpr size_t kMaxHints = 256;

// Rolls back a step whose job was cancelled or taken over meanwhile.
struct LeaseLost {};

jobs::StepInput input_for(const Job& job, const std::optional<net::Outcome>& outcome) {
  constexpr int kMaxHalvings = 16;
  const bool timed_out = job.last_error && job.last_error->starts_with("timeout: ");
  const int timeouts = timed_out ? std::clamp(job.attempts - 1, 0, kMaxHalvings) : 0;
  const std::chrono::microseconds budget = jobs::settings::batch_time();
  return {.budget = std::max<std::chrono::microseconds>(budget / (1 << timeouts), 1ms),
          .timeouts = timeouts,
          .outcome = outcome ? &*outcome : nullptr};
}

}  // namespace

jobs::Resumable& Turns::Turn::resumed() {
  if (!work) work = operations::resume(job);
  return *work;
}

// Twice the timeout, because an error is noted in a second confined transaction.
std::chrono::milliseconds Turns::lease() {
  return 2 * jobs::settings::step_timeout() + 10s;
}

bool Turns::continues(const Job& job) const {
  const auto hint = hints_.find({job.operation_id, job.number});
  return hint != hints_.end() && hint->second.run_at == job.was_due_at;
}

void Turns::take(Job job) {
  const bool hint_holds = continues(job);
  const auto hint = hints_.extract({job.operation_id, job.number});
  const auto turn = std::make_shared<Turn>(Turn{.job = std::move(job)});
  if (hint_holds) turn->work = std::move(hint.mapped().work);
  run(turn, true);
}

void Turns::take_answered(bool may_go_on) {
  for (size_t left = answered_.size(); left > 0; --left) {
    const TurnPtr turn = std::move(answered_.front());
    answered_.pop_front();
    run(turn, may_go_on);
  }
}

Instant Turns::next_resumption(Instant after) const {
  Instant first = jobs::kNever;
  for (const auto& [key, hint] : hints_) {
    if (hint.in_mid_work && hint.run_at > after) first = std::min(first, hint.run_at);
  }
  return first;
}

void Turns::run(const TurnPtr& turn, bool may_go_on) {
  const Instant ends = may_go_on ? jobs::from_now(jobs::settings::batch_time()) : jobs::kDawn;
  try {
    for (bool again = true; again;) {
      const auto error = error_from([&] { again = step(turn, ends, may_go_on); });
      if (error) return record_error(*turn, *error);
      if (again) calls_.poll();
    }
  } catch (const LeaseLost&) {
    return;
  }
}

// Returns whether the turn goes on.
bool Turns::step(const TurnPtr& turn, Instant turn_ends, bool may_call) {
  Job job = turn->job;
  StepResult result;
  bool goes_on = false;
  std::unique_ptr<jobs::Resumable> work;  // lost, as it should be, if the step answers and its commit fails
  transactions_.run([&] {
    run_confined([&] { result = turn->resumed().step(input_for(job, turn->outcome)); });
    work = std::move(turn->work);
    if (result.task && !may_call) result = {.next = Next::kWait, .state = result.state};
    if (result.task) calls_.load_services();
    // With no room for its hint, jobs that take turns would each push out the next one's.
    const bool must_go_on = work->has_unsaved_progress() && (hints_.size() >= kMaxHints || may_be_last_());
    goes_on = result.next == Next::kMore && result.delay == 0ms && (must_go_on || jobs::now() < turn_ends);

    jobs::Leases leases;
    const std::chrono::milliseconds call_time = result.task ? calls_.lease_for(result.task->service) : 0ms;
    const bool held =
        result.task || goes_on ? leases.renew(job, result, call_time + lease()) : leases.settle(job, result);
    if (!held) throw LeaseLost{};
  });

  *turn = {.job = std::move(job), .work = std::move(work)};
  if (result.task) call(turn, std::move(*result.task));
  if (result.next == Next::kMore && !goes_on) keep_hint(*turn, true);
  return goes_on;
}

void Turns::call(const TurnPtr& turn, net::Task task) {
  task.operation_id = jobs::to_string(turn->job.operation_id);
  ++calls_under_way_;
  calls_.submit(std::move(task), [this, turn](net::Outcome outcome) {
    --calls_under_way_;
    turn->outcome = std::move(outcome);
    answered_.push_back(turn);
  });
}

void Turns::record_error(Turn& turn, const pg::Error& error) {
  // An error's text may quote a subject, and the views that show the reason are open to monitors.
  const StepResult result = result_of(error, turn.job.kind.starts_with("workspace."));
  if (turn.work && !turn.work->survives_errors()) turn.work.reset();
  transactions_.run([&] {
    try_confined([&] { turn.resumed().note_error(result.reason); });
    if (!jobs::Leases().settle(turn.job, result, error.message)) throw LeaseLost{};
  });
  if (turn.work && turn.work->survives_errors()) keep_hint(turn, false);
  if (cancellable_ && is_cancel(error)) throw pg::Error(error);
}

void Turns::keep_hint(Turn& turn, bool in_mid_work) {
  if (hints_.size() >= kMaxHints) {
    hints_.erase(std::ranges::min_element(hints_, {}, [](const auto& hint) { return hint.second.run_at; }));
  }
  hints_[{turn.job.operation_id, turn.job.number}] = {turn.job.run_at, in_mid_work, std::move(turn.work)};
}

}  // namespace erasure::worker
