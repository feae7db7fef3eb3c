#include "erasure/jobs/receipt_table.hpp"

#include <algorithm>
#include <cstring>

#include "erasure/pg/sql.hpp"

extern "C" {
#include "lib/stringinfo.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
}

namespace erasure::jobs {
namespace {

enum Column : uint8_t {
  kOperationId,
  kCreatedAt,
  kCompletedAt,
  kRowsDeleted,
  kOpenJobs,
  kAttempts,
  kScope,
  kKind,
  kStatus,
  kKeyHash,
  kIdempotencyHash,
  kCounts,
  kOutcomes,
  kColumns,
};

constexpr std::array<std::string_view, 4> kStatusNames = {"pending", "completed", "failed", "cancelled"};

ReceiptStatus status_of(pg::Cells cells) {
  return static_cast<ReceiptStatus>(std::ranges::find(kStatusNames, cells.bytes(kStatus)) -
                                    kStatusNames.begin());
}

// Adds a member to an object that has one already, unless the value is empty. The server does the escaping,
// because the text is in its encoding.
void add_member(std::string& json, std::string_view name, const std::string& value) {
  if (value.empty()) return;
  StringInfoData escaped;
  pg::guard([&] {
    initStringInfo(&escaped);
    escape_json(&escaped, value.c_str());
  });
  json.append(",\"").append(name).append("\":").append(escaped.data, escaped.len);
  pfree(escaped.data);
}

std::string to_json(std::span<const Count> counts) {
  std::string json = "[";
  for (const Count& count : counts) {
    json.append(json.size() > 1 ? "," : "").append("{\"rows\":").append(std::to_string(count.rows));
    add_member(json, "relation", count.relation);
    add_member(json, "action", count.action);
    add_member(json, "legalBasis", count.legal_basis);
    json += '}';
  }
  return json + ']';
}

int64_t rows_deleted(std::span<const Count> counts) {
  int64_t rows = 0;
  for (const Count& count : counts) rows += count.action.starts_with("delete") ? count.rows : 0;
  return rows;
}

void append_outcome(pg::Cells cells, const ServiceOutcome& outcome) {
  std::string json(cells.bytes(kOutcomes));
  json.erase(json.rfind(']'));
  if (json.find('{') != std::string::npos) json += ',';
  json.append(R"({"outcome":")").append(outcome.outcome).append(R"(","at":")").append(to_rfc3339(now()));
  json += '"';
  add_member(json, "service", outcome.service);
  add_member(json, "resource", outcome.resource);
  add_member(json, "reason", outcome.reason);
  if (outcome.processed) json.append(",\"processed\":").append(std::to_string(*outcome.processed));
  cells.set_bytes(kOutcomes, json.append("}]"));
}

}  // namespace

std::string_view name_of(ReceiptStatus status) {
  return kStatusNames.at(static_cast<size_t>(status));
}

ReceiptTable::ReceiptTable(Access access)
    : store_("receipts", "receipts_pkey", kColumns, access), primary_key_{pg::equals(1, F_UUID_EQ, 0)} {}

Receipt ReceiptTable::insert(const NewOperation& operation) {
  const Instant created_at = now();
  const bool completed = operation.jobs.empty();
  Receipt receipt{.operation_id = operation.operation_id,
                  .scope = std::string(operation.scope),
                  .kind = std::string(operation.kind),
                  .status = completed ? ReceiptStatus::kCompleted : ReceiptStatus::kPending,
                  .key_hash = operation.key_hash,
                  .completed_at = completed ? std::optional(created_at) : std::nullopt,
                  .uncommitted = true};
  store_.insert([&](pg::Cells cells) {
    cells.set(kOperationId, PointerGetDatum(operation.operation_id.data()));
    cells.set(kCreatedAt, Int64GetDatum(created_at));
    if (completed) cells.set(kCompletedAt, Int64GetDatum(created_at));
    cells.set(kRowsDeleted, Int64GetDatum(rows_deleted(operation.counts)));
    cells.set(kOpenJobs, Int32GetDatum(static_cast<int>(operation.jobs.size())));
    cells.set(kAttempts, Int32GetDatum(0));
    cells.set_bytes(kScope, operation.scope);
    cells.set_bytes(kKind, operation.kind);
    cells.set_bytes(kStatus, name_of(receipt.status));
    cells.set_bytes(kKeyHash, core::as_bytes(operation.key_hash));
    if (operation.idempotency_hash) {
      cells.set_bytes(kIdempotencyHash, core::as_bytes(*operation.idempotency_hash));
    }
    cells.set_bytes(kCounts, to_json(operation.counts));
    cells.set_bytes(kOutcomes, "[]");
  });
  return receipt;
}

std::optional<Receipt> ReceiptTable::find(const OperationId& id) {
  primary_key_[0].sk_argument = PointerGetDatum(id.data());
  return find("receipts_pkey", primary_key_[0]);
}

std::optional<Receipt> ReceiptTable::find(const core::Digest& idempotency_hash) {
  const Datum hash = pg::Value::bytea(core::as_bytes(idempotency_hash)).datum();
  return find("receipts_idempotency_hash_key", pg::equals(1, F_BYTEAEQ, hash));
}

std::optional<Receipt> ReceiptTable::find(const char* index, ScanKeyData key) {
  std::optional<Receipt> found;
  store_.scan(index, {&key, 1}, [&](pg::Cells cells) {
    Receipt& receipt = found.emplace();
    receipt.operation_id = to_operation_id(cells[kOperationId]);
    receipt.scope = cells.bytes(kScope);
    receipt.kind = cells.bytes(kKind);
    receipt.status = status_of(cells);
    receipt.key_hash = core::to_digest(cells.bytes(kKeyHash));
    if (!cells.is_null(kCompletedAt)) receipt.completed_at = DatumGetInt64(cells[kCompletedAt]);
    receipt.uncommitted = store_.is_uncommitted();
    return false;
  });
  return found;
}

void ReceiptTable::add_counts(const OperationId& id, std::span<const Count> counts) {
  edit_unfinished(id, [&](pg::Cells cells) {
    const pg::Result merged = pg::query(
        R"(SELECT coalesce(json_agg(item ORDER BY first), '[]')::text
           FROM (SELECT min(position) AS first,
                        (c - 'rows') || jsonb_build_object('rows', sum((c->>'rows')::bigint)) AS item
                 FROM jsonb_array_elements($1::jsonb || $2::jsonb) WITH ORDINALITY AS e(c, position)
                 GROUP BY c - 'rows') AS summed)",
        {cells.bytes(kCounts), to_json(counts)});
    cells.set_bytes(kCounts, merged.scalar().text());
    cells.set(kRowsDeleted, Int64GetDatum(DatumGetInt64(cells[kRowsDeleted]) + rows_deleted(counts)));
  });
}

void ReceiptTable::add_outcome(const OperationId& id, const ServiceOutcome& outcome) {
  edit_unfinished(id, [&](pg::Cells cells) { append_outcome(cells, outcome); });
}

bool ReceiptTable::open_jobs(const OperationId& id, int count) {
  return edit_unfinished(id, [&](pg::Cells cells) {
    cells.set(kOpenJobs, Int32GetDatum(DatumGetInt32(cells[kOpenJobs]) + count));
  });
}

void ReceiptTable::close_job(const Job& job, const ServiceOutcome* outcome) {
  edit_unfinished(job.operation_id, [&](pg::Cells cells) {
    if (outcome != nullptr) append_outcome(cells, *outcome);
    cells.set(kAttempts, Int32GetDatum(std::max(DatumGetInt32(cells[kAttempts]), job.attempts)));
    const int open_jobs = DatumGetInt32(cells[kOpenJobs]) - 1;
    cells.set(kOpenJobs, Int32GetDatum(open_jobs));
    if (open_jobs != 0) return;
    cells.set_bytes(kStatus, name_of(ReceiptStatus::kCompleted));
    cells.set(kCompletedAt, Int64GetDatum(now()));
  });
}

void ReceiptTable::follow_jobs(const OperationId& id, JobTable& jobs) {
  // Whoever fails a job writes the receipt too, so a race with that makes this look again.
  edit_unfinished(id, [&](pg::Cells cells) {
    ReceiptStatus status = ReceiptStatus::kPending;
    jobs.scan_operation(id, [&](const Job& job) {
      if (job.status == JobStatus::kFailed) status = ReceiptStatus::kFailed;
      return true;
    });
    cells.set_bytes(kStatus, name_of(status));
  });
}

bool ReceiptTable::mark_failed(const OperationId& id) {
  return edit_unfinished(id,
                         [](pg::Cells cells) { cells.set_bytes(kStatus, name_of(ReceiptStatus::kFailed)); });
}

bool ReceiptTable::mark_cancelled(const OperationId& id) {
  return edit_unfinished(id, [](pg::Cells cells) {
    cells.set_bytes(kStatus, name_of(ReceiptStatus::kCancelled));
    cells.set(kOpenJobs, Int32GetDatum(0));
  });
}

bool ReceiptTable::edit_unfinished(const OperationId& id, const std::function<void(pg::Cells)>& edit) {
  primary_key_[0].sk_argument = PointerGetDatum(id.data());
  return store_.change(primary_key_, [&](pg::Cells cells) {
    const ReceiptStatus status = status_of(cells);
    if (status == ReceiptStatus::kCompleted || status == ReceiptStatus::kCancelled) {
      return pg::RowStore::Change::kNone;
    }
    edit(cells);
    return pg::RowStore::Change::kUpdate;
  });
}

}  // namespace erasure::jobs
