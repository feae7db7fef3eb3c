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

// Visits the rows whose going makes an orphan rule look at their parent.
void visit_orphaning(const Reader& reader, const Edge& edge, Rows rows, const RowsVisitor& visit) {
  if (edge.orphan_rules.empty()) return;
  Rows linked = reader.take_matching(rows, edge.condition);
  for (const Step& rule : edge.orphan_rules) visit(reader.take_matching(linked, rule.condition));
}

}  // namespace

KeySet& Walk::former_parents(const Edge& edge) {
  std::unique_ptr<KeySet>& keys = edges_[edge.id].former_parents;
  if (!keys) keys = key_set_for(catalog::parents_of(edge));
  return *keys;
}

void Walk::take_if_orphaned(const Edge& edge, const Keys& references) {
  references.for_each([&](const Datum* value) { former_parents(edge).add(value); });
}

void Walk::note_former_parents(const Rows& rows) {
  for (const int id : plan_->table(rows.table->oid).references) {
    const Edge& edge = plan_->edges[id];
    if (edge.orphan_rules.empty() || (options_.wanted_edges != nullptr && !(*options_.wanted_edges)[id]))
      continue;
    visit_orphaning(reader_, edge, rows, [&](const Rows& some) {
      reader_.collect_references(some, edge, former_parents(edge));
      if (options_.on_orphaning) options_.on_orphaning(edge, some);
    });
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
        // The lock waits for anyone who is adding a reference, and only then do we look. A parent that a
        // trigger has deleted still has its own links and orphans.
        if (!options_.is_dry) parents = lock(parents, LockTupleExclusive, true);
        Rows orphans = unreferenced(parents);
        if (orphans.ids.size() < parents.ids.size()) state.has_spared_parents = true;
        release_former_referrers(orphans);
        take(std::move(orphans), &edge, edge.orphan_rules.data());
      });
    } while (lost_a_race_);
  }
}

// Reads see the data as it was, where rows that have let go of an orphan would still follow it.
void Walk::release_former_referrers(const Rows& orphans) {
  for (const int id : plan_->table(orphans.table->oid).referrers) {
    const Edge& edge = plan_->edges[id];
    if (orphans.ids.empty() || goes_with_parent(edge)) continue;
    const auto keys = key_set_for(edge.parent);
    reader_.collect(orphans, edge.parent, *keys);
    keys->for_each_chunk([&](const Keys& chunk) {
      reader_.find(catalog::children_of(edge), chunk, View::before, [&](Rows referrers) {
        if (!referrers.is_remote()) add_new(referrers, edges_[id].settled);
      });
    });
  }
}

// A parent's last referrer may have been an orphan itself, or have hung below one.
bool Walk::reconsider_spared_parents() {
  if (!std::exchange(took_orphans_, false) || is_stopped()) return false;
  bool has_any = false;
  for (auto& [id, state] : edges_) {
    if (!std::exchange(state.has_spared_parents, false)) continue;
    state.orphans_up_to = 0;
    has_any = true;
  }
  return has_any;
}

// Takes out of `referrers` those that a later batch may take away with no look at their parent.
Rows Walk::take_leaving(const Edge& edge, Rows& referrers) {
  Rows none = Rows::none(*referrers.table);
  if (options_.left_to_last == nullptr || !plan_->table(edge.child.table).reached) return none;
  if (referrers.is_remote()) return std::exchange(referrers, std::move(none));
  Rows silent = referrers;
  visit_orphaning(reader_, edge, referrers,
                  [&](const Rows& some) { silent.ids = without(silent.ids, some.ids); });
  Rows leaving = options_.foresight->leaving(edge, silent);
  referrers.ids = without(referrers.ids, leaving.ids);
  return leaving;
}

Rows Walk::unreferenced(const Rows& parents) {
  Rows orphans = parents;
  Rows free_now = parents;
  for (const int id : plan_->table(parents.table->oid).referrers) {
    const Edge& edge = plan_->edges[id];
    if (orphans.ids.empty() || goes_with_parent(edge)) continue;
    const catalog::Match match = catalog::parents_of(edge);
    const auto keys = key_set_for(edge.parent);
    const auto still_named = key_set_for(match);
    const auto named_for_now = key_set_for(match);
    reader_.collect(orphans, edge.parent, *keys);
    keys->for_each_chunk([&](const Keys& chunk) {
      reader_.find(catalog::children_of(edge), chunk, options_.is_dry ? View::before : View::now,
                   [&](Rows referrers) {
                     if (options_.is_dry) {
                       if (!is_tombstoned(edge.child.table))
                         drop(referrers, state_of(edge.child.table).taken);
                       drop(referrers, edges_[id].repointed);
                     }
                     reader_.collect_references(take_leaving(edge, referrers), edge, *named_for_now);
                     reader_.collect_references(referrers, edge, *still_named);
                   });
    });
    reader_.drop_among(orphans, match, *still_named);
    reader_.drop_among(free_now, match, *named_for_now);
  }
  // Nothing would come back to such a parent, so the rows that lead to it wait until it is free,
  // unless a later batch takes it anyway.
  const Rows waiting = parents.with(without(orphans.ids, free_now.ids));
  if (waiting.ids.empty()) return orphans;
  if (options_.foresight->doomed(waiting).ids.size() < waiting.ids.size()) throw NotYet();
  orphans.ids = without(orphans.ids, waiting.ids);
  return orphans;
}

}  // namespace erasure::sweep
