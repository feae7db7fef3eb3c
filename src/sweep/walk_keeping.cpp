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

bool reads_any(const Edge& edge, const std::vector<std::string>& columns) {
  return catalog::overlap(edge.child.columns, columns) || conditions_read_any(edge, columns);
}

}  // namespace

bool conditions_read_any(const Edge& edge, const std::vector<std::string>& columns) {
  const auto reads = [&](const Step& step) { return catalog::overlap(step.condition.columns, columns); };
  return catalog::overlap(edge.condition.columns, columns) || std::ranges::any_of(edge.steps, reads) ||
         std::ranges::any_of(edge.orphan_rules, reads);
}

void Walk::keep_all() {
  for (auto& entry : edges_) {
    const Edge& edge = plan_->edges[entry.first];
    if (entry.second.keys == nullptr || !keeps_rows(edge)) continue;
    while (entry.second.kept_up_to < entry.second.keys->end()) {
      const Keys keys = entry.second.keys->read(entry.second.kept_up_to);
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
    block(table, &edge, reader_.count(rows) - count_outside(rows, state.taken),
          "Rule \"" + step.rule + "\" on " + edge.describe() + " retains rows that another edge deletes.",
          "Make the two edges' rules agree.");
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
  if (edge != nullptr) wait_if_in_doubt(*edge, columns);

  Rows changed = rows;
  RowIds latest;
  if (!options_.is_dry && !rows.is_remote()) {
    const auto lock = [&](const RowIds& ids) { return heap::lock(rows.leaf, ids, LockTupleNoKeyExclusive); };
    std::tie(changed, latest) = claim(rows, lock, false);
    if (latest.empty()) return;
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
  if (!options_.is_dry) {
    const int64_t remote_rows = rows.is_remote() ? reader_.count(rows) : 0;
    const Writer::Updated updated = writer_.update(*plan_, rows.with(latest), edge, step, keys);
    if (rows.is_remote()) {
      block_survivors(table, edge, std::max<int64_t>(remote_rows - updated.count, 0));
    } else {
      const auto fates = heap::fates(rows.leaf, latest, heap::follow_none);
      block_survivors(table, edge, std::ranges::count(fates, heap::Fate::Kind::live, &heap::Fate::kind));
      if (!step.assignments.empty()) updates_.push_back({edge, &step, rows.with(std::move(latest))});
    }
    for (const auto& [leaf, ids] : updated.moved) {
      state_of(table).counted[leaf].insert_all(ids);
      if (edge != nullptr) edges_[edge->id].settled[leaf].insert_all(ids);
    }
  }
  if (rows.is_remote()) return;

  const Oid leaf = RelationGetRelid(rows.leaf);
  for (const int id : plan_->table(table).references) {
    if (catalog::overlap(plan_->edges[id].child.columns, columns))
      edges_[id].repointed[leaf].insert_all(changed.ids);
  }
  if (edge == nullptr) return;
  edges_[edge->id].settled[leaf].insert_all(changed.ids);
  if (options_.foresight != nullptr) apply_entangled_steps(*edge, columns, changed);
}

// The update could cut a path by which the rows go, and that the batch has not been able to follow.
void Walk::wait_if_in_doubt(const Edge& edge, const std::vector<std::string>& columns) const {
  if (options_.left_to_last == nullptr || !options_.foresight->has_doubts()) return;
  for (const int id : plan_->table(edge.child.table).references) {
    const Edge& other = plan_->edges[id];
    if (&other != &edge && other.may(Action::remove) && reads_any(other, columns)) throw NotYet();
  }
}

// A later batch could no longer tell that another edge reaches these rows, so its step is due now.
void Walk::apply_entangled_steps(const Edge& edge, const std::vector<std::string>& columns,
                                 const Rows& rows) {
  for (const int id : plan_->table(edge.child.table).references) {
    const Edge& other = plan_->edges[id];
    if (&other == &edge || !keeps_rows(other) || !reads_any(other, columns) ||
        other.comparisons[0].child_is_array)
      continue;
    Rows due = rows;
    drop(due, edges_[id].settled);
    reader_.classify(other, options_.foresight->bereaved(other, due), [&](const Step& step, Rows some) {
      if (step.updates()) keep(other, step, std::move(some));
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
