#include "erasure/sweep/lost_parents.hpp"

#include <algorithm>

#include "erasure/catalog/relations.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/sweep/descent.hpp"
#include "erasure/sweep/walk.hpp"

extern "C" {
#include "catalog/pg_class_d.h"
#include "executor/executor.h"
#include "utils/fmgrprotos.h"
}

namespace erasure::sweep {
namespace {

using catalog::Edge;
using catalog::Plan;

LostParents* listener = nullptr;
// The hooks stay, because a library that is loaded later may chain to them.
bool is_hooked = false;
ExecutorEnd_hook_type next_end = nullptr;
object_access_hook_type next_access = nullptr;

bool may_lose_parent(const Plan& plan, const Edge& edge) {
  return edge.parent.table == plan.start || plan.table(edge.parent.table).deletable;
}

// A sweep follows the links to the root's key even without the row.
bool is_fragile_link(const Plan& plan, const Edge& edge) {
  return !edge.is_foreign_key() && may_lose_parent(plan, edge) &&
         (edge.parent.table != plan.start || edge.parent.text != plan.root->key.text);
}

bool does_more_than_detach(const catalog::Step& step) {
  return step.deletes() || !step.assignments.empty();
}

// The server's own action on such a key cuts off rows that a rule deletes or blanks.
bool is_fragile_key(const Plan& plan, const Edge& edge) {
  return edge.is_foreign_key() && may_lose_parent(plan, edge) &&
         (edge.on_delete == FKCONSTR_ACTION_SETNULL || edge.on_delete == FKCONSTR_ACTION_SETDEFAULT) &&
         std::ranges::any_of(edge.steps, does_more_than_detach);
}

// Whether two edges refer to one key, in a table or its heirs.
bool share_key(const Edge& one, const Edge& other) {
  return !other.is_foreign_key() && one.declared_parent == other.declared_parent &&
         one.parent.text == other.parent.text &&
         std::ranges::equal(one.parent.terms, other.parent.terms, {}, &catalog::Term::type,
                            &catalog::Term::type);
}

[[noreturn]] void refuse_hidden_keys(const Edge& link, const std::string& deed) {
  pg::refuse(pg::kBlocked,
             "A function or a trigger " + deed + " the parent of link " + link.describe() +
                 ", and nothing could find the linked rows afterwards.",
             "Leave that table's rows to the erasure.");
}

bool is_in_trigger() {
  LOCAL_FCINFO(call, 0);
  InitFunctionCallInfoData(*call, nullptr, 0, InvalidOid, nullptr, nullptr);
  return DatumGetInt32(pg_trigger_depth(call)) > 0;
}

// What has become of the goal's own rows of some links' parents.
class Losses : pg::Pinned {
 public:
  Losses(const catalog::PlanPtr& plan, const std::string& key, bool is_bare_sub, CommandId baseline,
         const std::set<Oid>& tables, const heap::Follow& is_by_code)
      : plan_(plan), reader_(AccessShareLock, baseline), key_(key) {
    if (!is_bare_sub) anchor_.emplace(*plan->root, reader_, key);
    std::vector<Oid> holders;
    for (const Edge& link : plan_->edges) {
      if (!tables.contains(link.parent.table)) continue;
      if (is_fragile_key(*plan_, link)) {
        keys_.push_back(&link);
        holders.push_back(link.parent.table);
      }
      if (!is_fragile_link(*plan_, link)) continue;
      if (reader_.open(link.parent.table).is_remote) refuse_hidden_keys(link, "changes a foreign table,");
      links_.push_back(&link);
      for (const Edge& twin : plan_->edges) {
        if (share_key(link, twin)) holders.push_back(twin.parent.table);
      }
    }
    const std::vector<bool> wanted = edges_leading_to(*plan_, holders);
    const auto on_taken = [&](const Rows& rows) {
      if (!rows.is_remote() && catalog::contains(holders, rows.table->oid)) sort_by_fate(rows, is_by_code);
    };
    Writer unused;
    Walk walk(plan_, reader_, unused,
              {.is_dry = true, .anchor = anchor(), .wanted_edges = &wanted, .on_taken = on_taken});
    start(walk);
    walk.finish();
  }

  Anchor* anchor() { return anchor_ ? &*anchor_ : nullptr; }

  void start(Walk& walk) const {
    if (anchor_) return walk.take_root();
    const catalog::Key& subs = plan_->root->subject_from;
    walk.take_value(subs, parse_key_value(subs.terms[0].type, key_).columns[0].data());
  }

  // Returns whether there were any.
  bool give_deleted_keys(Walk& walk) {
    bool has_any = false;
    std::set<std::pair<Oid, std::string>> given;
    for (const Edge* link : links_) {
      if (!given.emplace(link->parent.table, link->parent.text).second) continue;
      lost_keys(*link, deleted_)->for_each_chunk([&](const Keys& keys) {
        std::vector<Datum> value(keys.columns.size());
        for (size_t row = 0; row < keys.size(); ++row) {
          for (size_t term = 0; term < value.size(); ++term) value[term] = keys.columns[term][row];
          walk.take_value(link->parent, value.data());
          has_any = true;
        }
      });
    }
    return has_any;
  }

  // The row may have been handed to someone else, so its linked rows can neither go nor stay.
  void refuse_if_keys_changed() {
    for (const Edge* link : links_) {
      lost_keys(*link, updated_)->for_each_chunk([&](const Keys& keys) {
        reader_.find(catalog::children_of(*link), keys, View::now, [&](const Rows& rows) {
          if (reader_.count(rows) > 0) refuse_hidden_keys(*link, "changes a key in");
        });
      });
    }
  }

  // Any update that is not the code's is a sweep's, which has applied the rule.
  void refuse_if_rules_skipped(const heap::Follow& is_by_code) {
    for (const Edge* edge : keys_) {
      const auto parents = key_set_for(edge->parent);
      for (const Rows& rows : deleted_) {
        if (rows.table->oid == edge->parent.table) reader_.collect(rows, edge->parent, *parents);
      }
      const auto check = [&](const catalog::Step& step, const Rows& rows) {
        if (!does_more_than_detach(step) || rows.is_remote()) return;
        if (!has_cut_off(*edge, rows, step.deletes() ? heap::follow_all : is_by_code)) return;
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

 private:
  // False if the code has deleted the rows itself, or has given them another parent.
  bool has_cut_off(const Edge& edge, const Rows& rows, const heap::Follow& follow) const {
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

  void sort_by_fate(const Rows& rows, const heap::Follow& is_by_code) {
    RowIds deleted;
    RowIds updated;
    const std::vector<heap::Fate> fates = heap::fates(rows.leaf, rows.ids, heap::follow_all);
    for (size_t i = 0; i < fates.size(); ++i) {
      if (fates[i].kind == heap::Fate::Kind::deleted) {
        if (is_by_code(heap::deleting_command(rows.leaf, fates[i].latest))) deleted.push_back(rows.ids[i]);
        continue;
      }
      if (fates[i].is_changed() || fates[i].latest != rows.ids[i]) updated.push_back(rows.ids[i]);
      survivors_[fates[i].leaf].insert(fates[i].latest);
    }
    if (!deleted.empty()) deleted_.push_back(rows.with(std::move(deleted)));
    if (!updated.empty()) updated_.push_back(rows.with(std::move(updated)));
  }

  // The keys that no row has now. A key that is not unique needs one of the goal's own rows: if only others
  // have it, the walk decides whose the linked rows are.
  std::unique_ptr<KeySet> lost_keys(const Edge& link, const std::vector<Rows>& all) {
    auto lost = key_set_for(link.parent);
    for (Rows rows : all) {
      if (rows.table->oid != link.parent.table) continue;
      const auto former = key_set_for(link.parent);
      reader_.collect(rows, link.parent, *former);
      const auto held = key_set_for(link.parent);
      former->for_each_chunk([&](const Keys& keys) { collect_held(link, keys, *held); });
      held->for_each_chunk([&](const Keys& keys) {
        rows.ids = without(rows.ids, reader_.among(rows, catalog::holders_of(link.parent), keys).ids);
      });
      reader_.collect(rows, link.parent, *lost);
    }
    return lost;
  }

  void collect_held(const Edge& link, const Keys& keys, KeySet& into) {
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

  catalog::PlanPtr plan_;
  Reader reader_;
  std::string key_;
  std::optional<Anchor> anchor_;
  std::vector<const Edge*> links_;
  std::vector<const Edge*> keys_;
  std::vector<Rows> deleted_;
  std::vector<Rows> updated_;
  std::map<Oid, RowSet> survivors_;  // by partition, at their latest addresses
};

// Only a walk of everything sees that another edge retains or restricts the linked rows.
void rehearse(const catalog::PlanPtr& plan, Losses& losses) {
  Reader reader(AccessShareLock, new_baseline());
  Writer unused;
  Walk walk(plan, reader, unused, {.is_dry = true, .anchor = losses.anchor()});
  if (!losses.give_deleted_keys(walk)) return;
  losses.start(walk);
  unless_blocked(walk.finish());
}

}  // namespace

LostParents::LostParents(Goal goal, Code code, bool is_bare_sub)
    : goal_(std::move(goal)),
      code_(code),
      is_bare_sub_(is_bare_sub),
      plan_(catalog::usable_plan(goal_.scope)),
      baseline_(new_baseline()) {
  for (const Edge& edge : plan_->edges) {
    const bool is_link = is_fragile_link(*plan_, edge);
    if (!is_link && !is_fragile_key(*plan_, edge)) continue;
    for (const Oid leaf : catalog::leaves_of(edge.parent.table, NoLock)) {
      Watched& watched = watched_[leaf];
      if (is_link) watched.link = &edge;
    }
  }
  if (!watched_.empty() && !std::exchange(is_hooked, true)) {
    next_end = std::exchange(ExecutorEnd_hook, on_statement_end);
    next_access = std::exchange(object_access_hook, on_access);
  }
  outer_ = std::exchange(listener, this);
}

LostParents::~LostParents() {
  listener = outer_;
}

// Both hooks are called by the server, and left by its errors: nothing in them has a destructor.
void LostParents::on_statement_end(QueryDesc* query) {
  if (listener != nullptr && !listener->watched_.empty()) note_changes(query);
  (next_end != nullptr ? next_end : standard_ExecutorEnd)(query);
}

void LostParents::note_changes(const QueryDesc* query) {
  const PlannedStmt* statement = query->plannedstmt;
  // A rule's action and a WITH query do not count their rows.
  if (!statement->hasModifyingCTE &&
      (query->operation == CMD_SELECT || (statement->canSetTag && query->estate->es_processed == 0)))
    return;
  const bool may_delete =
      query->operation == CMD_DELETE || query->operation == CMD_MERGE || statement->hasModifyingCTE;
  if ((may_delete || query->operation == CMD_UPDATE) && is_in_trigger())
    pg::entry([&] { listener->triggers_commands_.insert(query->estate->es_output_cid); });
  // Many triggers keep a count in the parent, which must not cost every batch a walk.
  if (listener->code_ == Code::triggers && !(may_delete && is_in_trigger())) return;
  const List* targets = query->estate->es_opened_result_relations;
  for (int i = 0; i < list_length(targets); ++i) {
    const auto* target = static_cast<const ResultRelInfo*>(list_nth(targets, i));
    const auto found = listener->watched_.find(RelationGetRelid(target->ri_RelationDesc));
    if (found != listener->watched_.end()) found->second.is_changed = true;
  }
}

void LostParents::on_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument) {
  if (next_access != nullptr) next_access(access, catalog, object, column, argument);
  const bool empties =
      access == OAT_TRUNCATE || (access == OAT_DROP && catalog == RelationRelationId && column == 0);
  if (listener == nullptr || !empties || !listener->watched_.contains(object)) return;
  const Edge* link = listener->watched_.find(object)->second.link;
  if (link != nullptr) pg::entry([&] { refuse_hidden_keys(*link, "truncates or drops a part of"); });
}

bool LostParents::may_have_any() const {
  return std::ranges::any_of(watched_, [](const auto& leaf) { return leaf.second.is_changed; });
}

Report LostParents::follow(const std::vector<Tap>& taps) {
  Report all{.plan = plan_, .counts = {}, .blockers = {}};
  // The linked rows' triggers may delete further parents.
  while (may_have_any()) {
    std::set<Oid> tables;
    for (auto& [leaf, watched] : watched_) {
      if (std::exchange(watched.is_changed, false)) tables.insert(catalog::whole_table(leaf));
    }
    hide_row_values(
        [&] { std::ranges::move(follow_once(tables, taps).counts, std::back_inserter(all.counts)); });
  }
  return all;
}

Report LostParents::follow_once(const std::set<Oid>& tables, const std::vector<Tap>& taps) {
  const catalog::PlanPtr plan = catalog::usable_plan(goal_.scope);
  const pg::ScratchMemory scratch;
  const Code code = std::exchange(code_, Code::triggers);
  // A batch has dealt with its own changes.
  const heap::Follow is_by_code = [&](CommandId command) {
    return code != Code::triggers || triggers_commands_.contains(command);
  };
  Losses losses(plan, goal_.key, is_bare_sub_, std::exchange(baseline_, new_baseline()), tables, is_by_code);
  if (code != Code::triggers) losses.refuse_if_keys_changed();
  losses.refuse_if_rules_skipped(is_by_code);
  if (code == Code::callback && !plan->protecting_edges.empty()) rehearse(plan, losses);

  // As in a batch, rows that another edge deletes later must not be changed or get in the way now.
  Reader reader(RowExclusiveLock, baseline_);
  Writer writer;
  const std::unordered_set<Oid> no_tables;
  WalkOptions options{.taps = &taps, .keep = &goal_.keep, .anchor = losses.anchor()};
  std::optional<Proof> proof;
  if (!is_bare_sub_) {
    options.foresight = &proof.emplace(*plan, goal_, reader, *losses.anchor());
    options.left_to_last = &no_tables;
  }
  Walk walk(plan, reader, writer, options);
  if (!losses.give_deleted_keys(walk)) return {};
  // There is no root to prove anything from.
  if (is_bare_sub_) losses.start(walk);
  try {
    return unless_blocked(walk.finish());
  } catch (const NotYet&) {
    pg::refuse(pg::kBlocked,
               "A function or a trigger deletes a link's parent, and what becomes of the linked rows depends "
               "on rows "
               "that go later.",
               "Leave that table's rows to the erasure.");
  }
}

}  // namespace erasure::sweep
