// Whole-transaction work on shares: looking for blockers, the last step of clearing, and expiry.
#include <algorithm>

#include "erasure/catalog/condition_reads.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/sweep/deferred_taps.hpp"
#include "erasure/sweep/descent.hpp"

namespace erasure::sweep {
namespace {

using catalog::Action;
using catalog::Edge;
using catalog::Plan;
using catalog::PlanPtr;

// Where every table names its workspace, looking for another's rows means reading all of this one.
constexpr int64_t kMostRowsToSearchForOthers = 100000;

bool may_block(const Plan& plan, const Goal& goal, const Edge& edge, bool looks_for_others) {
  if (edge.may(Action::block) || edge.may(Action::undecided) || edge.may(Action::retain) ||
      !edge.parent_is_unique ||
      std::ranges::find(goal.keep, edge.child.table, &Share::table) != goal.keep.end()) {
    return true;
  }
  return std::ranges::any_of(edge.steps, [&](const catalog::Step& step) {
    return step.deletes() ? looks_for_others && !other_owner_edges(plan, edge, step).empty()
                          : catalog::nulls_required_column(edge, step);
  });
}

bool may_repoint(const Edge& edge, const Edge& other) {
  return std::ranges::any_of(edge.steps, [&](const catalog::Step& step) {
    return catalog::overlap(catalog::assigned_by(edge, step), other.child.columns);
  });
}

bool has_orphans(const Plan& plan) {
  return std::ranges::any_of(plan.edges, [&](const Edge& edge) { return catalog::may_orphan(plan, edge); });
}

// The edges that may block, and all that decide whether their rows are reached, or go or let go anyway.
std::vector<bool> edges_to_blockers(const Plan& plan, const Goal& goal, bool looks_for_others) {
  if (has_orphans(plan)) return std::vector<bool>(plan.edges.size(), true);
  std::vector<Oid> tables;
  std::vector<int> blocking;
  for (const Edge& edge : plan.edges) {
    if (!plan.table(edge.parent.table).deletable || !may_block(plan, goal, edge, looks_for_others)) continue;
    tables.insert(tables.end(), {edge.parent.table, edge.child.table});
    for (const int id : plan.table(edge.child.table).references) {
      blocking.push_back(id);
      if (may_repoint(plan.edges[id], edge)) tables.push_back(plan.edges[id].parent.table);
    }
  }
  std::vector<bool> edges = edges_leading_to(plan, std::move(tables));
  for (const int id : blocking) edges[id] = true;
  return edges;
}

// Walks from the root to the goal's shares without touching anything, and visits their rows. Returns the
// links on the way whose rows could be someone else's.
std::vector<Blocker> find_shares(const PlanPtr& plan, const Goal& goal, Reader& reader, Anchor& anchor,
                                 bool lock, const RowsVisitor& visit) {
  const std::vector<bool> edges = edges_to_shares(*plan, goal);
  const auto on_taken = [&](Rows rows) {
    for (const Share& share : goal.clear) {
      if (share.table == rows.table->oid) visit(reader.take_matching(rows, share.condition));
    }
  };
  Writer unused;
  Walk search(
      plan, reader, unused,
      {.is_dry = true, .anchor = &anchor, .wanted_edges = &edges, .locks_rows = lock, .on_taken = on_taken});
  search.take_root();
  std::vector<Blocker> disputes = search.finish().value().blockers;
  std::erase_if(disputes, [](const Blocker& each) { return each.cause != Blocker::Cause::shared_value; });
  return disputes;
}

std::vector<Blocker> walk_to_blockers(const PlanPtr& plan, const Goal& goal, const std::vector<bool>& edges,
                                      std::optional<int64_t> budget, const std::vector<Tap>* taps = nullptr) {
  if (taps == nullptr && std::ranges::find(edges, true) == edges.end()) return {};
  std::vector<Blocker> blockers;
  hide_row_values([&] {
    const pg::ScratchMemory scratch;
    Reader reader(AccessShareLock, new_baseline());
    if (budget) reader.most_rows_at_once = *budget + 1;
    Writer unused;
    Anchor anchor(*plan->root, reader, goal.key);
    Proof proof(*plan, goal, reader, anchor);
    // A walk from the shares does not come by the edges that protect their rows from above.
    const bool needs_proof = !goal.clear.empty() && !plan->protecting_edges.empty();
    Walk walk(plan, reader, unused,
              {.is_dry = true,
               .taps = taps,
               .keep = &goal.keep,
               .anchor = &anchor,
               .wanted_edges = &edges,
               .budget = budget,
               .foresight = needs_proof ? &proof : nullptr});
    if (goal.clear.empty()) {
      walk.take_root();
    } else {
      blockers =
          find_shares(plan, goal, reader, anchor, false, [&](Rows rows) { walk.take(std::move(rows)); });
    }
    std::ranges::move(walk.finish().value().blockers, std::back_inserter(blockers));
  });
  return blockers;
}

// Nothing if the shares are empty.
std::optional<Report> clear_once(const PlanPtr& plan, const Goal& goal, const std::vector<Tap>& taps) {
  const pg::ScratchMemory scratch;
  Reader reader(RowExclusiveLock, new_baseline());
  Anchor anchor(*plan->root, reader, goal.key);
  // Most often the batches left nothing, and then no ancestor needs a lock.
  int64_t left = 0;
  find_shares(plan, goal, reader, anchor, false, [&](const Rows& rows) { left += reader.count(rows); });
  if (left == 0) return std::nullopt;
  Writer writer;
  Proof proof(*plan, goal, reader, anchor);
  std::unordered_set<Oid> left_to_last;
  if (goal.is_partial) left_to_last = catalog::tables_read_by_conditions(*plan);
  Walk walk(plan, reader, writer,
            {.taps = &taps,
             .keep = &goal.keep,
             .anchor = &anchor,
             .foresight = &proof,
             .left_to_last = goal.is_partial ? &left_to_last : nullptr});
  // The search locks each row as it goes, so it must be over before any is deleted.
  std::vector<Rows> found;
  std::vector<Blocker> disputes = find_shares(plan, goal, reader, anchor, true, [&](Rows rows) {
    if (rows.is_remote()) return walk.take(std::move(rows));
    found.push_back(std::move(rows));
  });
  if (!disputes.empty()) return Report{plan, {}, std::move(disputes)};
  for (Rows& rows : found) walk.take(std::move(rows));
  return walk.finish().value();
}

Report clear_unless_too_soon(const PlanPtr& plan, const Goal& goal, const std::vector<Tap>& taps) {
  Report report{plan, {}, {}};
  DeferredTaps deferred(taps);
  try {
    pg::subtransaction([&] {
      report = unless_too_soon([&] { return clear_once(plan, goal, deferred.taps()).value_or(report); });
    });
  } catch (const NotYet&) {
    return report;
  }
  deferred.deliver();
  return report;
}

}  // namespace

std::vector<bool> edges_to_shares(const Plan& plan, const Goal& goal) {
  std::vector<Oid> tables;
  tables.reserve(goal.clear.size());
  for (const Share& share : goal.clear) tables.push_back(share.table);
  return edges_leading_to(plan, std::move(tables));
}

std::vector<Blocker> find_blockers(const Goal& goal) {
  const PlanPtr plan = catalog::usable_plan(goal.scope);
  const std::vector<bool> all = edges_to_blockers(*plan, goal, true);
  const std::vector<bool> essential = edges_to_blockers(*plan, goal, false);
  if (all != essential) {
    try {
      std::vector<Blocker> blockers;
      pg::subtransaction([&] { blockers = walk_to_blockers(plan, goal, all, kMostRowsToSearchForOthers); });
      return blockers;
    } catch (const OverBudget&) {
      // The batch that comes to such a row stops at it.
    }
  }
  return walk_to_blockers(plan, goal, essential, std::nullopt);
}

void read_doomed_rows(const Goal& goal, const std::vector<Tap>& taps) {
  const PlanPtr plan = catalog::usable_plan(goal.scope);
  std::vector<Oid> tables(taps.size());
  std::ranges::transform(taps, tables.begin(), [](const Tap& tap) { return tap.key.table; });
  std::vector<bool> edges = edges_leading_to(*plan, tables);
  if (has_orphans(*plan)) edges.assign(edges.size(), true);
  walk_to_blockers(plan, goal, edges, std::nullopt, &taps);
}

Report clear_whole(const Goal& goal, const std::vector<Tap>& taps) {
  const PlanPtr plan = catalog::usable_plan(goal.scope);
  if (goal.is_partial) return clear_unless_too_soon(plan, goal, taps);
  Report report{plan, {}, {}};
  // Triggers may write to the shares as their rows go.
  for (int round = 0; round < kMostRounds; ++round) {
    std::optional<Report> cleared;
    hide_row_values([&] { cleared = clear_once(plan, goal, taps); });
    if (!cleared) return report;
    report.add_counts(unless_blocked(std::move(cleared)));
  }
  raise_blocked({endless_copies(plan->start)});
}

Batch expire(const Share& share, const std::string& search_path, int64_t limit,
             const std::vector<Tap>& taps) {
  const PlanPtr plan = catalog::plan_from(share.table, search_path);
  Batch batch;
  hide_row_values([&] {
    const pg::ScratchMemory scratch;
    Reader reader(RowExclusiveLock, new_baseline());
    Writer writer;
    Walk walk(plan, reader, writer, {.taps = &taps, .spares_shared_values = true});
    int64_t found = 0;
    reader.find_where(share.table, share.condition, limit, [&](Rows rows) {
      found += static_cast<int64_t>(rows.ids.size());
      walk.take(std::move(rows));
    });
    batch = {unless_blocked(walk.finish()), found < limit};
  });
  return batch;
}

}  // namespace erasure::sweep
