// Some commands fail while any process is connected to their database. Ours make way.
#include <csignal>
#include <cstring>
#include <utility>

#include "erasure/jobs/switchboard.hpp"
#include "erasure/worker/process.hpp"

extern "C" {
#include "access/htup_details.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/syscache.h"
}

namespace erasure::worker {
namespace {

using namespace std::chrono_literals;

ProcessUtility_hook_type next_hook = nullptr;

// The database that a command needs to itself, and the lock that it will take on it.
struct Claim {
  const char* database = nullptr;
  LOCKMODE lock = AccessExclusiveLock;
};

DefElem* find_option(List* options, const char* name) {
  for (int i = 0; i < list_length(options); ++i) {
    auto* option = static_cast<DefElem*>(list_nth(options, i));
    if (std::strcmp(option->defname, name) == 0 && option->arg != nullptr) return option;
  }
  return nullptr;
}

Claim claim_of(Node* command) {
  if (IsA(command, DropdbStmt)) return {castNode(DropdbStmt, command)->dbname};
  if (IsA(command, RenameStmt) && castNode(RenameStmt, command)->renameType == OBJECT_DATABASE) {
    return {castNode(RenameStmt, command)->subname};
  }
  if (IsA(command, AlterDatabaseStmt)) {
    const auto* alter = castNode(AlterDatabaseStmt, command);
    if (find_option(alter->options, "tablespace") != nullptr) return {alter->dbname};
  }
  if (IsA(command, CreatedbStmt)) {
    DefElem* source = find_option(castNode(CreatedbStmt, command)->options, "template");
    if (source != nullptr) return {pg::call(defGetString, source), ShareLock};
  }
  return {};
}

// The command will refuse anyone else, who must not be able to stop a worker by trying it.
bool may_claim(Oid database, const Claim& claim) {
  return pg::guard([&] {
    HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(database));
    if (!HeapTupleIsValid(row)) return false;
    const auto* form = reinterpret_cast<const FormData_pg_database*>(GETSTRUCT(row));
    const bool may =
        has_privs_of_role(GetUserId(), form->datdba) || (form->datistemplate && claim.lock == ShareLock);
    ReleaseSysCache(row);
    return may;
  });
}

void evict_workers(const Claim& claim) {
  const Oid database = pg::call(get_database_oid, claim.database, true);
  if (!OidIsValid(database) || pg::call(RecoveryInProgress) || !may_claim(database, claim)) return;

  // A worker that starts from here on waits for this lock before it counts as connected.
  pg::call(LockSharedObject, DatabaseRelationId, database, 0, claim.lock);

  for (size_t i = 0; i < jobs::Switchboard::kMaxSeats; ++i) {
    int pid = 0;
    {
      const jobs::SwitchboardLock locked;
      jobs::Seat& seat = locked->seats[i];
      if (seat.ticket == 0 || seat.wake.post.database != database) continue;
      seat.evicted = true;
      pid = seat.pid;
    }
    const auto is_connected = [&] {
      const PGPROC* process = pg::call(BackendPidGetProc, pid);
      return process != nullptr && process->databaseId == database;
    };
    if (!is_connected()) continue;
    kill(pid, SIGTERM);
    const jobs::Instant patience = jobs::from_now(5s);
    while (is_connected() && jobs::now() < patience) sleep_until(jobs::from_now(2ms));
  }
}

void before_utility(PlannedStmt* statement, const char* text, bool read_only_tree,
                    ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment* environment,
                    DestReceiver* destination, QueryCompletion* completion) {
  pg::entry([&] {
    const Claim claim = claim_of(statement->utilityStmt);
    if (claim.database != nullptr) evict_workers(claim);
  });
  (next_hook != nullptr ? next_hook : standard_ProcessUtility)(
      statement, text, read_only_tree, context, parameters, environment, destination, completion);
}

}  // namespace

void install_database_hook() {
  next_hook = std::exchange(ProcessUtility_hook, before_utility);
}

}  // namespace erasure::worker
