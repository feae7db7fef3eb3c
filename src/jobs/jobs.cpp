#include "erasure/jobs/jobs.hpp"

#include <algorithm>

#include "erasure/core/text.hpp"
#include "erasure/jobs/receipt_table.hpp"
#include "erasure/jobs/wake.hpp"

namespace erasure::jobs {
namespace {

using Change = JobTable::Change;
constexpr auto kWrite = JobTable::Access::kWrite;

void revive(Job& job) {
  job.status = JobStatus::kPending;
  job.run_at = std::max(now(), job.first_due_at);
  job.blocked_reason = job.last_error = job.error_message = std::nullopt;
}

}  // namespace

std::vector<Job> jobs_of(const OperationId& id) {
  std::vector<Job> jobs;
  JobTable(JobTable::Access::kRead).scan_operation(id, [&](Job& job) {
    jobs.push_back(std::move(job));
    return true;
  });
  return jobs;
}

std::string error_class(std::string_view error, const char* otherwise) {
  const std::string_view word = error.substr(0, error.find(':'));
  return core::is_word(word, "_") ? std::string(word) : otherwise;
}

void retry(const OperationId& id) {
  JobTable table(kWrite);
  for (const Job& listed : jobs_of(id)) {
    table.change(id, listed.number, [](Job& job) {
      if (job.status == JobStatus::kRunning) return Change::kNone;
      job.attempts = 0;
      revive(job);
      return Change::kUpdate;
    });
  }
  ReceiptTable(kWrite).follow_jobs(id, table);
}

void reconcile(const OperationId& id, int number, bool revived) {
  JobTable table(kWrite);
  table.change(id, number, [&](Job& job) {
    if (revived) revive(job);
    // Not a lease that any process holds, so it ends at once.
    if (job.status == JobStatus::kRunning && job.run_at == kNever) job.run_at = now();
    // Hurrying the jobs that back off must not start a scheduled one.
    if (job.first_due_at > now()) job.run_at = std::max(job.run_at, job.first_due_at);
    wake_at_commit(job.queue, job.run_at);
    return Change::kUpdate;
  });
  ReceiptTable(kWrite).follow_jobs(id, table);
}

}  // namespace erasure::jobs
