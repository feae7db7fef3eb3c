#include "erasure/catalog/guard_trigger.hpp"
#include "erasure/fence/argument.hpp"
#include "erasure/fence/filter.hpp"
#include "erasure/fence/guard.hpp"
#include "erasure/fence/guard_placement.hpp"
#include "erasure/fence/row_guard.hpp"
#include "erasure/operations/lost_keys.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "nodes/parsenodes.h"
#include "utils/guc.h"
#include "utils/rls.h"
}

namespace erasure {
namespace {

using catalog::Scope;

std::optional<fence::Key> key_argument(const pg::Call& call, Scope scope) {
  return fence::key_if_registered(scope, fence::name_argument(call, 0, name_of(scope)));
}

bool accepts_writes(const pg::Call& call, Scope scope) {
  const auto key = key_argument(call, scope);
  return !key || fence::accepts_writes(*key);
}

// A dump begins by turning these two off. It brings its own guards, after the rows, and until then its
// schema is half built.
bool is_restoring() {
  return IsBinaryUpgrade || (!check_function_bodies && !row_security);
}

// Tombstones and retained rows that come in one dump with their fences are no new writes. Anyone can
// change the two settings, but only a superuser can load fences.
bool has_restored_fences = false;

bool starts_with(const Node* statement, AlterTableType command) {
  if (!IsA(statement, AlterTableStmt)) return false;
  const List* commands = reinterpret_cast<const AlterTableStmt*>(statement)->cmds;
  return commands != NIL && static_cast<const AlterTableCmd*>(linitial(commands))->subtype == command;
}

// A whole dump makes its tables and columns before it loads the registration. A session that makes one
// afterwards runs a migration that was cut from a dump, and nothing else will bring its guards.
bool is_part_of_whole_dump(const Node* statement) {
  static bool is_migration = false;
  if (!is_restoring()) return false;
  if (!IsBinaryUpgrade && (!IsA(statement, AlterTableStmt) || starts_with(statement, AT_AddColumn)))
    is_migration = catalog::find_root(Scope::subject) || catalog::find_root(Scope::workspace);
  return !is_migration;
}

}  // namespace

ERASURE_FUNCTION(erasure_guard_subject) {
  if (!accepts_writes(call, Scope::subject)) fence::refuse_fenced(Scope::subject);
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_reject_fenced_subject) {
  const auto key = key_argument(call, Scope::subject);
  if (key && fence::is_closed(*key)) fence::refuse_fenced(Scope::subject);
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_is_fenced) {
  const auto key = key_argument(call, Scope::subject);
  return BoolGetDatum(key && fence::is_fenced(*key));
}

ERASURE_FUNCTION(erasure_guard_workspace) {
  if (!accepts_writes(call, Scope::workspace)) fence::refuse_fenced(Scope::workspace);
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_workspace_accepts_writes) {
  return BoolGetDatum(accepts_writes(call, Scope::workspace));
}

ERASURE_FUNCTION(erasure_note_fence) {
  fence::filter::note(core::to_digest(pg::bytes_of(call.datum(0, "key_hash"))));
  return BoolGetDatum(true);
}

ERASURE_FUNCTION(erasure_guard_row) {
  if (has_restored_fences && is_restoring()) return PointerGetDatum(nullptr);
  fence::guard_row(call.info);
  operations::LostKeys::on_trigger(call.info);
  return PointerGetDatum(nullptr);
}

ERASURE_FUNCTION(erasure_fences_loaded) {
  has_restored_fences = is_restoring() && pg::call(superuser_arg, GetOuterUserId());
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_refresh_guards) {
  fence::refresh_guards();
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_guard_changed_tables) {
  const Node* statement = call.statement();
  const bool is_dump = is_part_of_whole_dump(statement);
  if (is_dump && !starts_with(statement, AT_EnableTrigAll)) return pg::Call::nothing();
  std::vector<Oid> tables;
  for (const pg::Row& row : pg::query("SELECT DISTINCT objid FROM pg_event_trigger_ddl_commands() "
                                      "WHERE classid = 'pg_class'::regclass "
                                      "AND schema_name NOT IN ('pg_temp', 'erasure')")) {
    tables.push_back(row[0].oid());
  }
  is_dump ? fence::rearm_guards(tables) : fence::refresh_guards(tables);
  return pg::Call::nothing();
}

// A foreign key that goes with its parent leaves its column to a link by name.
ERASURE_FUNCTION(erasure_guard_after_drops) {
  call.statement();
  if (!is_restoring() && !pg::query("SELECT FROM pg_event_trigger_dropped_objects() "
                                    "WHERE object_type = 'table constraint' AND NOT is_temporary AND normal")
                              .empty()) {
    fence::ensure_guards();
  }
  return pg::Call::nothing();
}

// A migration that was made by comparing schemas creates a guard that its table has been given already.
ERASURE_FUNCTION(erasure_allow_repeated_guard) {
  Node* statement = call.statement();
  if (IsA(statement, CreateTrigStmt)) {
    auto* create = reinterpret_cast<CreateTrigStmt*>(statement);
    if (strcmp(create->trigname, catalog::kGuardTrigger) == 0) create->replace = true;
  }
  return pg::Call::nothing();
}

}  // namespace erasure
