// The receipts table's rows. No method changes a receipt that is completed or cancelled.
#pragma once

#include <functional>

#include "erasure/jobs/job_table.hpp"
#include "erasure/jobs/receipts.hpp"

namespace erasure::jobs {

class ReceiptTable {
 public:
  using Access = pg::RowStore::Access;

  explicit ReceiptTable(Access access);

  Receipt insert(const NewOperation& operation);

  std::optional<Receipt> find(const OperationId& id);
  std::optional<Receipt> find(const core::Digest& idempotency_hash);

  void add_counts(const OperationId& id, std::span<const Count> counts);
  void add_outcome(const OperationId& id, const ServiceOutcome& outcome);

  bool open_jobs(const OperationId& id, int count);

  // Counts a deleted job off. The row's lock orders the jobs of one operation, so exactly one is the last.
  void close_job(const Job& job, const ServiceOutcome* outcome);

  // Failed while any of its jobs is, and otherwise pending.
  void follow_jobs(const OperationId& id, JobTable& jobs);

  bool mark_failed(const OperationId& id);
  bool mark_cancelled(const OperationId& id);

 private:
  std::optional<Receipt> find(const char* index, ScanKeyData key);
  bool edit_unfinished(const OperationId& id, const std::function<void(pg::Cells)>& edit);

  pg::RowStore store_;
  std::array<ScanKeyData, 1> primary_key_;
};

std::string_view name_of(ReceiptStatus status);

}  // namespace erasure::jobs
