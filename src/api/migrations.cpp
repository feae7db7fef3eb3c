#include "erasure/catalog/migrations.hpp"

#include "erasure/catalog/link_tables.hpp"
#include "erasure/catalog/registry.hpp"
#include "erasure/catalog/spelling.hpp"
#include "erasure/fence/guard_placement.hpp"
#include "erasure/pg/function.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "nodes/parsenodes.h"
}

namespace catalog = erasure::catalog;
namespace pg = erasure::pg;

namespace {

Oid table_of(const RangeVar* name) {
  return pg::guard([&] { return RangeVarGetRelid(name, NoLock, true); });
}

void follow_alterations(const AlterTableStmt& statement) {
  const Oid altered = table_of(statement.relation);
  for (int i = 0; i < list_length(statement.cmds) && catalog::is_users_table(altered); ++i) {
    const auto* command = static_cast<const AlterTableCmd*>(list_nth(statement.cmds, i));
    const auto partition = [&] { return table_of(reinterpret_cast<PartitionCmd*>(command->def)->name); };
    if (command->subtype == AT_DetachPartition || command->subtype == AT_DetachPartitionFinalize) {
      catalog::after_table_detached(partition(), altered);
    } else if (command->subtype == AT_DropInherit) {
      catalog::after_table_detached(altered, table_of(reinterpret_cast<RangeVar*>(command->def)));
    } else if (command->subtype == AT_AttachPartition) {
      catalog::after_table_attached(partition());
    } else if (command->subtype == AT_AlterColumnType) {
      const pg::LatestSnapshot makes_it_visible;
      catalog::after_column_retyped();
    }
  }
}

}  // namespace

ERASURE_FUNCTION(erasure_config_changed) {
  catalog::invalidate();
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_cover_detached) {
  catalog::cover_detached(call.oid(0, "relation"), call.oid(1, "former_parent"), call.text(2, "entry"));
  erasure::fence::refresh_guards();
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_follow_renames) {
  const Node* statement = call.statement();
  const auto follow = [](const RangeVar* relation) {
    const Oid table = table_of(relation);
    if (catalog::is_users_table(table)) catalog::before_table_renamed(table);
  };
  if (IsA(statement, AlterObjectSchemaStmt)) {
    follow(reinterpret_cast<const AlterObjectSchemaStmt*>(statement)->relation);
  } else if (IsA(statement, RenameStmt)) {
    const auto* rename = reinterpret_cast<const RenameStmt*>(statement);
    if (rename->subname == nullptr) follow(rename->relation);
  }
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_follow_changes) {
  Node* statement = call.statement();
  // Temporary tables come and go all day, and no plan can hold one.
  if (pg::query(
          "SELECT FROM pg_event_trigger_ddl_commands() WHERE schema_name IS DISTINCT FROM 'pg_temp' LIMIT 1")
          .empty()) {
    return pg::Call::nothing();
  }
  catalog::invalidate();
  if (IsA(statement, AlterTableStmt)) follow_alterations(*reinterpret_cast<AlterTableStmt*>(statement));
  const auto* rename = IsA(statement, RenameStmt) ? reinterpret_cast<RenameStmt*>(statement) : nullptr;
  if (rename != nullptr && rename->renameType == OBJECT_COLUMN) {
    const Oid table = table_of(rename->relation);
    if (catalog::is_users_table(table))
      catalog::after_column_renamed(table, rename->subname, rename->newname);
  }
  catalog::record_reached_tables();
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_follow_drops) {
  call.statement();
  std::vector<Oid> tables;
  for (const pg::Row& dropped : pg::query(R"(
      SELECT object_type IN ('table', 'foreign table'), object_type IN ('table column', 'foreign table column'),
             objid, address_names[3]
      FROM pg_event_trigger_dropped_objects() WHERE NOT is_temporary)")) {
    catalog::invalidate();
    if (dropped[0].boolean()) tables.push_back(dropped[2].oid());
    if (dropped[1].boolean()) catalog::after_column_dropped(dropped[2].oid(), dropped[3].text());
  }
  if (!tables.empty()) catalog::after_tables_dropped(tables);
  return pg::Call::nothing();
}
