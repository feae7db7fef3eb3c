// postgres_fdw reads each server under one snapshot for the whole local transaction, so a row that a
// writer commits there after our first access stays hidden from every later one.
#pragma once

#include "erasure/catalog/plan.hpp"

namespace erasure::sweep {

// Records that a sweep of this transaction has used a foreign server. The snapshot outlives a savepoint.
void note_remote_snapshot();

// Raises 40001 if the plan reaches a foreign server that this transaction may have read already. Call
// it before taking the lock that shuts writers out.
void require_fresh_remote_snapshots(const catalog::PlanPtr& plan);

}  // namespace erasure::sweep
