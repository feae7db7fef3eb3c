#include <algorithm>

#include "erasure/pg/names.hpp"
#include "erasure/sweep/walk.hpp"

namespace erasure::sweep {
namespace {

using catalog::Action;
using catalog::Edge;
using catalog::Step;

bool keeps_rows(const Edge& edge) {
  return edge.may(Action::detach) || edge.may(Action::anonymize) || edge.may(Action::retain);
}

}  // namespace

bool conditions_read_any(const Edge& edge, const std::vector<std::string>& columns) {
  const auto reads = [&](const Step& step) { return catalog::overlap(step.condition.columns, columns); };
  return catalog::overlap(edge.condition.columns, columns) || std::ranges::any_of(edge.steps, reads) ||
         std::ranges::any_of(edge.orphan_rules, reads);
}

bool lets_go(const Edge& edge, const Step& step) {
  return step.updates() && !edge.is_array() &&
         catalog::overlap(catalog::assigned_by(edge, step), edge.child.columns);
}

void Walk::keep_all() {
  std::vector<const Edge*> remote;
  for (const auto& [id, state] : edges_) {
    const Edge& edge = plan_->edges[id];
    if (state.keys == nullptr || !keeps_rows(edge)) continue;
    reader_.open(edge.child.table).is_remote ? remote.push_back(&edge) : keep_children(edge);
  }
  change_remote_rows(std::move(remote));
}

void Walk::keep_children(const Edge& edge) {
  EdgeState& state = edges_.at(edge.id);
  while (state.kept_up_to < state.keys->end()) {
    const Keys keys = state.keys->read(state.kept_up_to);
    visit_children(edge, keys, nullptr, [&](const Step& step, Rows rows) {
      if (step.updates() || step.action == Action::retain) {
        if (step.updates() && options_.foresight == nullptr) spend(rows);
        keep(edge, step, std::move(rows), &keys);
      } else if (!options_.is_dry && !rows.is_remote()) {
        // Another transaction may have changed which step a row takes since the deletes.
        drop(rows, state_of(edge.child.table).taken);
        if (!rows.ids.empty()) act_while_deleting(edge, step, std::move(rows), keys);
      }
    });
  }
}

void Walk::keep(const Edge& edge, const Step& step, Rows rows, const Keys* keys) {
  // Remote rows cannot be told from those that an earlier round has dealt with.
  if (is_stopped() || (rows.is_remote() && round_ > 1)) return;
  const Oid table = rows.table->oid;
  if (!is_tombstoned(table) && step.action != Action::retain) drop(rows, state_of(table).taken);
  drop(rows, edges_[edge.id].settled);
  if (rows.is_known_empty()) return;
  if (step.action == Action::retain) return retain(edge, step, rows);

  if (catalog::nulls_required_column(edge, step)) {
    return block(table, &edge, count_outside(rows, state_of(table).taken),
                 "Key " + edge.describe() + " is ON DELETE SET NULL, and its column is NOT NULL.",
                 catalog::set_rule_call(*plan_, edge, Action::remove));
  }
  update(&edge, step, rows, keys);
}

void Walk::retain(const Edge& edge, const Step& step, const Rows& rows) {
  const Oid table = edge.child.table;
  TableState& state = state_of(table);
  Rows staying = rows;
  if (!is_tombstoned(table)) {
    block_protected(edge, step, reader_.count(rows) - count_outside(rows, state.taken));
    drop(staying, state.taken);
    Rows retained = staying;
    add_new(retained, state.retained);
  }
  if (!staying.is_remote()) add_new(staying, edges_[edge.id].settled);
  feed_taps(staying, Action::retain);
  count(table, &edge, Action::retain, step.legal_basis, add_new(staying, state.counted));
}

void Walk::update(const Edge* edge, const Step& step, const Rows& rows, const Keys* keys) {
  const Oid table = rows.table->oid;
  const std::vector<std::string> columns =
      edge != nullptr ? catalog::assigned_by(*edge, step) : step.assignments.columns;

  check_turn(rows);
  if (edge != nullptr && rows.is_remote()) check_remote_update(*edge, columns, rows);

  Rows changed = rows;
  if (!options_.is_dry && !rows.is_remote()) {
    const auto attempt = [&](const Rows& latest) {
      RowIds lost = heap::lock(latest.leaf, latest.ids, LockTupleNoKeyExclusive);
      assign(edge, step, latest.with(without(latest.ids, lost)), keys);
      return lost;
    };
    changed = claim(rows, attempt, false);
    if (changed.ids.empty()) return;
  }
  // A remote row's old values can be read only before it changes.
  if (edge != nullptr) {
    feed_taps(changed, step.action);
    note_former_parents(changed);
    Rows uncounted = changed;
    const bool is_gone_too =
        rows.is_remote() && options_.is_dry && count_outside(rows, state_of(table).taken) == 0;
    if (!is_gone_too)
      count(table, edge, step.action, step.legal_basis, add_new(uncounted, state_of(table).counted));
    edges_[edge->id].has_acted = true;
  }
  if (!rows.is_remote()) {
    const Oid leaf = RelationGetRelid(rows.leaf);
    for (const int id : plan_->table(table).references) {
      const Edge& other = plan_->edges[id];
      // An array that loses an element keeps the rest.
      if (catalog::overlap(other.child.columns, other.is_array() ? step.assignments.columns : columns))
        edges_[id].repointed[leaf].insert_all(changed.ids);
    }
    // An array may hold keys of several chunks, and must lose them all.
    if (edge != nullptr && !(edge->is_array() && step.action == Action::detach))
      edges_[edge->id].settled[leaf].insert_all(changed.ids);
  } else if (!options_.is_dry) {
    assign(edge, step, rows, keys);
  }
  if (edge != nullptr) apply_entangled_steps(*edge, columns, changed);
}

void Walk::assign(const Edge* edge, const Step& step, const Rows& locked, const Keys* keys) {
  if (locked.is_known_empty()) return;
  const int64_t expected = reader_.count(locked);
  const int64_t updated = writer_.update(*plan_, locked, edge, step, keys);
  if (locked.is_remote())
    return block_survivors(locked.table->oid, edge, std::max<int64_t>(expected - updated, 0));
  const auto fates = heap::fates(locked.leaf, locked.ids, heap::follow_none);
  block_survivors(locked.table->oid, edge,
                  std::ranges::count(fates, heap::Fate::Kind::live, &heap::Fate::kind));
  if (!step.assignments.empty()) updates_.push_back({edge, &step, locked});
}

// A later batch would find another edge's key or conditions changed, so that edge's step is due now. If it
// cannot be done once and for all, the rows wait.
void Walk::apply_entangled_steps(const Edge& edge, const std::vector<std::string>& columns,
                                 const Rows& rows) {
  if (options_.left_to_last == nullptr) return;
  // With several parents, a row meets even the same edge again.
  if ((edge.is_array() || !edge.parent_is_unique) && conditions_read_any(edge, columns)) throw NotYet();
  for (const int id : plan_->table(edge.child.table).references) {
    const Edge& other = plan_->edges[id];
    const bool cuts_key = catalog::overlap(other.child.columns, columns);
    if (&other == &edge || !plan_->table(other.parent.table).deletable ||
        (!cuts_key && !conditions_read_any(other, columns)))
      continue;
    Rows due = rows;
    drop(due, edges_[id].settled);
    const Rows bereaved = options_.foresight->bereaved(other, due);
    if (rows.is_remote() || options_.foresight->has_doubts()) throw NotYet();
    reader_.classify(other, bereaved, [&](const Step& step, Rows some) {
      if (step.action == Action::undecided && cuts_key) return;
      const bool ends_here = cuts_key && step.updates() && !other.is_array();
      if (!ends_here && !lets_go(other, step)) throw NotYet();
      keep(other, step, std::move(some));
    });
  }
}

void Walk::make_tombstones() {
  for (Rows& rows : std::exchange(tombstones_, {})) {
    // A child's trigger may have updated the row, and the next round will take it for done.
    if (writer_.has_run_user_code() && !rows.is_remote()) rows = latest_versions(rows);
    if (plan_->tombstone && !is_stopped()) update(nullptr, *plan_->tombstone, rows, nullptr);
  }
}

}  // namespace erasure::sweep
