#include "erasure/sweep/remote_snapshots.hpp"

#include <algorithm>

#include "erasure/pg/compat.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "storage/lock.h"
#include "utils/memutils.h"
}

namespace erasure::sweep {
namespace {

bool has_used_remote_server = false;

// Every foreign table on a server that holds rows of the plan: reading any of them takes the snapshot.
const std::vector<Oid>& foreign_neighbours(const catalog::PlanPtr& plan) {
  static catalog::PlanPtr known_plan;
  static std::vector<Oid> tables;
  if (known_plan == plan) return tables;
  const pg::Result found = pg::query(R"(
      SELECT ftrelid FROM pg_foreign_table
      WHERE ftserver IN (SELECT ftserver FROM pg_foreign_table
                         WHERE coalesce(pg_partition_root(ftrelid)::oid, ftrelid) = ANY ($1)))",
                                     {plan->children_first});
  tables.clear();
  for (const pg::Row& row : found) tables.push_back(row[0].oid());
  known_plan = plan;
  return tables;
}

bool has_touched(Oid table) {
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
  return std::ranges::any_of(std::initializer_list<LOCKMODE>{AccessShareLock, RowShareLock, RowExclusiveLock},
                             [&](LOCKMODE mode) { return pg::call(pg::compat::holds_lock, &tag, mode); });
}

}  // namespace

void note_remote_snapshot() {
  static MemoryContextCallback at_end{[](void* /*unused*/) { has_used_remote_server = false; }, nullptr,
                                      nullptr};
  if (!std::exchange(has_used_remote_server, true))
    MemoryContextRegisterResetCallback(TopTransactionContext, &at_end);
}

void require_fresh_remote_snapshots(const catalog::PlanPtr& plan) {
  const std::vector<Oid>& tables = foreign_neighbours(plan);
  if (tables.empty() || (!has_used_remote_server && std::ranges::none_of(tables, has_touched))) return;
  pg::raise(
      ERRCODE_T_R_SERIALIZATION_FAILURE, "could not serialize access to a foreign table",
      "This transaction has used the foreign server already, and would not see rows written there since.",
      "Make the erasure the transaction's first use of that server.");
}

}  // namespace erasure::sweep
