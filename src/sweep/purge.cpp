#include "erasure/sweep/purge.hpp"

#include <algorithm>

#include "erasure/pg/errors.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/sweep/courtesy.hpp"
#include "erasure/sweep/deferred_taps.hpp"
#include "erasure/sweep/descent.hpp"
#include "erasure/sweep/pace.hpp"

namespace erasure::sweep {
namespace {

using catalog::Action;
using catalog::Edge;
using Clock = std::chrono::steady_clock;

// Each slice is a subtransaction, and past 64 of those every other session's snapshots get slower.
constexpr int kMostSlicesInABatch = 48;
// In batch times. A slice that was sized before others began to commit ends at full speed.
constexpr double kPausesEndAt = 1.5;
constexpr size_t kFewestParents = 1024;
constexpr size_t kMostParents = 16384;

// The step that breaks a cycle. Taps have yet to read the rows, so it spares their columns.
catalog::Step unlinking(std::vector<std::string> columns, Oid table, const std::vector<Tap>& taps) {
  for (const Tap& tap : taps) {
    if (tap.key.table != table) continue;
    std::erase_if(columns, [&](const std::string& name) { return catalog::contains(tap.key.columns, name); });
  }
  if (columns.empty()) throw NotYet();
  std::vector<std::string> assignments;
  assignments.reserve(columns.size());
  for (const std::string& column : columns) assignments.push_back(pg::quote(column) + " = NULL");
  return {Action::anonymize, "cycle", {}, {pg::join(assignments), std::move(columns), {}}, {}};
}

}  // namespace

struct Purge::State {
  enum class Outcome : uint8_t { done, too_big, not_yet };

  bool work(Batch& batch, Pace::Seconds time, double busy_share, const std::vector<Tap>& taps,
            const std::function<bool()>& must_end);
  void work_on_candidates(Batch& batch, Pace::Seconds time, Courtesy& courtesy, const std::vector<Tap>& taps);
  Outcome try_slice(const Candidates& slice, int64_t budget, const std::vector<Tap>& taps, Report& report);
  Report sweep_slice(const Candidates& slice, int64_t budget, const std::vector<Tap>& taps);
  bool has_code_below(Oid table);
  bool needs_second_pass() const;

  Goal goal;
  std::optional<Descent> descent;
  std::map<std::pair<int, Task::Kind>, Pace> paces;
  std::map<Oid, bool> code_below;
  Pace::Seconds scan_time{};  // of the current slice
  bool is_second_pass = false;
  int64_t batches = 0;
  double time_share = 1;
  bool is_in_batch = false;
  bool has_changed_rows = false;
};

// Children go first wherever a trigger could look at its row's parent.
bool Purge::State::has_code_below(Oid table) {
  const auto [known, is_new] = code_below.try_emplace(table, false);
  const catalog::Plan& plan = *descent->plan();
  std::unordered_set<Oid> seen;
  for (std::vector<Oid> pending{table}; is_new && !pending.empty() && !known->second;) {
    const Oid parent = pending.back();
    pending.pop_back();
    for (const int id : plan.table(parent).referrers) {
      const Oid child = plan.edges[id].child.table;
      if (!plan.table(child).deletable || plan.edges[id].fallback().updates() || !seen.insert(child).second)
        continue;
      known->second = known->second || runs_code_on_delete(OpenTable(child, AccessShareLock));
      pending.push_back(child);
    }
  }
  return known->second;
}

Report Purge::State::sweep_slice(const Candidates& slice, int64_t budget, const std::vector<Tap>& taps) {
  const catalog::PlanPtr& plan = descent->plan();
  const Task& task = descent->task();
  const Edge& edge = *task.hop.edge;
  const pg::ScratchMemory scratch;
  Reader reader(RowExclusiveLock, new_baseline());
  reader.most_rows_at_once = std::min<size_t>(reader.most_rows_at_once, budget + 1);
  reader.scan_time = &scan_time;
  Writer writer;
  Anchor anchor(*plan->root, reader, goal.key);
  Proof proof(*plan, goal, reader, anchor);
  Walk walk(plan, reader, writer,
            {.taps = &taps,
             .keep = &goal.keep,
             .anchor = &anchor,
             .budget = budget,
             .foresight = &proof,
             .left_to_last = &descent->left_to_last()});

  const auto sweep = [&] {
    Rows rows = reader.revisit(edge.child.table, slice.leaf, slice.ids);
    if (task.kind == Task::Kind::unlink) {
      const catalog::Step unlink = unlinking(columns_to_unlink(*plan, goal, edge), edge.child.table, taps);
      rows = proof.doomed_without(&edge, rows);
      rows.ids = without(rows.ids, heap::lock(rows.leaf, rows.ids, LockTupleNoKeyExclusive));
      if (!rows.ids.empty()) writer.update(*plan, rows, &edge, unlink, nullptr);
    } else if (task.hop.step->deletes()) {
      walk.take_proven(proof.along(descent->path(), rows), edge);
    } else {
      const Rows doomed = proof.doomed(rows);
      walk.take_proven(doomed, edge);
      if (task.kind == Task::Kind::update) {
        walk.keep(edge, *task.hop.step,
                  proof.along(descent->path(), rows.with(without(rows.ids, doomed.ids))));
      }
    }
    return walk.finish().value();
  };
  try {
    return unless_too_soon(sweep);
  } catch (const pg::Error& error) {
    // What is in the way may be a row that goes later. If it is not, the last step says so.
    if (error.code == pg::kBlocked && (task.kind == Task::Kind::unlink || proof.has_doubts())) throw NotYet();
    throw;
  }
}

Purge::State::Outcome Purge::State::try_slice(const Candidates& slice, int64_t budget,
                                              const std::vector<Tap>& taps, Report& report) {
  // What taps hand on cannot be taken back, so they hear only of a slice that holds.
  DeferredTaps deferred(taps);
  try {
    pg::subtransaction([&] { report = sweep_slice(slice, budget, deferred.taps()); });
  } catch (const OverBudget&) {
    return Outcome::too_big;
  } catch (const NotYet&) {
    return Outcome::not_yet;
  }
  deferred.deliver();
  return Outcome::done;
}

void Purge::State::work_on_candidates(Batch& batch, Pace::Seconds time, Courtesy& courtesy,
                                      const std::vector<Tap>& taps) {
  const Task& task = descent->task();
  Pace& pace = paces[{task.hop.edge->id, task.kind}];
  const bool passes =
      task.kind == Task::Kind::pass || descent->left_to_last().contains(task.hop.edge->child.table);
  if (descent->can_descend() && (passes || pace.is_heavy() || has_code_below(task.hop.edge->child.table))) {
    return descent->descend(pace.is_heavy() ? kFewestParents : kMostParents, pace.is_heavy());
  }
  // A scan that outlasts a batch would otherwise shrink the slices to one row, and be made for each.
  time = std::max(time, pace.scan_time() * time_share);
  const Candidates slice = descent->peek(passes ? kMostParents : pace.slice(time));
  if (passes) return descent->consume(slice.ids.size(), true);

  Report report;
  scan_time = {};
  const Clock::time_point start = courtesy.work_time();
  const Outcome outcome = try_slice(slice, pace.budget(time), taps, report);
  if (outcome != Outcome::done) courtesy.ignore_commits_so_far();
  if (outcome == Outcome::done) {
    int64_t changed = task.kind == Task::Kind::unlink ? static_cast<int64_t>(slice.ids.size()) : 0;
    size_t handled = changed;
    size_t removed = 0;
    for (const Count& count : report.counts) {
      changed += count.rows;
      if (count.edge != task.hop.edge->id) continue;
      handled += count.rows;
      if (count.action == Action::remove) removed += count.rows;
    }
    if (handled < slice.ids.size()) descent->note_missed_rows();
    pace.record(slice.ids.size(), changed, courtesy.work_time() - start, scan_time);
    batch.report.add_counts(report);
    descent->consume(slice.ids.size(), removed < slice.ids.size());
  } else if (descent->can_descend()) {
    descent->descend(std::max(slice.ids.size(), kFewestParents), true);
  } else if (outcome == Outcome::too_big && (slice.ids.size() > 1 || !needs_second_pass())) {
    // A single row gets more room only if no missed children are to blame.
    pace.shrink(slice.ids.size());
  } else {
    descent->note_missed_rows();
    pace.record(slice.ids.size(), 0, courtesy.work_time() - start, scan_time);
    descent->consume(slice.ids.size(), true);
  }
}

// An update or a CLUSTER moves rows from their listed addresses, and the last step has no bound.
bool Purge::State::needs_second_pass() const {
  return !is_second_pass && batches > 1 && descent->has_missed_rows();
}

// Returns whether only the last step is left.
bool Purge::State::work(Batch& batch, Pace::Seconds time, double busy_share, const std::vector<Tap>& taps,
                        const std::function<bool()>& must_end) {
  const Clock::time_point start = Clock::now();
  Courtesy courtesy(busy_share, start + std::chrono::duration_cast<Clock::duration>(time * kPausesEndAt));
  for (int slices = 0; slices < kMostSlicesInABatch;) {
    pg::check_interrupts();
    const Pace::Seconds left = time - (Clock::now() - start);
    if (left < time / 8 || must_end()) return false;
    if (descent->has_candidates()) {
      work_on_candidates(batch, std::min(left, time / 2) * courtesy.share(), courtesy, taps);
      ++slices;
      continue;
    }
    const pg::ScratchMemory scratch;
    Reader reader(AccessShareLock, new_baseline());
    Anchor anchor(*descent->plan()->root, reader, goal.key);
    if (descent->advance(reader, anchor)) continue;
    // The last step gets a transaction of its own, unless this one has hardly begun.
    if (!needs_second_pass()) return left > time * 0.75;
    is_second_pass = true;
    descent.emplace(catalog::PlanPtr(descent->plan()), goal, true);
    return false;
  }
  return false;
}

Purge::Purge(Goal goal) : state_(std::make_unique<State>()) {
  state_->goal = std::move(goal);
}

Purge::~Purge() = default;

Batch Purge::next(std::chrono::milliseconds time, double busy_share, const std::vector<Tap>& taps,
                  const std::function<bool()>& must_end) {
  constexpr double kLeastShare = 1.0 / 1024;
  constexpr double kRecovery = 1.02;
  State& state = *state_;
  const catalog::PlanPtr plan = catalog::usable_plan(state.goal.scope);
  const bool was_undone = std::exchange(state.is_in_batch, true);
  state.time_share = std::clamp(state.time_share * (was_undone ? 0.5 : kRecovery), kLeastShare, 1.0);
  if (state.descent && state.descent->plan()->fingerprint != plan->fingerprint) {
    state.descent.reset();
    state.paces.clear();
    state.code_below.clear();
  }
  // Candidates that an undone batch consumed are back, so the search starts over.
  if (was_undone || !state.descent) state.descent.emplace(plan, state.goal, state.is_second_pass);
  ++state.batches;

  Batch batch;
  batch.report.plan = state.descent->plan();
  // Writers may have outpaced the first pass, so the second does not pause for them.
  if (state.work(batch, time * state.time_share, state.is_second_pass ? 1 : busy_share, taps, must_end)) {
    // Whatever the hints missed, or came late, goes here.
    batch.report.add_counts(state.goal.clear.empty() ? erase(state.goal.scope, state.goal.key, taps)
                                                     : clear_whole(state.goal, taps));
    batch.done = true;
  }
  state.is_in_batch = false;
  for (const Count& count : batch.report.counts) state.has_changed_rows |= count.rows > 0;
  return batch;
}

bool Purge::has_changed_rows() const {
  return state_->has_changed_rows;
}

}  // namespace erasure::sweep
