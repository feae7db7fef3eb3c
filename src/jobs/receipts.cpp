#include "erasure/jobs/receipts.hpp"

#include "erasure/jobs/receipt_table.hpp"
#include "erasure/pg/errors.hpp"

namespace erasure::jobs {
namespace {

constexpr auto kRead = pg::RowStore::Access::kRead;
constexpr auto kWrite = pg::RowStore::Access::kWrite;

void enqueue(const OperationId& id, int last_number, std::span<const NewJob> jobs) {
  JobTable table(kWrite);
  Job job;
  job.operation_id = id;
  job.number = last_number;
  for (const NewJob& added : jobs) {
    ++job.number;
    job.max_attempts = added.max_attempts;
    job.run_at = job.first_due_at = std::max(now(), added.not_before.value_or(kDawn));
    job.queue = added.queue;
    job.kind = added.kind;
    job.key = added.key;
    job.state = added.state;
    table.insert(job);
  }
}

}  // namespace

Receipt create_operation(const NewOperation& operation) {
  if (!operation.jobs.empty()) enqueue(operation.operation_id, 0, operation.jobs);
  try {
    return ReceiptTable(kWrite).insert(operation);
  } catch (const pg::Error& error) {
    if (error.code != ERRCODE_UNIQUE_VIOLATION || error.constraint != "receipts_idempotency_hash_key") throw;
    raise_idempotency_conflict();
  }
}

std::optional<Receipt> find_receipt(const OperationId& id) {
  return ReceiptTable(kRead).find(id);
}

std::optional<Receipt> find_by_idempotency_hash(const core::Digest& hash) {
  return ReceiptTable(kRead).find(hash);
}

Receipt require_receipt(const OperationId& id) {
  std::optional<Receipt> receipt = find_receipt(id);
  if (!receipt) pg::raise(ERRCODE_UNDEFINED_OBJECT, "operation " + to_string(id) + " does not exist");
  return *receipt;
}

void raise_idempotency_conflict() {
  pg::refuse(pg::kIdempotencyConflict, "The idempotency key belongs to another request.",
             "Use a new key for each request.");
}

std::uintptr_t to_jsonb(const Receipt& receipt) {
  std::string json = R"({"status":")";
  json.append(name_of(receipt.status)).append(R"(","operationId":")").append(to_string(receipt.operation_id));
  if (receipt.completed_at) json.append(R"(","completedAt":")").append(to_rfc3339(*receipt.completed_at));
  return pg::Value::jsonb(json + "\"}").datum();
}

void add_counts(const OperationId& id, std::span<const Count> counts) {
  if (!counts.empty()) ReceiptTable(kWrite).add_counts(id, counts);
}

void add_jobs(const OperationId& id, std::span<const NewJob> jobs) {
  if (jobs.empty()) return;
  // The receipt's lock keeps two callers from taking the same numbers.
  if (!ReceiptTable(kWrite).open_jobs(id, static_cast<int>(jobs.size()))) {
    pg::raise(ERRCODE_T_R_SERIALIZATION_FAILURE, "operation " + to_string(id) + " has ended");
  }
  const std::vector<Job> present = jobs_of(id);
  enqueue(id, present.empty() ? 0 : present.back().number, jobs);
}

void add_outcome(const OperationId& id, const ServiceOutcome& outcome) {
  ReceiptTable(kWrite).add_outcome(id, outcome);
}

bool cancel_operation(const OperationId& id) {
  // Jobs before receipts, as everywhere, so that this cannot deadlock with a completion.
  // A step that this waits for may add jobs.
  for (std::vector<Job> jobs; !(jobs = jobs_of(id)).empty();) {
    JobTable(kWrite).change(id, jobs.front().number, [](Job&) { return JobTable::Change::kDelete; });
  }
  return ReceiptTable(kWrite).mark_cancelled(id);
}

}  // namespace erasure::jobs
