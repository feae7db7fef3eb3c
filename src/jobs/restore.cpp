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

}  // namespace

void hold_jobs_if_restoring() {
  // Every dump turns this setting off, and hardly anything else does.
  if (check_function_bodies || creating_extension || IsBinaryUpgrade) return;
  const pg::Result work =
      pg::query("SELECT FROM erasure.jobs UNION ALL SELECT FROM erasure.retention_entries LIMIT 1");
  if (!work.empty()) lock(RowExclusiveLock, true, true);
}

bool restore_in_progress() {
  return lock(ShareLock, false, false) == LOCKACQUIRE_NOT_AVAIL;
}

}  // namespace erasure::jobs
