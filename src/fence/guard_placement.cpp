// Guards go on each partition and never on its parent, whose trigger would collide with that of a table
// being attached. They name no column, so no change to one depends on them.
#include "erasure/fence/guard_placement.hpp"

#include <map>
#include <optional>
#include <set>

#include "erasure/catalog/guard_trigger.hpp"
#include "erasure/catalog/relations.hpp"
#include "erasure/fence/layout.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension_d.h"
#include "catalog/pg_trigger.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
}

namespace erasure::fence {
namespace {

struct Placed {
  Oid trigger;
  char firing;
  bool sees_deletes;
};

void add_leaves(Oid table, std::set<Oid>& leaves) {
  for (const Oid leaf : catalog::leaves_of(table, NoLock)) {
    if (catalog::is_users_table(leaf)) leaves.insert(leaf);
  }
}

// With a row trigger on UPDATE or DELETE, postgres_fdw sends each row's change by its ctid. In a remote table
// that is partitioned, that also changes the row with the same ctid in every other partition.
bool takes_only_insert_guard(Oid table) {
  return pg::call(get_rel_relkind, table) == RELKIND_FOREIGN_TABLE;
}

struct Survey {
  bool lacks_guard(Oid table) const {
    const auto guard = placed.find(table);
    return guard == placed.end() || guard->second.firing == TRIGGER_FIRES_ON_ORIGIN ||
           (deleting.contains(table) && !guard->second.sees_deletes);
  }

  std::set<Oid> wanted;
  std::set<Oid> deleting;  // those of them whose deleted rows matter: roots, and tables of object keys
  std::map<Oid, Placed> placed;
  bool is_stale = false;  // a link is out of order, so a guard that looks needless may not be
};

std::map<Oid, Placed> placed_guards() {
  std::map<Oid, Placed> placed;
  for (const pg::Row& row :
       pg::query("SELECT tgrelid, oid, tgenabled::text, tgtype & $1 <> 0 FROM pg_trigger "
                 "WHERE tgfoid = 'erasure.guard_row()'::regprocedure",
                 {int32_t{TRIGGER_TYPE_DELETE}})) {
    placed.emplace(row[0].oid(), Placed{row[1].oid(), row[2].text().front(), row[3].boolean()});
  }
  return placed;
}

Survey survey() {
  Survey found;
  for (const Scope scope : kScopes) {
    const auto layout = layout_of(scope);
    if (layout->plan != nullptr && (layout->root == nullptr || !layout->plan->problems.empty())) {
      found.is_stale = true;
    }
    for (const auto& [table, references] : layout->references) add_leaves(table, found.wanted);
    if (layout->root != nullptr) add_leaves(layout->root->table, found.deleting);
  }
  for (const pg::Row& row : pg::query("SELECT c.oid FROM erasure.store_resource_entries "
                                      "JOIN pg_class c ON c.oid = ANY (relation::oid || detached::oid[])")) {
    add_leaves(row[0].oid(), found.deleting);
    for (const Oid heir : catalog::descendants(row[0].oid(), NoLock)) add_leaves(heir, found.deleting);
  }
  std::erase_if(found.deleting, takes_only_insert_guard);
  found.wanted.insert(found.deleting.begin(), found.deleting.end());
  // So that ensure_guards hears of a guard that is dropped.
  for (const Oid table : found.wanted) catalog::watch(table);
  found.placed = placed_guards();
  return found;
}

// Its lock waits for the writers that are under way without a guard.
void add_guard(Oid table, bool sees_deletes) {
  const int on_update = takes_only_insert_guard(table) ? 0 : TRIGGER_TYPE_UPDATE;
  const int on_delete = sees_deletes ? TRIGGER_TYPE_DELETE : 0;
  const Oid function = pg::find_function("erasure.guard_row()");
  const pg::AsRole role(pg::extension_role());
  pg::guard([&] {
    LockRelationOid(table, ShareRowExclusiveLock);
    if (get_rel_relkind(table) == '\0') return;
    auto* statement = makeNode(CreateTrigStmt);
    statement->trigname = pstrdup(catalog::kGuardTrigger);
    statement->replace = true;
    statement->row = true;
    statement->timing = TRIGGER_TYPE_AFTER;
    statement->events = static_cast<int16>(TRIGGER_TYPE_INSERT | on_update | on_delete);
    const ObjectAddress trigger =
        CreateTriggerFiringOn(statement, nullptr, table, InvalidOid, InvalidOid, InvalidOid, function,
                              InvalidOid, nullptr, false, false, TRIGGER_FIRES_ALWAYS);
    // So that DROP EXTENSION needs no CASCADE.
    const ObjectAddress extension{ExtensionRelationId, get_extension_oid("erasure", false), 0};
    recordDependencyOn(&trigger, &extension, DEPENDENCY_AUTO_EXTENSION);
    CommandCounterIncrement();
  });
}

void drop_guard(Oid table, Oid trigger) {
  const pg::LatestSnapshot snapshot;
  pg::guard([&] {
    // A needless guard only costs a little time, which is no reason to queue up a table's readers.
    if (!ConditionalLockRelationOid(table, AccessExclusiveLock)) return;
    if (get_trigger_oid(table, catalog::kGuardTrigger, true) != trigger) return;
    const ObjectAddress address{TriggerRelationId, trigger, 0};
    performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
    CommandCounterIncrement();
  });
}

// Returns whether any was missing.
bool add_missing(const Survey& found) {
  bool has_added = false;
  for (const Oid table : found.wanted) {
    if (!found.lacks_guard(table)) continue;
    add_guard(table, found.deleting.contains(table));
    has_added = true;
  }
  return has_added;
}

void refresh(const std::optional<std::set<Oid>>& only_drop_from) {
  const Survey found = survey();
  add_missing(found);
  if (found.is_stale) return;
  for (const auto& [table, guard] : found.placed) {
    if ((!only_drop_from || only_drop_from->contains(table)) && !found.wanted.contains(table))
      drop_guard(table, guard.trigger);
  }
}

}  // namespace

void refresh_guards() {
  refresh(std::nullopt);
}

void refresh_guards(const std::vector<Oid>& tables) {
  std::set<Oid> leaves;
  for (const Oid table : tables) add_leaves(catalog::whole_table(table), leaves);
  if (!tables.empty()) refresh(leaves);
}

void rearm_guards(const std::vector<Oid>& tables) {
  for (const auto& [table, guard] : placed_guards()) {
    if (guard.firing == TRIGGER_FIRES_ON_ORIGIN && catalog::contains(tables, table))
      add_guard(table, guard.sees_deletes);
  }
}

std::vector<Oid> unguarded_tables() {
  const Survey found = survey();
  std::vector<Oid> tables;
  for (const Oid table : found.wanted) {
    if (found.lacks_guard(table) || found.placed.at(table).firing != TRIGGER_FIRES_ALWAYS)
      tables.push_back(table);
  }
  return tables;
}

void ensure_guards() {
  static std::optional<uint64_t> complete_at;
  const uint64_t generation = catalog::generation();
  if (complete_at == generation) return;
  // Guards that are added now may yet roll back, so only a survey that finds none missing counts.
  if (!add_missing(survey())) complete_at = generation;
}

}  // namespace erasure::fence
