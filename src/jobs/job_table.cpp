#include "erasure/jobs/job_table.hpp"

#include <algorithm>

#include "erasure/jobs/wake.hpp"

extern "C" {
#include "utils/fmgroids.h"
}

namespace erasure::jobs {
namespace {

enum Column : uint8_t {
  kOperationId,
  kNumber,
  kAttempts,
  kMaxAttempts,
  kLeasedBy,
  kRunAt,
  kFirstDueAt,
  kQueue,
  kKind,
  kStatus,
  kKey,
  kState,
  kBlockedReason,
  kLastError,
  kErrorMessage,
  kColumns,
};

constexpr std::array<std::string_view, 3> kStatusNames = {"pending", "running", "failed"};

Job read(pg::Cells cells) {
  const auto* status = std::ranges::find(kStatusNames, cells.bytes(kStatus));
  return {
      .operation_id = to_operation_id(cells[kOperationId]),
      .number = DatumGetInt32(cells[kNumber]),
      .attempts = DatumGetInt32(cells[kAttempts]),
      .max_attempts = DatumGetInt32(cells[kMaxAttempts]),
      .leased_by = cells.is_null(kLeasedBy) ? std::nullopt : std::optional(DatumGetInt32(cells[kLeasedBy])),
      .run_at = DatumGetInt64(cells[kRunAt]),
      .first_due_at = DatumGetInt64(cells[kFirstDueAt]),
      .queue = std::string(cells.bytes(kQueue)),
      .kind = std::string(cells.bytes(kKind)),
      .status = static_cast<JobStatus>(status - kStatusNames.begin()),
      .key = std::string(cells.bytes(kKey)),
      .state = cells.optional_text(kState),
      .blocked_reason = cells.optional_text(kBlockedReason),
      .last_error = cells.optional_text(kLastError),
      .error_message = cells.optional_text(kErrorMessage),
  };
}

// Every write of a job passes here, so none that waits can be missed by a sleeping worker.
void write_progress(pg::Cells cells, const Job& job) {
  cells.set(kAttempts, Int32GetDatum(job.attempts));
  cells.set(kLeasedBy, Int32GetDatum(job.leased_by.value_or(0)));
  if (job.status != JobStatus::kRunning) cells.set_null(kLeasedBy);
  cells.set(kRunAt, Int64GetDatum(job.status == JobStatus::kFailed ? kNever : job.run_at));
  cells.set(kFirstDueAt, Int64GetDatum(job.first_due_at));
  cells.set_bytes(kStatus, kStatusNames.at(static_cast<size_t>(job.status)));
  cells.set_optional_text(kState, job.state);
  cells.set_optional_text(kBlockedReason, job.blocked_reason);
  cells.set_optional_text(kLastError, job.last_error);
  cells.set_optional_text(kErrorMessage, job.error_message);
  if (job.status == JobStatus::kPending) wake_at_commit(job.queue, job.run_at);
}

ScanKeyData run_at_bound(StrategyNumber strategy, RegProcedure function, Instant bound) {
  ScanKeyData key;
  pg::call(ScanKeyInit, &key, 2, strategy, function, Int64GetDatum(bound));
  return key;
}

}  // namespace

JobTable::JobTable(Access access)
    : store_("jobs", "jobs_pkey", kColumns, access),
      primary_key_{pg::equals(1, F_UUID_EQ, 0), pg::equals(2, F_INT4EQ, 0)} {}

void JobTable::insert(const Job& job) {
  store_.insert([&](pg::Cells cells) {
    cells.set(kOperationId, PointerGetDatum(job.operation_id.data()));
    cells.set(kNumber, Int32GetDatum(job.number));
    cells.set(kMaxAttempts, Int32GetDatum(job.max_attempts));
    cells.set_bytes(kQueue, job.queue);
    cells.set_bytes(kKind, job.kind);
    cells.set_bytes(kKey, job.key);
    write_progress(cells, job);
  });
}

void JobTable::scan_queue(std::string_view queue, Instant from, Instant until, const Visitor& visit) {
  std::array keys = {pg::equals(1, F_TEXTEQ, pg::Value(queue).datum()),
                     run_at_bound(BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE, from),
                     run_at_bound(BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE, until)};
  scan("jobs_due", keys, visit);
}

void JobTable::scan_operation(const OperationId& id, const Visitor& visit) {
  std::array keys = {pg::equals(1, F_UUID_EQ, PointerGetDatum(id.data()))};
  scan("jobs_pkey", keys, visit);
}

void JobTable::scan(const char* index, pg::RowStore::Keys keys, const Visitor& visit) {
  store_.scan(index, keys, [&](pg::Cells cells) {
    visited_ = cells;
    Job job = read(cells);
    return visit(job);
  });
}

bool JobTable::try_update(const Job& job) {
  write_progress(visited_.value(), job);
  return store_.try_update();
}

bool JobTable::change(const OperationId& id, int number, const std::function<Change(Job&)>& decide) {
  primary_key_[0].sk_argument = PointerGetDatum(id.data());
  primary_key_[1].sk_argument = Int32GetDatum(number);
  return store_.change(primary_key_, [&](pg::Cells cells) {
    Job job = read(cells);
    const Change change = decide(job);
    if (change == Change::kUpdate) write_progress(cells, job);
    return change;
  });
}

}  // namespace erasure::jobs
