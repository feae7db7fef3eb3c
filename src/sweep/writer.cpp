#include "erasure/sweep/writer.hpp"

#include <algorithm>

#include "erasure/pg/errors.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/sweep/clauses.hpp"
#include "erasure/sweep/triggers.hpp"

extern "C" {
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "nodes/parsenodes.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
}

namespace erasure::sweep {
namespace {

using catalog::Plan;

bool needs_statement(const Plan& plan, const Rows& rows) {
  return has_user_code(rows.leaf, TRIGGER_TYPE_DELETE) ||
         has_user_code(rows.table->relation.get(), TRIGGER_TYPE_DELETE) || has_uncovered_key(plan, rows.leaf);
}

// A BEFORE trigger may update the row's parent, which one statement cannot then delete too.
bool must_go_one_by_one(const Plan& plan, const Rows& rows) {
  return rows.leaf->trigdesc != nullptr && rows.leaf->trigdesc->trig_delete_before_row &&
         std::ranges::any_of(plan.table(rows.table->oid).referrers,
                             [&](int id) { return plan.edges[id].child.table == rows.table->oid; });
}

std::string clearing_sql(const catalog::Edge& edge, const catalog::Step& step, const std::string& column,
                         const Keys* keys, Statement& statement) {
  const std::string name = pg::quote(column);
  if (!edge.is_array()) {
    return name +
           (step.rule.empty() && edge.on_delete == FKCONSTR_ACTION_SETDEFAULT ? " = DEFAULT" : " = NULL");
  }
  const catalog::Match match = catalog::children_of(edge);
  const std::string values = statement.add(key_array(match.tests[0], convert_keys(match, *keys).columns[0]));
  return name + " = CASE WHEN " + name +
         " IS NOT NULL THEN ARRAY(SELECT erasure_element FROM pg_catalog.unnest(" + name +
         ") WITH ORDINALITY AS erasure_elements (erasure_element, erasure_place) WHERE (" +
         catalog::test_sql(match.tests[0], values, true, "erasure_element") +
         ") IS NOT TRUE ORDER BY erasure_place) END";
}

// An update of the partition key may move the row, which only the partitioned table can do.
bool may_leave_partition(const Rows& rows, const std::vector<std::string>& columns) {
  if (rows.is_remote() || RelationGetRelid(rows.leaf) == rows.table->oid) return false;
  std::vector<Oid> levels = catalog::descendants(rows.table->oid, NoLock);
  levels.push_back(rows.table->oid);
  return std::ranges::any_of(levels, [&](Oid level) { return catalog::is_partitioned_by(level, columns); });
}

bool runs_code(const OpenTable& table, int events) {
  return has_user_code(table.relation.get(), events) ||
         std::ranges::any_of(table.leaves,
                             [&](const auto& leaf) { return has_user_code(leaf.second.get(), events); });
}

// postgres_fdw names a single row by its ctid, which each partition of a remote table has a row at.
void refuse_if_addresses_repeat(const Rows& rows) {
  const pg::ScratchMemory scratch;
  const auto places_of = [&](Statement where) {
    std::vector<std::pair<Oid, RowId>> places;
    where.sql = "SELECT tableoid, ctid FROM " + catalog::from_item(rows.table->oid) + " WHERE " + where.sql;
    const pg::LatestSnapshot snapshot;
    where.select(GetActiveSnapshot(), [&](const Datum* values, const bool* /*nulls*/) {
      // Other wrappers have no addresses.
      if (ItemPointerIsValid(reinterpret_cast<ItemPointer>(DatumGetPointer(values[1]))))
        places.emplace_back(DatumGetObjectId(values[0]), address_in(values[1]));
    });
    std::ranges::sort(places);
    return places;
  };
  const auto own = places_of(rows.where);
  if (own.empty()) return;
  RowIds addresses(own.size());
  std::ranges::transform(own, addresses.begin(), &std::pair<Oid, RowId>::second);
  Statement there{.sql = {}, .parameters = {}, .role = rows.where.role, .search_path = {}};
  there.sql = address_sql(addresses, there);
  const auto is_own = [&](const auto& place) { return std::ranges::binary_search(own, place); };
  if (std::ranges::count_if(places_of(std::move(there)), is_own) == std::ssize(own)) return;
  pg::refuse(pg::kBlocked,
             "The change to " + pg::table_name(rows.table->oid) +
                 " cannot be sent to its server whole, and row by row it would hit other rows of the "
                 "partitioned table there.",
             "Make a foreign table for each remote partition, or link by one plain column.");
}

}  // namespace

bool runs_code_on_delete(const OpenTable& table) {
  return runs_code(table, TRIGGER_TYPE_DELETE);
}

int64_t Writer::execute(const Plan& plan, const Rows& rows, const Statement& statement,
                        bool skips_key_triggers, const ValuesSink& sink) {
  if (rows.is_remote() && statement.changes_foreign_rows_singly()) refuse_if_addresses_repeat(rows);
  if (!std::exchange(is_level_open_, true)) pg::call(AfterTriggerBeginQuery);
  changed_tables_.insert(rows.table->oid);
  const auto prepare = [&](EState* state) {
    for (int i = 0; i < list_length(state->es_opened_result_relations); ++i) {
      edit_triggers(plan, static_cast<ResultRelInfo*>(list_nth(state->es_opened_result_relations, i)),
                    skips_key_triggers);
    }
  };
  const Statement::Changed changed = statement.modify(plan.search_path, prepare, sink);
  commands_.insert(changed.command);
  if (rows.is_remote() && changed.rows > 0) has_run_user_code_ = true;
  return static_cast<int64_t>(changed.rows);
}

Writer::Removed Writer::remove(const Plan& plan, const Rows& rows) {
  const auto run_delete = [&](const Rows& some) {
    const pg::ScratchMemory scratch;
    auto [from, statement] = select_rows(some, has_statement_code(rows.table->relation.get()));
    statement.sql = "DELETE FROM " + from + " WHERE " + statement.sql;
    return execute(plan, some, statement, !some.is_remote());
  };
  if (rows.is_remote()) return {run_delete(rows), {}, {}};

  Removed removed;
  if (rows.ids.empty()) return removed;
  if (!needs_statement(plan, rows)) {
    pg::call(CheckCmdReplicaIdentity, rows.leaf, CMD_DELETE);
    removed.lost = heap::remove(rows.leaf, rows.ids);
    return removed;
  }
  // Locked first, because a statement by address would follow a concurrent update without a second look.
  removed.lost = heap::lock(rows.leaf, rows.ids, LockTupleExclusive);
  const RowIds locked = without(rows.ids, removed.lost);
  const auto step = static_cast<ptrdiff_t>(must_go_one_by_one(plan, rows) ? 1 : locked.size());
  for (auto first = locked.begin(); first != locked.end(); first += step) {
    const RowIds some(first, first + step);
    const auto fates = [&] { return heap::fates(rows.leaf, some, heap::follow_none); };
    if (first != locked.begin() && fates()[0].is_changed()) {
      removed.lost.push_back(some[0]);
      continue;
    }
    has_run_user_code_ = true;
    run_delete(rows.with(some));
    for (const heap::Fate& fate : fates()) {
      if (fate.kind != heap::Fate::Kind::deleted) removed.survivors.push_back(fate.latest);
    }
  }
  put_in_page_order(removed.lost);
  return removed;
}

int64_t Writer::update(const Plan& plan, const Rows& rows, const catalog::Edge* edge,
                       const catalog::Step& step, const Keys* keys) {
  const pg::ScratchMemory scratch;
  const std::vector<std::string> cleared =
      edge != nullptr ? catalog::cleared_by(*edge, step) : std::vector<std::string>();
  const std::vector<std::string> columns =
      edge != nullptr ? catalog::assigned_by(*edge, step) : step.assignments.columns;

  Relation whole = rows.table->relation.get();
  const bool may_move = may_leave_partition(rows, columns);
  auto [from, statement] = select_rows(rows, has_statement_code(whole) || may_move);
  std::vector<std::string> assignments;
  assignments.reserve(cleared.size() + 1);
  for (const std::string& column : cleared)
    assignments.push_back(clearing_sql(*edge, step, column, keys, statement));
  if (!step.assignments.empty()) {
    assignments.push_back(step.assignments.sql);
    statement.search_path = step.assignments.search_path;
  }
  statement.sql = "UPDATE " + from + " SET " + pg::join(assignments) + " WHERE " + statement.sql;
  // A rewrite rule may forbid the clause.
  if (may_move && whole->rd_rules == nullptr) statement.sql += " RETURNING tableoid, ctid";

  // To the triggers, a move is a DELETE and an INSERT.
  if (has_user_code(whole, TRIGGER_TYPE_UPDATE) ||
      (may_move && runs_code(*rows.table, TRIGGER_TYPE_DELETE | TRIGGER_TYPE_INSERT)) ||
      (!rows.is_remote() && has_user_code(rows.leaf, TRIGGER_TYPE_UPDATE))) {
    has_run_user_code_ = true;
  }
  note_cascading_updates(plan, rows.table->oid, columns);
  std::vector<Place> arrivals;
  const int64_t count =
      execute(plan, rows, statement, false, [&](const Datum* values, const bool* /*nulls*/) {
        const Oid leaf = DatumGetObjectId(values[0]);
        if (leaf != RelationGetRelid(rows.leaf)) arrivals.emplace_back(leaf, address_in(values[1]));
      });
  if (!arrivals.empty()) note_moves(rows, arrivals);
  return count;
}

// A statement by address takes its rows in page order, so they arrive in the order in which they left.
void Writer::note_moves(const Rows& rows, const std::vector<Place>& arrivals) {
  std::vector<heap::Fate> left = heap::fates(rows.leaf, rows.ids, heap::follow_none);
  std::erase_if(left, [](const heap::Fate& fate) { return fate.kind != heap::Fate::Kind::moved; });
  if (left.size() != arrivals.size()) return;
  for (size_t i = 0; i < left.size(); ++i) moves_[{left[i].leaf, left[i].latest}] = arrivals[i];
}

std::vector<heap::Fate> Writer::fates(const Rows& rows, const heap::Follow& follow) const {
  std::vector<heap::Fate> result = heap::fates(rows.leaf, rows.ids, follow);
  if (moves_.empty()) return result;
  for (heap::Fate& fate : result) {
    while (fate.kind == heap::Fate::Kind::moved && moves_.contains({fate.leaf, fate.latest})) {
      const auto [leaf, row] = moves_.at({fate.leaf, fate.latest});
      fate = heap::fates(rows.table->leaves.at(leaf).get(), {row}, follow)[0];
    }
  }
  return result;
}

// ON UPDATE actions queue their tables' triggers at this level too.
void Writer::note_cascading_updates(const Plan& plan, Oid table, const std::vector<std::string>& columns) {
  std::vector<std::pair<Oid, const std::vector<std::string>*>> pending{{table, &columns}};
  std::unordered_set<int> seen;
  while (!pending.empty()) {
    const auto [parent, changed] = pending.back();
    pending.pop_back();
    for (const int id : plan.table(parent).referrers) {
      const catalog::Edge& edge = plan.edges[id];
      if (!edge.is_foreign_key() || !catalog::overlap(edge.parent.columns, *changed) ||
          !seen.insert(id).second)
        continue;
      changed_tables_.insert(edge.child.table);
      has_run_user_code_ = true;
      pending.emplace_back(edge.child.table, &edge.child.columns);
    }
  }
}

void Writer::fire_triggers(const Plan& plan) {
  if (std::exchange(is_level_open_, false)) {
    const pg::ScratchMemory scratch;
    const pg::LatestSnapshot snapshot;
    std::optional<pg::Settings> settings;
    if (has_run_user_code_) settings.emplace(plan.search_path);
    EState* state = pg::call(CreateExecutorState);
    for (const Oid table : std::exchange(changed_tables_, {})) {
      pg::call(LockRelationOid, table, RowExclusiveLock);
      pg::call(bind_triggers_to_owner, state, table);
      if (!catalog::is_partitioned(table)) continue;
      for (const Oid part : catalog::descendants(table, RowExclusiveLock))
        pg::call(bind_triggers_to_owner, state, part);
    }
    pg::guard([&] {
      AfterTriggerEndQuery(state);
      ExecResetTupleTable(state->es_tupleTable, false);
      ExecCloseResultRelations(state);
      FreeExecutorState(state);
    });
  }
  has_run_user_code_ = false;
}

}  // namespace erasure::sweep
