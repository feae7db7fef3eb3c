#include "erasure/sweep/lost_parents.hpp"

#include <algorithm>

#include "erasure/catalog/relations.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/sweep/losses.hpp"
#include "erasure/sweep/proof.hpp"

extern "C" {
#include "access/sysattr.h"
#include "catalog/pg_class_d.h"
#include "executor/executor.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
}

namespace erasure::sweep {
namespace {

using catalog::Edge;

LostParents* listener = nullptr;
// The hooks stay, because a library that is loaded later may chain to them.
bool is_hooked = false;
ExecutorEnd_hook_type next_end = nullptr;
object_access_hook_type next_access = nullptr;

bool is_in_trigger() {
  LOCAL_FCINFO(call, 0);
  InitFunctionCallInfoData(*call, nullptr, 0, InvalidOid, nullptr, nullptr);
  return DatumGetInt32(pg_trigger_depth(call)) > 0;
}

bool assigns_any(ResultRelInfo* target, EState* state, const std::vector<AttrNumber>& columns) {
  const Bitmapset* assigned = ExecGetAllUpdatedCols(target, state);
  return std::ranges::any_of(columns, [&](AttrNumber column) {
    return bms_is_member(column - FirstLowInvalidHeapAttributeNumber, assigned);
  });
}

// Only a walk of everything sees that another edge retains or restricts the linked rows.
void rehearse(const catalog::PlanPtr& plan, Losses& losses) {
  Reader reader(AccessShareLock, new_baseline());
  Writer unused;
  Walk walk(plan, reader, unused, {.is_dry = true, .anchor = losses.anchor()});
  if (!losses.hand_to(walk)) return;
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
    if (is_fragile_link(*plan_, edge)) watch(edge.parent, &edge);
    if (is_fragile_key(*plan_, edge)) watch(edge.parent, nullptr);
    if (catalog::may_orphan(*plan_, edge)) watch(edge.child, &edge);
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

void LostParents::watch(const catalog::Key& key, const Edge* needs_keys) {
  for (const Oid leaf : catalog::leaves_of(key.table, NoLock)) {
    Watched& watched = watched_[leaf];
    if (needs_keys != nullptr) watched.needs_keys = needs_keys;
    for (const std::string& column : key.columns)
      watched.key_columns.push_back(pg::call(get_attnum, leaf, column.c_str()));
  }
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
  const bool is_batch = listener->code_ == Code::triggers;
  if (is_batch && !is_in_trigger()) return;
  EState* state = query->estate;
  if (may_delete || query->operation == CMD_UPDATE)
    pg::entry([&] { listener->triggers_commands_.insert(state->es_output_cid); });
  for (const List* targets : {state->es_opened_result_relations, state->es_tuple_routing_result_relations}) {
    for (int i = 0; i < list_length(targets); ++i) {
      auto* target = static_cast<ResultRelInfo*>(list_nth(targets, i));
      const auto found = listener->watched_.find(RelationGetRelid(target->ri_RelationDesc));
      if (found == listener->watched_.end()) continue;
      const bool assigns_key = assigns_any(target, state, found->second.key_columns);
      if (assigns_key) pg::entry([&] { listener->key_commands_.insert(state->es_output_cid); });
      // Many triggers keep a count in the parent, which must not cost every batch a walk.
      if (!is_batch || may_delete || assigns_key) found->second.is_changed = true;
    }
  }
}

void LostParents::on_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument) {
  if (next_access != nullptr) next_access(access, catalog, object, column, argument);
  const bool empties =
      access == OAT_TRUNCATE || (access == OAT_DROP && catalog == RelationRelationId && column == 0);
  if (listener == nullptr || !empties || !listener->watched_.contains(object)) return;
  const Edge* edge = listener->watched_.find(object)->second.needs_keys;
  if (edge != nullptr) pg::entry([&] { refuse_hidden_keys(*edge, object, "truncates or drops"); });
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
  const auto among = [code](const std::set<CommandId>& commands) -> heap::Follow {
    return
        [code, &commands](CommandId command) { return code != Code::triggers || commands.contains(command); };
  };
  Losses losses(plan, goal_.key, is_bare_sub_,
                {.since = std::exchange(baseline_, new_baseline()),
                 .tables = tables,
                 .is_by_code = among(triggers_commands_),
                 .may_change_key = among(key_commands_)});
  losses.refuse_if_keys_changed();
  losses.refuse_if_rules_skipped();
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
  if (!losses.hand_to(walk)) return {};
  // There is no root to prove anything from.
  if (is_bare_sub_) losses.start(walk);
  try {
    return unless_blocked(walk.finish());
  } catch (const NotYet&) {
    pg::refuse(pg::kBlocked,
               "A function or a trigger deletes or changes rows, and what becomes of their linked rows or "
               "orphaned parents depends on rows that go later.",
               "Leave that table's rows to the erasure.");
  }
}

}  // namespace erasure::sweep
