#include <algorithm>

#include "erasure/sweep/walk.hpp"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace erasure::sweep {
namespace {

using catalog::Edge;
using catalog::Step;

// Whether the edge's rows are the parent's own, and go with it. A key that only `undecided => 'delete'`
// follows is not: a shop that shares a customer's address does not belong to that address.
bool goes_with_parent(const Edge& edge) {
  const bool is_undecided_key = edge.is_foreign_key() && edge.on_delete != FKCONSTR_ACTION_CASCADE;
  return edge.orphan_rules.empty() && std::ranges::all_of(edge.steps, [&](const Step& step) {
           return step.deletes() && !(step.rule.empty() && is_undecided_key);
         });
}

}  // namespace

void Walk::note_former_parents(const Rows& rows) {
  for (const int id : plan_->table(rows.table->oid).references) {
    const Edge& edge = plan_->edges[id];
    if (edge.orphan_rules.empty() || (options_.wanted_edges != nullptr && !(*options_.wanted_edges)[id]))
      continue;
    std::unique_ptr<KeySet>& keys = edges_[id].former_parents;
    if (!keys) keys = key_set_for(catalog::parents_of(edge));
    Rows all = rows;
    Rows linked = reader_.take_matching(all, edge.condition);
    for (const Step& rule : edge.orphan_rules)
      reader_.collect_references(reader_.take_matching(linked, rule.condition), edge, *keys);
  }
}

void Walk::delete_orphans(const Edge& edge) {
  EdgeState& state = edges_.at(edge.id);
  reader_.open(edge.parent.table);
  is_outdated();
  while (state.orphans_up_to < state.former_parents->end()) {
    const Keys keys = state.former_parents->read(state.orphans_up_to);
    do {
      lost_a_race_ = false;
      reader_.find(catalog::parents_of(edge), keys, View::before, [&](Rows parents) {
        drop(parents, state_of(edge.parent.table).taken);
        if (parents.is_remote()) {
          return block(edge.parent.table, &edge, reader_.count(parents),
                       "The parents of " + edge.describe() + " are in a foreign table, and cannot be locked.",
                       "Drop its delete_orphaned_parent rule.");
        }
        // The lock waits for anyone who is adding a reference, and only then do we look.
        const auto lock = [&](const RowIds& ids) {
          return heap::lock(parents.leaf, ids, LockTupleExclusive);
        };
        if (!options_.is_dry) parents = claim(parents, lock, false).first;
        take(unreferenced(parents), &edge, edge.orphan_rules.data());
      });
    } while (lost_a_race_);
  }
}

Rows Walk::unreferenced(const Rows& parents) {
  Rows orphans = parents;
  for (const int id : plan_->table(parents.table->oid).referrers) {
    const Edge& edge = plan_->edges[id];
    if (orphans.ids.empty() || goes_with_parent(edge)) continue;
    const auto keys = key_set_for(edge.parent);
    const auto still_named = key_set_for(catalog::parents_of(edge));
    reader_.collect(orphans, edge.parent, *keys);
    keys->for_each_chunk([&](const Keys& chunk) {
      reader_.find(catalog::children_of(edge), chunk, options_.is_dry ? View::before : View::now,
                   [&](Rows referrers) {
                     if (options_.is_dry) {
                       if (!is_tombstoned(edge.child.table))
                         drop(referrers, state_of(edge.child.table).taken);
                       drop(referrers, edges_[id].repointed);
                     }
                     reader_.collect_references(referrers, edge, *still_named);
                   });
    });
    still_named->for_each_chunk([&](const Keys& chunk) {
      orphans.ids = without(orphans.ids, reader_.among(orphans, catalog::parents_of(edge), chunk).ids);
    });
  }
  return orphans;
}

}  // namespace erasure::sweep
