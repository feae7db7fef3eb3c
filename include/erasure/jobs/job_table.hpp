// The jobs table's rows, as Job values.
#pragma once

#include <functional>
#include <string_view>

#include "erasure/jobs/jobs.hpp"
#include "erasure/pg/row_store.hpp"

namespace erasure::jobs {

class JobTable {
 public:
  using Access = pg::RowStore::Access;
  using Change = pg::RowStore::Change;
  // Returns false to end the scan.
  using Visitor = std::function<bool(Job&)>;

  explicit JobTable(Access access);

  void insert(const Job& job);

  // The jobs with run_at from `from` to `until`, earliest first.
  void scan_queue(std::string_view queue, Instant from, Instant until, const Visitor& visit);
  void scan_operation(const OperationId& id, const Visitor& visit);

  // During a scan: stores the visited job, unless another transaction is changing it.
  bool try_update(const Job& job);

  // As RowStore::change.
  bool change(const OperationId& id, int number, const std::function<Change(Job&)>& decide);

 private:
  void scan(const char* index, pg::RowStore::Keys keys, const Visitor& visit);

  pg::RowStore store_;
  std::optional<pg::Cells> visited_;
  std::array<ScanKeyData, 2> primary_key_;
};

}  // namespace erasure::jobs
