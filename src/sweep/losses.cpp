#include "erasure/sweep/losses.hpp"

#include <algorithm>

#include "erasure/catalog/relations.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace erasure::sweep {
namespace {

using catalog::Edge;
using catalog::Plan;

bool may_lose_parent(const Plan& plan, const Edge& edge) {
  return edge.parent.table == plan.start || plan.table(edge.parent.table).deletable;
}

bool does_more_than_detach(const catalog::Step& step) {
  return step.deletes() || !step.assignments.empty();
}

// Whether two edges refer to one key, in a table or its heirs.
bool share_key(const Edge& one, const Edge& other) {
  return !other.is_foreign_key() && one.declared_parent == other.declared_parent &&
         one.parent.text == other.parent.text &&
         std::ranges::equal(one.parent.terms, other.parent.terms, {}, &catalog::Term::type,
                            &catalog::Term::type);
}

// Which rows of these tables go depends also on the orphan rules above them, and those on all referrers.
std::vector<bool> edges_deciding(const Plan& plan, std::vector<Oid> tables) {
  std::vector<bool> edges(plan.edges.size());
  const auto has_orphan_rule = [&](const std::vector<int>& ids) {
    return std::ranges::any_of(ids, [&](int id) { return catalog::may_orphan(plan, plan.edges[id]); });
  };
  for (std::set<Oid> seen; !tables.empty();) {
    const Oid oid = tables.back();
    tables.pop_back();
    if (!seen.insert(oid).second) continue;
    const catalog::Table& table = plan.table(oid);
    const bool is_orphaned = has_orphan_rule(table.referrers);
    const bool refers_to_orphans = std::ranges::any_of(table.references, [&](int id) {
      return has_orphan_rule(plan.table(plan.edges[id].parent.table).referrers);
    });
    for (const int id : table.references) {
      const Edge& edge = plan.edges[id];
      if (!may_lose_parent(plan, edge) || !(refers_to_orphans || edge.may(catalog::Action::remove))) continue;
      edges[id] = true;
      tables.push_back(edge.parent.table);
    }
    if (!is_orphaned) continue;
    for (const int id : table.referrers) tables.push_back(plan.edges[id].child.table);
  }
  return edges;
}

}  // namespace

// A sweep follows the links to the root's key even without the row.
bool is_fragile_link(const Plan& plan, const Edge& edge) {
  return !edge.is_foreign_key() && may_lose_parent(plan, edge) &&
         (edge.parent.table != plan.start || edge.parent.text != plan.root->key.text);
}

// The server's own action on such a key cuts off rows that a rule deletes or blanks.
bool is_fragile_key(const Plan& plan, const Edge& edge) {
  return edge.is_foreign_key() && may_lose_parent(plan, edge) &&
         (edge.on_delete == FKCONSTR_ACTION_SETNULL || edge.on_delete == FKCONSTR_ACTION_SETDEFAULT) &&
         std::ranges::any_of(edge.steps, does_more_than_detach);
}

void refuse_hidden_keys(const Edge& edge, Oid table, const std::string& deed) {
  pg::refuse(pg::kBlocked,
             "A function or a trigger " + deed + " " + pg::table_name(table) + ", and nothing could follow " +
                 edge.describe() + " afterwards.",
             "Leave that table's rows to the erasure.");
}

Losses::Losses(catalog::PlanPtr plan, std::string key, bool is_bare_sub, Deeds deeds)
    : plan_(std::move(plan)),
      deeds_(std::move(deeds)),
      reader_(AccessShareLock, deeds_.since),
      key_(std::move(key)) {
  if (!is_bare_sub) anchor_.emplace(*plan_->root, reader_, key_);
  const auto refuse_if_remote = [&](const Edge& edge, Oid table) {
    if (reader_.open(table).is_remote) refuse_hidden_keys(edge, table, "changes foreign table");
  };
  std::vector<Oid> holders;
  std::vector<Oid> tables;
  for (const Edge& edge : plan_->edges) {
    if (deeds_.tables.contains(edge.child.table) && catalog::may_orphan(*plan_, edge)) {
      refuse_if_remote(edge, edge.child.table);
      former_parents_[edge.id] = key_set_for(catalog::parents_of(edge));
      tables.push_back(edge.child.table);
    }
    if (!deeds_.tables.contains(edge.parent.table)) continue;
    if (is_fragile_key(*plan_, edge)) {
      keys_.push_back(&edge);
      holders.push_back(edge.parent.table);
    }
    if (!is_fragile_link(*plan_, edge)) continue;
    refuse_if_remote(edge, edge.parent.table);
    links_.push_back(&edge);
    for (const Edge& twin : plan_->edges) {
      if (share_key(edge, twin)) holders.push_back(twin.parent.table);
    }
  }
  tables.insert(tables.end(), holders.begin(), holders.end());
  const std::vector<bool> wanted = edges_deciding(*plan_, std::move(tables));
  const auto on_taken = [&](const Rows& rows) {
    if (!rows.is_remote() && catalog::contains(holders, rows.table->oid)) sort_by_fate(rows);
  };
  const auto on_orphaning = [&](const Edge& edge, const Rows& rows) { note_former_parents(edge, rows); };
  Writer unused;
  Walk walk(plan_, reader_, unused,
            {.is_dry = true,
             .anchor = anchor(),
             .wanted_edges = &wanted,
             .on_taken = on_taken,
             .on_orphaning = on_orphaning});
  start(walk);
  walk.finish();
}

void Losses::start(Walk& walk) const {
  if (anchor_) return walk.take_root();
  const catalog::Key& subs = plan_->root->subject_from;
  walk.take_value(subs, parse_key_value(subs.terms[0].type, key_).columns[0].data());
}

bool Losses::hand_to(Walk& walk) {
  bool has_any = false;
  std::set<std::pair<Oid, std::string>> given;
  for (const Edge* link : links_) {
    if (!given.emplace(link->parent.table, link->parent.text).second) continue;
    lost_keys(*link, deleted_)->for_each_chunk([&](const Keys& keys) {
      keys.for_each([&](const Datum* value) { walk.take_value(link->parent, value); });
      has_any = true;
    });
  }
  for (const auto& [id, parents] : former_parents_) {
    parents->for_each_chunk([&](const Keys& keys) {
      walk.take_if_orphaned(plan_->edges[id], keys);
      has_any = true;
    });
  }
  return has_any;
}

// The row may have been handed to someone else, so its linked rows can neither go nor stay.
void Losses::refuse_if_keys_changed() {
  for (const Edge* link : links_) {
    lost_keys(*link, updated_)->for_each_chunk([&](const Keys& keys) {
      reader_.find(catalog::children_of(*link), keys, View::now, [&](const Rows& rows) {
        if (reader_.count(rows) > 0) refuse_hidden_keys(*link, link->parent.table, "changes a key in");
      });
    });
  }
}

// Any update that is not the code's is a sweep's, which has applied the rule.
void Losses::refuse_if_rules_skipped() {
  for (const Edge* edge : keys_) {
    const auto parents = key_set_for(edge->parent);
    for (const Rows& rows : deleted_) {
      if (rows.table->oid == edge->parent.table) reader_.collect(rows, edge->parent, *parents);
    }
    const auto check = [&](const catalog::Step& step, const Rows& rows) {
      if (!does_more_than_detach(step) || rows.is_remote()) return;
      if (!has_cut_off(*edge, rows, step.deletes() ? heap::follow_all : deeds_.is_by_code)) return;
      pg::refuse(pg::kBlocked,
                 "A function or a trigger deletes the parent of key " + edge->describe() +
                     ", whose own action takes rows out of its rule's reach.",
                 "Leave that table's rows to the erasure.");
    };
    parents->for_each_chunk([&](const Keys& keys) {
      reader_.find(catalog::children_of(*edge), keys, View::before,
                   [&](Rows rows) { reader_.classify(*edge, std::move(rows), check); });
    });
  }
}

// False if the code has deleted the rows itself, or has given them another parent.
bool Losses::has_cut_off(const Edge& edge, const Rows& rows, const heap::Follow& follow) const {
  Rows left = rows.with({});
  left.view = View::now;
  for (const heap::Fate& fate : heap::fates(rows.leaf, rows.ids, follow)) {
    if (fate.kind == heap::Fate::Kind::moved) return true;
    if (fate.kind == heap::Fate::Kind::live) left.ids.push_back(fate.latest);
  }
  put_in_page_order(left.ids);
  bool has_any = false;
  reader_.project(left, edge.child, [&](RowId /*row*/, const Datum* /*values*/, const bool* nulls) {
    has_any = has_any || edge.on_delete == FKCONSTR_ACTION_SETDEFAULT ||
              std::count(nulls, nulls + edge.child.terms.size(), true) > 0;
  });
  return has_any;
}

void Losses::sort_by_fate(const Rows& rows) {
  RowIds deleted;
  RowIds updated;
  const std::vector<heap::Fate> fates = heap::fates(rows.leaf, rows.ids, heap::follow_all);
  const std::vector<heap::Fate> keyed = heap::fates(rows.leaf, rows.ids, std::not_fn(deeds_.may_change_key));
  for (size_t i = 0; i < fates.size(); ++i) {
    const bool is_gone = fates[i].kind == heap::Fate::Kind::deleted;
    if (!is_gone) survivors_[fates[i].leaf].insert(fates[i].latest);
    if (is_gone && deeds_.is_by_code(heap::deleting_command(rows.leaf, fates[i].latest))) {
      deleted.push_back(rows.ids[i]);
    } else if (keyed[i].is_changed()) {
      updated.push_back(rows.ids[i]);
    }
  }
  if (!deleted.empty()) deleted_.push_back(rows.with(std::move(deleted)));
  if (!updated.empty()) updated_.push_back(rows.with(std::move(updated)));
}

// A parent that is still named is spared, so it does no harm to note too many.
void Losses::note_former_parents(const Edge& edge, const Rows& rows) {
  const auto parents = former_parents_.find(edge.id);
  if (parents == former_parents_.end()) return;
  Rows changed = rows.with({});
  const std::vector<heap::Fate> fates = heap::fates(rows.leaf, rows.ids, heap::follow_none);
  for (size_t i = 0; i < fates.size(); ++i) {
    if (fates[i].kind != heap::Fate::Kind::live) changed.ids.push_back(rows.ids[i]);
  }
  reader_.collect_references(changed, edge, *parents->second);
}

// The keys that no row has now. A key that is not unique needs one of the goal's own rows: if only others
// have it, the walk decides whose the linked rows are.
std::unique_ptr<KeySet> Losses::lost_keys(const Edge& link, const std::vector<Rows>& all) {
  auto lost = key_set_for(link.parent);
  for (Rows rows : all) {
    if (rows.table->oid != link.parent.table) continue;
    const auto former = key_set_for(link.parent);
    reader_.collect(rows, link.parent, *former);
    const auto held = key_set_for(link.parent);
    former->for_each_chunk([&](const Keys& keys) { collect_held(link, keys, *held); });
    reader_.drop_among(rows, catalog::holders_of(link.parent), *held);
    reader_.collect(rows, link.parent, *lost);
  }
  return lost;
}

void Losses::collect_held(const Edge& link, const Keys& keys, KeySet& into) {
  std::set<Oid> searched;
  for (const Edge& twin : plan_->edges) {
    if (!share_key(link, twin) || !searched.insert(twin.parent.table).second) continue;
    reader_.find(catalog::holders_of(twin.parent), keys, View::now, [&](Rows holders) {
      if (!link.parent_is_unique) {
        if (holders.is_remote()) return;
        const RowSet& own = survivors_[RelationGetRelid(holders.leaf)];
        std::erase_if(holders.ids, [&](RowId row) { return !own.contains(row); });
      }
      reader_.collect(holders, twin.parent, into);
    });
  }
}

}  // namespace erasure::sweep
