// Every difference between supported servers. These call the server: use them inside pg::guard.
#pragma once

#include "erasure/pg/server.hpp"

extern "C" {
#include "access/genam.h"
#include "access/transam.h"
#include "catalog/pg_class_d.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_proc_d.h"
#include "executor/executor.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/tuplesort.h"
}

namespace erasure::pg::compat {

inline bool owns_table(Oid role, Oid table) {
#if PG_VERSION_NUM >= 160000
  return object_ownercheck(RelationRelationId, table, role);
#else
  return pg_class_ownercheck(table, role);
#endif
}

inline bool may_execute(Oid role, Oid function) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
  return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

inline bool is_enforced([[maybe_unused]] const FormData_pg_constraint& constraint) {
#if PG_VERSION_NUM >= 180000
  return constraint.conenforced;
#else
  return true;
#endif
}

inline void run_executor(QueryDesc* query) {
#if PG_VERSION_NUM >= 180000
  ExecutorRun(query, ForwardScanDirection, 0);
#else
  ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
  return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

inline void insert_index_entries(ResultRelInfo* target, TupleTableSlot* row, EState* state) {
#if PG_VERSION_NUM >= 160000
  ExecInsertIndexTuples(target, row, state, false, false, nullptr, NIL, false);
#else
  ExecInsertIndexTuples(target, row, state, false, false, nullptr, NIL);
#endif
}

inline bool holds_lock(const LOCKTAG* tag, LOCKMODE mode) {
#if PG_VERSION_NUM >= 170000
  return LockHeldByMe(tag, mode, false);
#else
  return LockHeldByMe(tag, mode);
#endif
}

// Counts those that wrote, in the whole cluster. It is read without its lock, so it is only a hint.
inline uint64 transactions_ended() {
#if PG_VERSION_NUM >= 170000
  return TransamVariables->xactCompletionCount;
#else
  return ShmemVariableCache->xactCompletionCount;
#endif
}

// The value is a copy, in the current memory context.
inline Datum next_sorted_datum(Tuplesortstate* sorter) {
  Datum value = 0;
  bool is_null = false;
#if PG_VERSION_NUM >= 160000
  tuplesort_getdatum(sorter, true, true, &value, &is_null, nullptr);
#else
  tuplesort_getdatum(sorter, true, &value, &is_null, nullptr);
#endif
  return value;
}

}  // namespace erasure::pg::compat
