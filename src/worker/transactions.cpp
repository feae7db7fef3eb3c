#include "erasure/worker/transactions.hpp"

#include "erasure/jobs/restore.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/pg/session.hpp"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_extension_d.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/guc.h"
}

namespace erasure::worker {

void Transactions::run(const std::function<void()>& body) {
  transact([&] {
    lock_extension();
    if (jobs::restore_in_progress()) throw Unavailable::kRestoring;
    // A call must not follow an erasure, nor a completed receipt be shown, that a crash could still undo.
    if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF) set_synchronous_commit("local");
    const pg::LatestSnapshot snapshot;
    body();
  });
}

// DROP EXTENSION takes this lock before those on the tables, so the two cannot deadlock.
void Transactions::lock_extension() {
  const auto installed = [] { return pg::call(get_extension_oid, "erasure", true); };
  if (!OidIsValid(extension_)) extension_ = installed();
  if (!OidIsValid(extension_)) throw Unavailable::kNoExtension;
  pg::call(LockDatabaseObject, ExtensionRelationId, extension_, 0, AccessShareLock);
  if (installed() != extension_) throw Unavailable::kNoExtension;
}

void WorkerTransactions::transact(const std::function<void()>& body) {
  in_transaction(body);
}

ProcedureTransactions::ProcedureTransactions(FunctionCallInfo call, const char* procedure) {
  pg::call(PreventCommandIfReadOnly, procedure);
  if (call->context == nullptr || !IsA(call->context, CallContext) ||
      reinterpret_cast<CallContext*>(call->context)->atomic || IsSubTransaction()) {
    pg::raise(ERRCODE_INVALID_TRANSACTION_TERMINATION,
              std::string(procedure) + " cannot run inside a transaction block", "It commits as it goes.",
              "CALL it as a statement of its own, with autocommit on.");
  }
  pg::call(SPI_connect_ext, SPI_OPT_NONATOMIC);
}

void ProcedureTransactions::commit() {
  pg::call(SPI_commit);
}

void ProcedureTransactions::finish() {
  pg::call(SPI_finish);
}

// A procedure is always in a transaction; the one that a commit leaves behind has no snapshot yet. Only a
// subtransaction can be rolled back after an error without ending the CALL.
void ProcedureTransactions::transact(const std::function<void()>& body) {
  XactIsoLevel = XACT_READ_COMMITTED;
  try {
    const pg::InMemory memory(TopTransactionContext);
    pg::subtransaction(body);
  } catch (...) {
    pg::call(SPI_rollback);
    throw;
  }
  commit();
}

void keep_runners_out() {
  const Oid extension = pg::call(get_extension_oid, "erasure", false);
  pg::call(LockDatabaseObject, ExtensionRelationId, extension, 0, AccessExclusiveLock);
}

void set_synchronous_commit(const char* level) {
  pg::call(set_config_option, "synchronous_commit", level, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true,
           0, false);
}

void in_transaction(const std::function<void()>& body) {
  const pg::InMemory restore_context(CurrentMemoryContext);
  try {
    pg::guard([] {
      SetCurrentStatementStartTimestamp();
      StartTransactionCommand();
    });
    body();
    pg::call(CommitTransactionCommand);
  } catch (...) {
    pg::call(AbortCurrentTransaction);
    throw;
  }
}

}  // namespace erasure::worker
