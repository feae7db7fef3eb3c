#include "erasure/operations/participant_calls.hpp"

#include <algorithm>

#include "erasure/core/text.hpp"
#include "erasure/fence/guard.hpp"
#include "erasure/fence/holds.hpp"
#include "erasure/fence/locks.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace erasure::operations {
namespace {

using jobs::StepResult;

constexpr int32_t kMaxBatchRows = 100000;
constexpr int kMaxReasonBytes = 500;
constexpr std::chrono::seconds kAskAgainAfter(1);

pg::Value invoke(const Run& run, const Participant& participant, const std::string& function,
                 const pg::Parameters& arguments) {
  // A plain provisioning has no fence of its own, and must not write past a deletion's.
  std::optional<fence::OwnWrites> own_writes;
  if (run.kind != RunKind::provision) own_writes.emplace(fence::canonical_key(run.scope, run.key));
  // The restriction keeps the function from leaving a deferred trigger or a temporary object behind, which
  // would later run as a superuser.
  const pg::AsRole restricted(pg::extension_role(), SECURITY_RESTRICTED_OPERATION);
  return pg::call_function(function, participant.registered_by, participant.search_path, arguments);
}

std::string named(const Participant& participant) {
  return "Participant \"" + participant.name + "\"";
}

// Monitors read the reason, and must not learn a subject from it.
std::string fit_to_show(std::string reason, const Run& run) {
  constexpr std::string_view kMask = "[subject]";
  if (run.scope == catalog::Scope::subject) {
    for (size_t at = reason.find(run.key); at != std::string::npos;
         at = reason.find(run.key, at + kMask.size())) {
      reason.replace(at, run.key.size(), kMask);
    }
  }
  reason.resize(pg::call(pg_mbcliplen, reason.c_str(), static_cast<int>(reason.size()), kMaxReasonBytes));
  return reason;
}

StepResult finished(Step& step) {
  step.record.state = StepState::done;
  step.record.detail.clear();
  return StepResult::more();
}

}  // namespace

int32_t BatchSize::get(int timeouts) const {
  return std::max(1, rows_ >> std::min(timeouts, 30));
}

void BatchSize::adjust(int32_t used, std::chrono::steady_clock::duration took,
                       std::chrono::microseconds budget) {
  const double headroom = std::chrono::duration<double>(budget) / (took + std::chrono::microseconds(1));
  rows_ = std::clamp(static_cast<int32_t>(used * std::min(headroom, 2.0)), 1, kMaxBatchRows);
}

StepResult call_provision(const Run& run, Step& step) {
  invoke(run, *step.participant, step.participant->provision, {run.key});
  return finished(step);
}

StepResult call_verify(const Run& run, Step& step, const Participants& setup) {
  // A further try provisions again first. That is part of this step, so that it counts as one attempt.
  if (step.record.state == StepState::running) {
    const std::vector<Participant>& all = setup.of(run.scope).in_order;
    for (auto each = all.rbegin(); each != all.rend(); ++each) {
      if (!each->provision.empty()) invoke(run, *each, each->provision, {run.key});
    }
  }
  if (invoke(run, *step.participant, step.participant->verify, {run.key}).boolean()) return finished(step);
  step.record.state = StepState::running;
  return {.next = StepResult::Next::kRetry, .reason = named(*step.participant) + " did not verify."};
}

StepResult call_purge(const Run& run, Step& step, const jobs::StepInput& input, BatchSize& size) {
  const Participant& participant = *step.participant;
  // Draining tables close with the answer "done", so the function must have seen every write to them.
  if (std::any_of(participant.tables.begin(), participant.tables.end(),
                  [](const TableResource& table) { return table.drains; })) {
    const fence::Key key = fence::canonical_key(run.scope, run.key);
    fence::lock_exclusive(key);
    // The shared lock is let go during that wait.
    fence::refuse_if_held(key);
  }

  const int32_t rows = size.get(input.timeouts);
  const auto start = std::chrono::steady_clock::now();
  const pg::Value reply = invoke(run, participant, participant.purge, {run.key, run.verb(), rows});
  size.adjust(rows, std::chrono::steady_clock::now() - start, input.budget);

  const std::string_view answer = reply.text();
  const size_t colon = answer.find(':');
  const std::string word = core::to_lower(core::trim(answer.substr(0, colon)));
  const bool is_bare = colon == std::string_view::npos;
  if (word == "done" && is_bare) return finished(step);
  if (word == "more" && is_bare) {
    step.record.state = StepState::running;
    step.record.detail.clear();
    return StepResult::more();
  }
  if (word == "wait" && is_bare) {
    step.record.state = StepState::waiting;
    step.record.detail = "It has open work.";
    return StepResult::wait(kAskAgainAfter);
  }
  if (word == "blocked") {
    const std::string reason =
        is_bare ? "" : fit_to_show(std::string(core::trim(answer.substr(colon + 1))), run);
    return StepResult::blocked(named(participant) + " is blocked" + (reason.empty() ? "." : ": " + reason));
  }
  // The answer is not repeated, because it could hold anything.
  return StepResult::failed(named(participant) + " gave an answer other than done, more, wait or blocked.");
}

}  // namespace erasure::operations
