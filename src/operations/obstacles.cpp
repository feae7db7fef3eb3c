#include "erasure/operations/obstacles.hpp"

#include <algorithm>

#include "erasure/fence/holds.hpp"
#include "erasure/operations/steps.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::operations {
namespace {

using catalog::Action;
using catalog::Scope;

const Participant* first_with_purge_function(const ScopeParticipants& scope) {
  const auto found =
      std::ranges::find_if(scope.in_order, [](const Participant& each) { return !each.purge.empty(); });
  return found == scope.in_order.end() ? nullptr : &*found;
}

// Clearing the rows while keeping their objects would lose the keys for good.
void refuse_if_objects_orphaned(const sweep::Goal& goal, const ScopeParticipants& scope) {
  const catalog::PlanPtr plan = catalog::usable_plan(goal.scope);
  core::TableDependencies deleting;
  for (const catalog::Edge& edge : plan->edges) {
    if (edge.may(Action::remove)) deleting.add(edge.child.table, edge.parent.table);
  }
  core::TableSet cleared;
  for (const sweep::Share& share : goal.clear) cleared.insert(share.table);
  cleared.merge(deleting.below(cleared));
  for_each_keys_store(scope,
                      [&](const Participant& /*owner*/, const StoreResource& store, const catalog::Key& key) {
                        if (store.cleared_on_reset || !cleared.contains(key.table)) return;
                        pg::refuse(pg::kBlocked,
                                   "The reset would delete rows of " + pg::table_name(key.table) +
                                       ", which name the objects of the kept resource " + store.label + ".",
                                   "Add that resource again with on_reset => 'clear', or keep the table.");
                      });
}

}  // namespace

void refuse_if_purge_function_skipped(const ScopeParticipants& workspaces) {
  const Participant* participant = first_with_purge_function(workspaces);
  if (participant == nullptr) return;
  pg::refuse(pg::kBlocked,
             "A rule would delete a row of " + pg::table_name(catalog::usable_root(Scope::workspace)->table) +
                 " before the purge function of participant \"" + participant->name + "\" has run.",
             "Call erasure.delete_workspace for it first.");
}

// Batches go children first, so by the time that they meet a further root row, its own rows are gone.
// Finding such rows takes a walk, which is made only if one of them could be in the way.
void refuse_if_further_root_blocks(const Run& run) {
  if (!run.sweeps() || !run.root_key) return;
  const auto setup = participants();
  const catalog::PlanPtr plan = catalog::usable_plan(run.scope);
  std::vector<sweep::Tap> taps;
  std::vector<fence::Key> to_check;
  for (const Scope scope : {Scope::subject, Scope::workspace}) {
    const auto root = catalog::find_root(scope);
    if (!root || !catalog::reaches_further_rows(*plan, root->table)) continue;
    if (scope == Scope::workspace && first_with_purge_function(setup->of(scope)) != nullptr) {
      taps.push_back(root_values_tap(scope, [&](const net::ColumnValues& row) {
        const std::string& key_column = catalog::usable_root(Scope::workspace)->key.terms[0].column;
        if (run.scope == Scope::workspace && row.at(key_column) == run.root_key) return;
        refuse_if_purge_function_skipped(setup->of(Scope::workspace));
      }));
    }
    if (pg::query("SELECT FROM erasure.holds WHERE scope = $1 AND released_at IS NULL LIMIT 1",
                  {catalog::name_of(scope)})
            .empty()) {
      continue;
    }
    const catalog::Key& names = catalog::usable_root(scope)->name_key();
    taps.push_back({.key = names,
                    .sink = [&, scope, type = names.terms[0].type](const Datum* values, const bool* nulls) {
                      const std::string name = nulls[0] ? "" : pg::to_text(type, values[0]);
                      if (!name.empty()) to_check.push_back(fence::canonical_key(scope, name));
                    }});
  }
  if (taps.empty()) return;
  const sweep::Goal goal = goal_of(run, *setup);
  if (run.kind == RunKind::reset && goal.clear.empty()) return;
  sweep::read_doomed_rows(goal, taps);
  for (const fence::Key& key : to_check) fence::refuse_if_held(key);
}

void refuse_if_blocked(const Run& run) {
  if (!run.sweeps() || !run.root_key) return;
  const auto setup = participants();
  const ScopeParticipants& scope = setup->usable(run.scope);
  const sweep::Goal goal = goal_of(run, *setup);
  if (run.kind == RunKind::reset) {
    // To the sweep, nothing to clear would mean everything.
    if (goal.clear.empty()) return;
    refuse_if_objects_orphaned(goal, scope);
  }
  const std::vector<sweep::Blocker> blockers = sweep::find_blockers(goal);
  if (!blockers.empty()) sweep::raise_blocked(blockers);
  refuse_if_further_root_blocks(run);
}

}  // namespace erasure::operations
