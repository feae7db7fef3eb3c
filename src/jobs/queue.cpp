#include "erasure/jobs/queue.hpp"

#include <algorithm>
#include <utility>

namespace erasure::jobs {
namespace {

using namespace std::chrono_literals;

// A read looks this far past the due jobs. Further on lie the dead leases of all that was lately finished.
constexpr std::chrono::microseconds kLookAhead = 1s;

// Scans from the start take at most a fiftieth of the time.
constexpr std::chrono::microseconds kLeastRescanInterval = 3s;
constexpr int kRescanShare = 50;

constexpr size_t kMaxBlockedPerRead = 5000;

}  // namespace

std::vector<Job> Queue::claim(Leases& leases, size_t limit, std::chrono::milliseconds lease,
                              std::chrono::milliseconds least_wait) {
  std::vector<Job> claimed;
  if (least_wait > 0ms) rewind(kDawn);
  read(leases, least_wait > 0ms ? blocker_ : "", least_wait, [&](Job& job) {
    if (claimed.size() == limit) return false;
    if (leases.claim(job, lease)) claimed.push_back(std::move(job));
    return true;
  });
  return claimed;
}

void Queue::block(Leases& leases, const std::string& reason) {
  size_t changed = 0;
  read(leases, reason, 0ms, [&](Job& job) {
    if (job.blocked_reason == reason && job.status == JobStatus::kPending) return true;
    if (++changed > kMaxBlockedPerRead) return false;
    job.status = JobStatus::kPending;
    job.blocked_reason = reason;
    leases.table().try_update(job);
    return true;
  });
}

Instant Queue::first_due(JobTable& table, Instant from) const {
  Instant first = kNever;
  table.scan_queue(name_, from, kNever - 1, [&](const Job& job) {
    first = job.run_at;
    return false;
  });
  return first;
}

void Queue::read(Leases& leases, const std::string& blocker, std::chrono::microseconds least_wait,
                 const JobTable::Visitor& visit) {
  if (!recovered_ && !options_.only) {
    leases.recover(name_, options_.recheck_blocked);
    recovered_ = true;
  }
  const Instant start = now();
  const Instant until = start - least_wait.count();
  if (blocker != blocker_ || start >= rescan_at_) from_ = kDawn;
  blocker_ = blocker;

  backlog_ = false;
  next_read_ = start + kLookAhead.count();
  Instant stopped_at = until;
  const auto visit_due = [&](Job& job) {
    if (job.status == JobStatus::kFailed || job.queue != name_) return true;
    if (job.run_at > until) {
      if (job.run_at > start) next_read_ = std::min(next_read_, job.run_at);
      return options_.only.has_value();
    }
    const Instant run_at = job.run_at;
    backlog_ = !visit(job);
    if (backlog_) stopped_at = run_at;
    return !backlog_;
  };
  if (options_.only) {
    leases.table().scan_operation(*options_.only, visit_due);
  } else {
    leases.table().scan_queue(name_, from_, next_read_, visit_due);
  }

  if (std::exchange(from_, stopped_at) == kDawn) {
    rescan_at_ = now() + std::max(kLeastRescanInterval.count(), kRescanShare * (now() - start));
  }
}

}  // namespace erasure::jobs
