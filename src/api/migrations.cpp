#include "erasure/catalog/migrations.hpp"

#include "erasure/catalog/registry.hpp"
#include "erasure/pg/function.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "commands/event_trigger.h"
}

namespace catalog = erasure::catalog;
namespace pg = erasure::pg;

namespace {

const EventTriggerData& event_of(const pg::Call& call) {
  if (!CALLED_AS_EVENT_TRIGGER(call.info)) {
    pg::raise(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED, "function must be called by an event trigger");
  }
  return *reinterpret_cast<EventTriggerData*>(call.info->context);
}

}  // namespace

ERASURE_FUNCTION(erasure_config_changed) {
  catalog::invalidate();
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_follow_changes) {
  Node* statement = event_of(call).parsetree;
  // Temporary tables come and go all day, and no plan can hold one.
  if (pg::query(
          "SELECT FROM pg_event_trigger_ddl_commands() WHERE schema_name IS DISTINCT FROM 'pg_temp' LIMIT 1")
          .empty()) {
    return pg::Call::nothing();
  }
  catalog::invalidate();
  const auto* rename = IsA(statement, RenameStmt) ? reinterpret_cast<RenameStmt*>(statement) : nullptr;
  if (rename != nullptr && rename->renameType == OBJECT_COLUMN) {
    const Oid table = pg::guard([&] { return RangeVarGetRelid(rename->relation, NoLock, true); });
    if (catalog::is_users_table(table))
      catalog::after_column_renamed(table, rename->subname, rename->newname);
  }
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_follow_drops) {
  event_of(call);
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
