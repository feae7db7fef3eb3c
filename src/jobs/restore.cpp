#include "erasure/jobs/restore.hpp"

#include "erasure/pg/sql.hpp"

extern "C" {
#include "commands/extension.h"
#include "storage/lock.h"
#include "utils/guc.h"
}

namespace erasure::jobs {
namespace {

LockAcquireResult lock(LOCKMODE mode, bool for_session, bool wait) {
  // Users' advisory locks have 1 or 2 in the last field.
  constexpr uint16 kLockSpace = 0x4552;
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, 0, kLockSpace);
  return pg::call(LockAcquire, &tag, mode, for_session, !wait);
}

// Every dump turns this setting off. So do some migrations, whose session may then live on in a pool.
bool may_be_dump() {
  return !check_function_bodies && !creating_extension && !IsBinaryUpgrade;
}

void hold_jobs() {
  const pg::Result work =
      pg::query("SELECT FROM erasure.jobs UNION ALL SELECT FROM erasure.retention_entries LIMIT 1");
  if (work.empty() || lock(RowExclusiveLock, true, true) != LOCKACQUIRE_OK) return;
  pg::report(LOG, "erasure runs no jobs until this session, which is loading a dump, has ended");
}

}  // namespace

void hold_jobs_after_load() {
  // The extension's own statements change the role.
  if (may_be_dump() && !InLocalUserIdChange()) hold_jobs();
}

void hold_jobs_before_constraint() {
  // A root is registered with a unique index, and its mark outlasts a migration that swaps that for another.
  if (may_be_dump() &&
      !pg::query("SELECT FROM erasure.root_entries JOIN pg_class ON oid = root::oid WHERE NOT relhasindex")
           .empty()) {
    hold_jobs();
  }
}

bool restore_in_progress() {
  return lock(ShareLock, false, false) == LOCKACQUIRE_NOT_AVAIL;
}

}  // namespace erasure::jobs
