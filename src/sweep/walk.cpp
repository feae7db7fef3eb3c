#include "erasure/sweep/walk.hpp"

#include <algorithm>

#include "erasure/pg/names.hpp"

namespace erasure::sweep {
namespace {

using catalog::Action;
using catalog::Edge;
using catalog::Step;

// A look-aside costs about as much as this many scans.
constexpr int kLevelsBeforeLookAside = 8;
// In the queue, this comes after every table's place.
constexpr int kAfterAllTables = 1;

}  // namespace

void Walk::take_root() {
  starts_from_root_ = true;
  reader_.open(plan_->start);
  bool exists = false;
  do {
    lost_a_race_ = false;
    exists = options_.anchor->find([&](Rows rows) { take(std::move(rows)); });
  } while (lost_a_race_);
  if (!exists && round_ == 1) take_value(plan_->root->key, options_.anchor->given_value());
}

void Walk::take_value(const catalog::Key& key, const Datum* value) {
  for (const Source& source : state_of(key.table).sources) {
    if (source.first_edge->parent.text != key.text) continue;
    source.keys->add(value);
    queue(source);
  }
}

void Walk::take(Rows rows, const Edge* edge, const Step* step, bool follows_triggers) {
  const Oid table = rows.table->oid;
  TableState& state = state_of(table);
  drop(rows, state.taken);
  spare_others(rows, edge, step);
  if (rows.is_known_empty()) return;

  check_turn(rows);
  check_turn_of_subs(rows, edge);

  const bool stays = is_tombstoned(table);
  if (options_.is_dry ? options_.locks_rows : stays) {
    // An UPDATE would not wait for the FOR KEY SHARE of a child's writer; this lock does.
    if (!rows.is_remote()) rows = lock(rows, options_.is_dry ? LockTupleShare : LockTupleExclusive);
  } else if (!options_.is_dry && !rows.is_remote()) {
    rows = remove(rows, edge, follows_triggers);
  }

  const bool deletes_remotely = rows.is_remote() && !options_.is_dry;
  const int64_t taken = deletes_remotely ? 0 : add_new(rows, state.taken);
  if (taken == 0 && !deletes_remotely) return;
  feed_taps(rows, Action::remove);
  if (options_.on_taken) options_.on_taken(rows);
  pass_on(rows);
  note_former_parents(rows);
  if (deletes_remotely) return put_off_remote_delete(std::move(rows), edge);
  if (edge != nullptr) edges_[edge->id].has_acted = true;
  if (step != nullptr && step->action == Action::remove_orphan) took_orphans_ = true;

  if (stays) {
    tombstones_.push_back(rows);
    add_new(rows, state.counted);
  }
  count(table, edge, stays ? Action::anonymize : Action::remove, stays ? plan_->tombstone->legal_basis : "",
        taken);
}

// Takes out of `rows`, and reports, those that this walk has no right to delete.
void Walk::spare_others(Rows& rows, const Edge* edge, const Step* step) {
  if (rows.is_known_empty()) return;
  const Oid table = rows.table->oid;
  const auto name = [&] { return pg::table_name(table); };

  if (const RowSets& retained = state_of(table).retained; !retained.empty()) {
    block(table, edge, reader_.count(rows) - count_outside(rows, retained),
          "One rule retains rows of " + name() + " that another edge deletes.",
          "Make the two edges' rules agree.");
    drop(rows, retained);
  }
  for (size_t i = 0; options_.keep != nullptr && i < options_.keep->size(); ++i) {
    const Share& share = (*options_.keep)[i];
    if (share.table != table) continue;
    block(table, edge, reader_.count(reader_.take_matching(rows, share.condition)),
          "Rows of " + name() + " are to be kept, and hang below rows that go.",
          "Keep their parents too, or clear them.");
  }

  if (options_.foresight != nullptr) check_protecting_edges(rows, edge);

  if (step == nullptr) return;
  for (const Edge* own : other_owner_edges(*plan_, *edge, *step)) {
    // The walk's own keys include the further workspaces that a rule deletes.
    size_t start = 0;
    const auto state = edges_.find(own->id);
    const bool is_walked = starts_from_root_ && state != edges_.end() && state->second.keys != nullptr;
    const Keys walked = is_walked ? state->second.keys->read(start) : Keys{};
    const int64_t others =
        reader_.count_naming_others(rows, catalog::children_of(*own),
                                    is_walked ? walked : options_.anchor->values_of(own->parent, false));
    if (others == 0) continue;
    block(table, edge, others, "Key " + edge->describe() + " leads to rows of another workspace.",
          catalog::set_rule_call(*plan_, *edge, Action::detach), Blocker::Cause::other_workspace);
  }
}

Rows Walk::remove(const Rows& rows, const Edge* edge, bool follows_triggers) {
  const auto attempt = [&](const Rows& latest) {
    Writer::Removed removed = writer_.remove(*plan_, latest);
    block_survivors(rows.table->oid, edge, removed.survivors.size());
    return std::move(removed.lost);
  };
  // A row that a trigger deleted still has to pass on its keys: the server knows nothing of links.
  return claim(rows, attempt, true, follows_triggers);
}

void Walk::pass_on(const Rows& rows) {
  for (Source& source : state_of(rows.table->oid).sources) {
    const Oid partition = source.first_edge->parent_partition;
    // The key is unique only within that partition: elsewhere the same value is another row's.
    if (OidIsValid(partition) &&
        (rows.is_remote() || !catalog::is_within(RelationGetRelid(rows.leaf), partition)))
      continue;
    const size_t before = source.keys->end();
    rows.is_remote() ? collect_new_keys(rows, source)
                     : reader_.collect(rows, source.first_edge->parent, *source.keys);
    if (source.keys->end() > before) queue(source);
  }
}

void Walk::queue(const Source& source) {
  for (const int id : source.edges) {
    edges_[id].keys = source.keys.get();
    queue_.emplace(-plan_->table(plan_->edges[id].parent.table).position, id);
  }
}

void Walk::visit_children(const Edge& edge, const Keys& keys, const LookAside* look_aside,
                          const std::function<void(const Step&, Rows)>& act) {
  EdgeState& state = edges_.at(edge.id);
  // Conditions are about the data as it was, which a later round's own view no longer shows.
  const bool looks_back = round_ > 1 && edge.may_read_tables() && !reader_.open(edge.child.table).is_remote;
  catalog::Match match = catalog::children_of(edge);
  if (looks_back && edge.condition.may_read_tables) match.condition = nullptr;

  const auto judge = [&](Rows rows) {
    if (match.condition == nullptr) rows = reader_.take_matching(rows, edge.condition);
    reader_.classify(edge, std::move(rows), [&](const Step& step, Rows some) {
      if (step.action == Action::undecided && edge.steps.size() > 1 && !some.is_remote())
        state.undecided[RelationGetRelid(some.leaf)].insert_all(some.ids);
      act(step, std::move(some));
    });
  };
  const auto spared = spares_shared_values(edge) ? shared_values(edge, keys) : nullptr;
  const RowsVisitor visit = [&](Rows rows) {
    if (spared) reader_.drop_among(rows, match, *spared);
    drop(rows, state.settled);
    drop(rows, state.undecided);
    if (looks_back) judge(reader_.take_unchanged(rows));
    judge(std::move(rows));
  };
  do {
    lost_a_race_ = false;
    look_aside != nullptr ? look_aside->find(keys, visit) : reader_.find(match, keys, View::before, visit);
  } while (lost_a_race_);
}

// Takes the rows that a trigger has updated and that still go. The next round would find them too, but
// no longer what the trigger has deleted below them.
void Walk::take_rewritten(const Edge& edge, Rows rows, const Keys& keys) {
  drop(rows, state_of(edge.child.table).taken);
  if (rows.ids.empty() || is_stopped()) return;
  RowSet going;
  reader_.classify(edge, reader_.matching(latest_versions(rows), catalog::children_of(edge), keys),
                   [&](const Step& step, Rows some) {
                     if (!step.deletes()) return;
                     spare_others(some, &edge, &step);
                     going.insert_all(some.ids);
                   });
  const std::vector<heap::Fate> fates = heap::fates(rows.leaf, rows.ids, heap::follow_all);
  RowIds due;
  for (size_t i = 0; i < fates.size(); ++i) {
    if (fates[i].kind == heap::Fate::Kind::deleted || going.contains(fates[i].latest))
      due.push_back(rows.ids[i]);
  }
  take(rows.with(std::move(due)), &edge, nullptr, true);
}

void Walk::act_while_deleting(const Edge& edge, const Step& step, Rows rows, const Keys& keys) {
  if (step.deletes()) {
    spend(rows);
    if (!writer_.has_run_user_code()) return take(std::move(rows), &edge, &step);
    take(rows, &edge, &step);
    if (met_rewritten_row_) take_rewritten(edge, std::move(rows), keys);
  } else if (step.action == Action::block) {
    block_protected(edge, step, reader_.count(rows));
  } else if (options_.foresight != nullptr && step.action != Action::retain) {
    spend(rows);
    drop(rows, state_of(edge.child.table).taken);
    take_proven(options_.foresight->doomed(rows), edge);
  }
}

void Walk::delete_children(const Edge& edge) {
  EdgeState& state = edges_.at(edge.id);
  while (!state.chain && state.deleted_up_to < state.keys->end()) {
    const Keys keys = state.keys->read(state.deleted_up_to);
    const bool ends_level = state.deleted_up_to == state.keys->end();
    visit_children(edge, keys, nullptr, [&](const Step& step, Rows rows) {
      act_while_deleting(edge, step, std::move(rows), keys);
    });
    if (!ends_level || ++state.levels != kLevelsBeforeLookAside) continue;
    if (auto look_aside = LookAside::build(reader_, catalog::children_of(edge)))
      state.chain = std::make_unique<Chain>(Chain{std::move(look_aside), state.deleted_up_to, {}});
  }
  if (state.chain) follow_chain(edge);
}

void Walk::follow_chain(const Edge& edge) {
  const EdgeState& state = edges_.at(edge.id);
  Chain& chain = *state.chain;
  while (chain.looked_up_to < state.keys->end()) {
    const Keys keys = state.keys->read(chain.looked_up_to);
    visit_children(edge, keys, chain.look_aside.get(), [&](const Step& step, Rows rows) {
      chain.met[RelationGetRelid(rows.leaf)].insert_all(rows.ids);
      act_while_deleting(edge, step, std::move(rows), keys);
    });
    queue_.emplace(kAfterAllTables, edge.id);
  }
}

// One scan for the keys of many levels finds the rows that the look-aside lacks.
void Walk::scan_behind_chain(const Edge& edge) {
  EdgeState& state = edges_.at(edge.id);
  Chain& chain = *state.chain;
  while (state.deleted_up_to < chain.looked_up_to) {
    const Keys keys = state.keys->read(state.deleted_up_to);
    visit_children(edge, keys, nullptr, [&](const Step& step, Rows rows) {
      drop(rows, chain.met);
      if (!rows.ids.empty()) act_while_deleting(edge, step, std::move(rows), keys);
    });
  }
  chain.looked_up_to = state.deleted_up_to;
}

bool Walk::delete_all() {
  while (!queue_.empty()) {
    pg::check_interrupts();
    const auto [place, id] = queue_.extract(queue_.begin()).value();
    const Edge& edge = plan_->edges[id];
    reader_.open(edge.child.table);
    if (is_outdated()) return false;
    check_remote_conditions(edge);
    if (place == kAfterAllTables) {
      scan_behind_chain(edge);
    } else if (edge.may(Action::remove) || edge.may(Action::block) ||
               (options_.foresight != nullptr && plan_->table(edge.child.table).deletable)) {
      delete_children(edge);
    }
  }
  return true;
}

bool Walk::run_round() {
  do {
    if (!delete_all()) return false;
    can_restart_ = false;
    if (is_stopped()) return true;
    keep_all();
    make_tombstones();
    if (is_stopped() || !queue_.empty()) continue;
    for (const auto& [id, state] : edges_) {
      if (state.former_parents) delete_orphans(plan_->edges[id]);
    }
  } while (!queue_.empty() || reconsider_spared_parents());
  return true;
}

// The next round sees what this one did, so the rows that stay are known by their new addresses.
void Walk::start_next_round() {
  const auto follow = [&](Oid table, RowSets& sets) {
    int64_t deleted = 0;
    if (sets.empty() || reader_.open(table).is_remote) return deleted;
    for (const auto& [leaf, set] : std::exchange(sets, {})) {
      Rows rows = Rows::none(reader_.open(table)).with(leaf, set.to_vector());
      put_in_page_order(rows.ids);
      for (const heap::Fate& fate : writer_.fates(rows, heap::follow_all)) {
        sets[fate.leaf].insert(fate.latest);
        if (fate.kind == heap::Fate::Kind::deleted) ++deleted;
      }
    }
    return deleted;
  };
  for (auto& [table, state] : tables_) {
    if (is_tombstoned(table)) follow(table, state.taken);
    follow(table, state.counted);
    if (const int64_t lost = follow(table, state.retained); lost > 0) {
      block(table, nullptr, lost,
            "A trigger deletes rows of " + pg::table_name(table) + " that a rule retains.",
            "Make the trigger and the rule agree.");
    }
  }
  for (auto& [id, state] : edges_) {
    follow(plan_->edges[id].child.table, state.settled);
    follow(plan_->edges[id].child.table, state.undecided);
    state.repointed.clear();
    state.levels = 0;
    state.chain.reset();
    state.deleted_up_to = state.kept_up_to = state.orphans_up_to = 0;
  }
  for (const auto& [table, state] : tables_) {
    for (const Source& source : state.sources) {
      if (source.keys->end() > 0) queue(source);
    }
  }
  earlier_baselines_.push_back(std::exchange(reader_.baseline, new_baseline()));
  ++round_;
  if (starts_from_root_) take_root();
}

std::optional<Report> Walk::finish() {
  if (is_outdated()) return std::nullopt;
  while (true) {
    if (!run_round()) return std::nullopt;
    if (is_stopped()) return std::move(report_);
    // A row that a BEFORE trigger rewrote may still dangle, so it goes before any key is checked.
    if (!std::exchange(met_rewritten_row_, false)) {
      if (options_.is_dry || !writer_.has_run_user_code()) break;
      writer_.fire_triggers(*plan_);
    }
    ran_user_code_ = true;
    if (round_ == kMostRounds) {
      report_.blockers.push_back(endless_copies(plan_->start));
      return std::move(report_);
    }
    start_next_round();
  }
  for (const auto& [id, state] : edges_) {
    if (state.keys != nullptr) check_edge(plan_->edges[id]);
  }
  for (size_t i = 0; ran_user_code_ && i < updates_.size(); ++i) check_restored(updates_[i]);
  // Only the server's own key checks are left, and ours say more.
  if (!options_.is_dry && !is_stopped()) writer_.fire_triggers(*plan_);
  return std::move(report_);
}

}  // namespace erasure::sweep
