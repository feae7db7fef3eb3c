#include "erasure/operations/root_changes.hpp"

#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "storage/lmgr.h"
}

namespace erasure::operations {
namespace {

void lock_roots(LOCKMODE mode) {
  pg::call(LockRelationOid, pg::extension_relation("root_entries"), mode);
}

// A dropped table is known by its name, so that the one which replaces it can take over its jobs.
bool keeps_keys(const catalog::Root& root) {
  const Oid holder = root.subject_from.table;
  return pg::query(R"(
      SELECT FROM erasure.root_entries
      WHERE scope = $1 AND NOT (
        coalesce(root::oid = $2, root_name = $3) AND key_column = $4 AND
        coalesce(subject_table::oid = $5, coalesce(subject_table_name, '') = $6) AND
        coalesce(subject_column, '') = $7))",
                   {catalog::name_of(root.scope), root.table, pg::table_name(root.table), root.key.columns[0],
                    holder, pg::table_name(holder), OidIsValid(holder) ? root.subject_from.columns[0] : ""})
      .empty();
}

}  // namespace

void pin_roots() {
  lock_roots(RowShareLock);
}

void refuse_if_root_in_use(catalog::Scope scope, const catalog::Root* replacement) {
  // This mode shuts out other set-up calls alone, so repeating a registration delays no request.
  lock_roots(ShareRowExclusiveLock);
  if (replacement != nullptr && keeps_keys(*replacement)) return;
  lock_roots(ExclusiveLock);
  const std::string name = catalog::name_of(scope);
  const pg::Result found = pg::query(R"(
      SELECT operation_id, coalesce(root::text, root_name), key_column
      FROM erasure.jobs, erasure.root_entries WHERE scope = $1 AND starts_with(kind, scope || '.') LIMIT 1)",
                                     {name});
  if (found.empty()) return;
  const pg::Row& row = found.rows[0];
  pg::raise(ERRCODE_OBJECT_IN_USE, "the " + name + " registration has unfinished operations",
            "Operation " + row[0].text() + " finds its rows by column " + pg::quote(row[2].text()) + " of " +
                row[1].text() + ".",
            "Let them finish, or cancel them. If a migration has dropped a table or a column that the "
            "registration names, create it again with their keys, and repeat the registration as it was.");
}

}  // namespace erasure::operations
