// The changes of state that a job goes through once a process takes it.
#pragma once

#include <chrono>

#include "erasure/jobs/receipt_table.hpp"
#include "erasure/jobs/step.hpp"

namespace erasure::jobs {

// Keeps the jobs and receipts tables open for a batch. A claimed Job is its own lease: the methods that take
// one return false, and change nothing, if the row is no longer as this process left it.
class Leases {
 public:
  JobTable& table() { return jobs_; }

  // During a scan of table(): leases a due job and counts the attempt, so that a crash counts too. Fails the
  // job instead if its last attempt has outlived its lease.
  bool claim(Job& job, std::chrono::milliseconds duration);

  // Keeps the job after a step that answered kMore or kCall.
  bool renew(Job& job, const StepResult& result, std::chrono::milliseconds duration);

  // Ends the lease, and leaves in `job` what was stored. `error_message` is for the job's row alone.
  bool settle(Job& job, const StepResult& result, const std::optional<std::string>& error_message = {});

  // Deletes the job and counts it off on its receipt.
  bool complete(const Job& job, const ServiceOutcome* outcome);

  // Makes due now the queue's jobs whose holder is gone and, if asked, those that are blocked.
  void recover(std::string_view queue, bool also_blocked);

 private:
  bool change_leased(const Job& job, const std::function<JobTable::Change(Job&)>& decide);

  JobTable jobs_{JobTable::Access::kWrite};
  ReceiptTable receipts_{ReceiptTable::Access::kWrite};
};

}  // namespace erasure::jobs
