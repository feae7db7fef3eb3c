#include <algorithm>

#include "erasure/sweep/walk.hpp"

extern "C" {
#include "access/xact.h"
}

namespace erasure::sweep {

CommandId new_baseline() {
  pg::call(CommandCounterIncrement);
  return GetCurrentCommandId(false);
}

bool holds_subs(const catalog::Plan& plan, Oid table) {
  const auto subjects = catalog::find_root(catalog::Scope::subject);
  return subjects && table == subjects->subject_from.table &&
         catalog::reaches_further_rows(plan, subjects->table);
}

Walk::Walk(catalog::PlanPtr plan, Reader& reader, Writer& writer, WalkOptions options)
    : plan_(std::move(plan)),
      reader_(reader),
      writer_(writer),
      options_(std::move(options)),
      generation_(plan_->generation) {
  report_.plan = plan_;
}

Walk::TableState& Walk::state_of(Oid table) {
  const auto [entry, is_new] = tables_.try_emplace(table);
  std::vector<Source>& sources = entry->second.sources;
  if (!is_new) return entry->second;
  for (const int id : plan_->table(table).referrers) {
    if (options_.wanted_edges != nullptr && !(*options_.wanted_edges)[id]) continue;
    const catalog::Edge& edge = plan_->edges[id];
    auto source = std::ranges::find_if(sources, [&](const Source& known) {
      const catalog::Edge& other = *known.first_edge;
      return other.parent.text == edge.parent.text && other.parent.search_path == edge.parent.search_path &&
             other.parent_partition == edge.parent_partition;
    });
    if (source == sources.end()) source = sources.insert(source, {&edge, key_set_for(edge.parent), {}});
    source->edges.push_back(id);
  }
  return entry->second;
}

// Call it after locking a table: from then on no key to that table can be added.
bool Walk::is_outdated() {
  if (options_.is_dry || generation_ == catalog::generation()) return false;
  const catalog::PlanPtr fresh = plan_->root ? catalog::usable_plan(plan_->root->scope)
                                             : catalog::plan_from(plan_->start, plan_->search_path);
  generation_ = fresh->generation;
  if (fresh->fingerprint == plan_->fingerprint) return false;
  if (can_restart_ && starts_from_root_) return true;
  pg::raise(ERRCODE_T_R_SERIALIZATION_FAILURE, "a migration changed the plan during the erasure");
}

void Walk::drop(Rows& rows, const RowSets& sets) {
  if (rows.is_remote()) return;
  if (const auto set = sets.find(RelationGetRelid(rows.leaf)); set != sets.end())
    set->second.remove_from(rows.ids);
}

int64_t Walk::add_new(Rows& rows, RowSets& sets) const {
  if (rows.is_remote()) {
    int64_t added = 0;
    reader_.identify(rows, [&](Oid leaf, RowId row) { added += sets[leaf].insert(row) ? 1 : 0; });
    return added;
  }
  if (!rows.ids.empty()) sets[RelationGetRelid(rows.leaf)].insert_new(rows.ids);
  return static_cast<int64_t>(rows.ids.size());
}

int64_t Walk::count_outside(Rows rows, const RowSets& sets) const {
  drop(rows, sets);
  auto outside = static_cast<int64_t>(rows.ids.size());
  if (rows.is_remote()) {
    reader_.identify(rows, [&](Oid leaf, RowId row) {
      outside += sets.contains(leaf) && sets.at(leaf).contains(row) ? 0 : 1;
    });
  }
  return outside;
}

Rows Walk::latest_versions(const Rows& rows) {
  Rows latest = rows.with({});
  latest.view = View::now;
  for (const heap::Fate& fate : heap::fates(rows.leaf, rows.ids, heap::follow_all)) {
    if (fate.kind == heap::Fate::Kind::live) latest.ids.push_back(fate.latest);
  }
  put_in_page_order(latest.ids);
  return latest;
}

Rows Walk::claim(const Rows& rows, const std::function<RowIds(const Rows&)>& attempt, bool keeps_deleted,
                 bool follows_triggers) {
  using Kind = heap::Fate::Kind;
  const std::vector<heap::Fate> fates =
      writer_.fates(rows, [&](CommandId command) { return follows_triggers || writer_.is_own(command); });
  const Oid home = RelationGetRelid(rows.leaf);
  std::map<Oid, RowIds> latest;
  RowIds& at_home = latest[home];
  at_home.reserve(fates.size());
  for (const heap::Fate& fate : fates) {
    if (fate.kind == Kind::live) (fate.leaf == home ? at_home : latest[fate.leaf]).push_back(fate.latest);
    // It may belong to someone else by now. The next round sees it as it is.
    if (fate.is_changed()) met_rewritten_row_ = true;
  }
  size_t won = 0;
  std::map<Oid, RowIds> lost;
  for (auto& [leaf, ids] : latest) {
    if (ids.empty()) continue;
    put_in_page_order(ids);
    won += ids.size();
    lost[leaf] = attempt(rows.with(leaf, std::move(ids)));
    won -= lost[leaf].size();
    if (!lost[leaf].empty()) lost_a_race_ = true;
  }
  if (won == fates.size()) return rows;

  RowIds held;
  for (size_t i = 0; i < fates.size(); ++i) {
    if (fates[i].kind == Kind::live ? !std::ranges::binary_search(lost[fates[i].leaf], fates[i].latest)
                                    : fates[i].kind == Kind::deleted && keeps_deleted) {
      held.push_back(rows.ids[i]);
    }
  }
  return rows.with(std::move(held));
}

Rows Walk::lock(const Rows& rows, LockTupleMode mode, bool keeps_deleted) {
  return claim(
      rows, [&](const Rows& latest) { return heap::lock(latest.leaf, latest.ids, mode); }, keeps_deleted);
}

void Walk::count(Oid table, const catalog::Edge* edge, catalog::Action action, const std::string& legal_basis,
                 int64_t rows) {
  if (rows == 0) return;
  const int id = edge != nullptr ? edge->id : -1;
  const auto [entry, is_new] =
      count_positions_.try_emplace({table, id, action, legal_basis}, report_.counts.size());
  if (is_new) report_.counts.push_back({table, id, action, legal_basis, 0});
  report_.counts[entry->second].rows += rows;
}

void Walk::feed_taps(const Rows& rows, catalog::Action action) {
  if (options_.taps == nullptr) return;
  for (const Tap& tap : *options_.taps) {
    if (tap.key.table != rows.table->oid || !catalog::contains(tap.actions, action)) continue;
    reader_.project(rows, tap.key,
                    [&](RowId /*row*/, const Datum* values, const bool* nulls) { tap.sink(values, nulls); });
  }
}

void Walk::check_turn(const Rows& rows) const {
  if (options_.left_to_last != nullptr && options_.left_to_last->contains(rows.table->oid) &&
      reader_.count(rows) > 0)
    throw NotYet();
}

void Walk::check_turn_of_subs(const Rows& rows, const catalog::Edge* edge) const {
  if (options_.left_to_last == nullptr || !holds_subs(*plan_, rows.table->oid)) return;
  if (edge == nullptr || plan_->table(edge->parent.table).root_of != catalog::Scope::subject) throw NotYet();
}

void Walk::spend(const Rows& rows) {
  if (options_.budget && (*options_.budget -= static_cast<int64_t>(rows.ids.size())) < 0) throw OverBudget();
}

}  // namespace erasure::sweep
