// Whole-transaction work on shares: looking for blockers, the last step of clearing, and expiry.
#include <algorithm>

#include "erasure/pg/memory.hpp"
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

// The edges that may block, and all that decide whether their rows are reached, or go or let go anyway.
std::vector<bool> edges_to_blockers(const Plan& plan, const Goal& goal, bool looks_for_others) {
  std::vector<Oid> tables;
  std::vector<int> blocking;
  for (const Edge& edge : plan.edges) {
    if (catalog::may_orphan(plan, edge)) return std::vector<bool>(plan.edges.size(), true);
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

// Walks from the root to the goal's shares without touching anything, and visits their rows.
void find_shares(const PlanPtr& plan, const Goal& goal, Reader& reader, Anchor& anchor, bool lock,
                 const RowsVisitor& visit) {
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
  search.finish();
}

std::vector<Blocker> walk_to_blockers(const PlanPtr& plan, const Goal& goal, const std::vector<bool>& edges,
                                      std::optional<int64_t> budget) {
  if (std::ranges::find(edges, true) == edges.end()) return {};
  std::vector<Blocker> blockers;
  hide_row_values([&] {
    const pg::ScratchMemory scratch;
    Reader reader(AccessShareLock, new_baseline());
    if (budget) reader.most_rows_at_once = *budget + 1;
    Writer unused;
    Anchor anchor(*plan->root, reader, goal.key);
    Walk walk(
        plan, reader, unused,
        {.is_dry = true, .keep = &goal.keep, .anchor = &anchor, .wanted_edges = &edges, .budget = budget});
    if (goal.clear.empty()) {
      walk.take_root();
    } else {
      find_shares(plan, goal, reader, anchor, false, [&](Rows rows) { walk.take(std::move(rows)); });
    }
    blockers = walk.finish().value().blockers;
  });
  return blockers;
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

Report clear_whole(const Goal& goal, const std::vector<Tap>& taps) {
  const PlanPtr plan = catalog::usable_plan(goal.scope);
  Report report{plan, {}, {}};
  hide_row_values([&] {
    const pg::ScratchMemory scratch;
    Reader reader(RowExclusiveLock, new_baseline());
    Anchor anchor(*plan->root, reader, goal.key);
    // Most often the batches left nothing, and then no ancestor needs a lock.
    int64_t left = 0;
    find_shares(plan, goal, reader, anchor, false, [&](const Rows& rows) { left += reader.count(rows); });
    if (left == 0) return;
    Writer writer;
    Proof proof(*plan, goal, reader, anchor);
    Walk walk(plan, reader, writer,
              {.taps = &taps, .keep = &goal.keep, .anchor = &anchor, .foresight = &proof});
    // The search locks each row as it goes, so it must be over before any is deleted.
    std::vector<Rows> found;
    find_shares(plan, goal, reader, anchor, true, [&](Rows rows) {
      if (rows.is_remote()) return walk.take(std::move(rows));
      found.push_back(std::move(rows));
    });
    for (Rows& rows : found) walk.take(std::move(rows));
    report = unless_blocked(walk.finish());
  });
  return report;
}

Batch expire(const Share& share, const std::string& search_path, int64_t limit,
             const std::vector<Tap>& taps) {
  const PlanPtr plan = catalog::plan_from(share.table, search_path);
  Batch batch;
  hide_row_values([&] {
    const pg::ScratchMemory scratch;
    Reader reader(RowExclusiveLock, new_baseline());
    Writer writer;
    Walk walk(plan, reader, writer, {.taps = &taps});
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
