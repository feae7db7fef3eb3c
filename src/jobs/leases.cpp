#include "erasure/jobs/leases.hpp"

#include <algorithm>
#include <utility>

#include "erasure/jobs/settings.hpp"

extern "C" {
#include "storage/proc.h"
#include "storage/procarray.h"
}

namespace erasure::jobs {
namespace {

using namespace std::chrono_literals;
using Change = JobTable::Change;
using Next = StepResult::Next;

// A fresh block is often mended at once; an old one should not cost a scan every second.
std::chrono::microseconds recheck_delay(const Job& job) {
  const std::chrono::microseconds age(now() - std::min(job.first_due_at, now()));
  return std::clamp<std::chrono::microseconds>(age / 10, 1s, 1min);
}

// Why the job stopped is kept while it runs again, so that the views do not flicker.
void forget_trouble(Job& job) {
  job.blocked_reason = job.last_error = job.error_message = std::nullopt;
}

void apply(Job& job, const StepResult& result) {
  job.status = JobStatus::kPending;
  job.run_at = from_now(result.delay);
  forget_trouble(job);
  if (result.next == Next::kBlocked) {
    job.blocked_reason = result.reason;
    job.run_at = from_now(recheck_delay(job));
  } else if (!result.reason.empty()) {
    job.last_error = result.reason;
  }

  if (result.next == Next::kMore) {
    job.attempts = 0;
  } else if (result.next == Next::kWait || result.next == Next::kBlocked) {
    job.attempts = std::max(job.attempts - 1, 0);
  } else if (result.next == Next::kRetry && job.attempts < job.max_attempts) {
    job.run_at = from_now(std::max(result.delay, settings::backoff().after(job.attempts)));
  } else {
    job.status = JobStatus::kFailed;
  }
}

void log_trouble(const Job& job, const std::string& error, bool failed) {
  pg::report(failed ? WARNING : LOG, "erasure operation " + to_string(job.operation_id) +
                                         (failed ? " failed: " : " will be retried: ") + error_class(error));
}

bool holder_is_gone(const Job& job) {
  const int pid = job.leased_by.value_or(MyProcPid);
  const PGPROC* holder = pid == MyProcPid ? nullptr : pg::call(BackendPidGetProc, pid);
  // In a copy, the pid is that of the original's worker.
  return holder == nullptr || holder->databaseId != MyDatabaseId;
}

}  // namespace

bool Leases::claim(Job& job, std::chrono::milliseconds duration) {
  if (job.status == JobStatus::kRunning) {
    job.last_error = "lease_expired: The process that ran the job ended or stalled.";
    if (job.attempts >= job.max_attempts) {
      job.status = JobStatus::kFailed;
      job.blocked_reason.reset();
      if (jobs_.try_update(job)) {
        receipts_.mark_failed(job.operation_id);
        log_trouble(job, *job.last_error, true);
      }
      return false;
    }
  }
  job.status = JobStatus::kRunning;
  ++job.attempts;
  job.leased_by = MyProcPid;
  job.was_due_at = std::exchange(job.run_at, from_now(duration));
  return jobs_.try_update(job);
}

bool Leases::renew(Job& job, const StepResult& result, std::chrono::milliseconds duration) {
  Job renewed = job;
  renewed.run_at = from_now(duration);
  if (result.state) renewed.state = result.state;
  if (result.next == Next::kMore) {
    renewed.attempts = 1;
    forget_trouble(renewed);
  }
  const bool held = change_leased(job, [&](Job& stored) {
    stored = renewed;
    return Change::kUpdate;
  });
  job = std::move(renewed);
  return held;
}

bool Leases::settle(Job& job, const StepResult& result, const std::optional<std::string>& error_message) {
  if (result.next == Next::kDone) return complete(job, nullptr);
  Job settled;
  const bool held = change_leased(job, [&](Job& stored) {
    apply(stored, result);
    if (result.state) stored.state = result.state;
    stored.error_message = error_message;
    settled = stored;
    return Change::kUpdate;
  });
  if (!held) return false;
  job = std::move(settled);
  const bool failed = job.status == JobStatus::kFailed;
  if (failed) receipts_.mark_failed(job.operation_id);
  if (failed || result.next == Next::kRetry) log_trouble(job, result.reason, failed);
  return true;
}

bool Leases::complete(const Job& job, const ServiceOutcome* outcome) {
  if (!change_leased(job, [](Job&) { return Change::kDelete; })) return false;
  receipts_.close_job(job, outcome);
  return true;
}

void Leases::recover(std::string_view queue, bool also_blocked) {
  const Instant start = now();
  jobs_.scan_queue(queue, start, kNever - 1, [&](Job& job) {
    if (job.status == JobStatus::kRunning ? holder_is_gone(job) : also_blocked && job.blocked_reason) {
      job.run_at = start;
      jobs_.try_update(job);
    }
    return true;
  });
}

bool Leases::change_leased(const Job& job, const std::function<Change(Job&)>& decide) {
  return jobs_.change(job.operation_id, job.number, [&](Job& stored) {
    const bool held =
        stored.status == job.status && stored.leased_by == job.leased_by && stored.run_at == job.run_at;
    return held ? decide(stored) : Change::kNone;
  });
}

}  // namespace erasure::jobs
