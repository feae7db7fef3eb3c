// Jobs: the work that an operation has left after its own transaction.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "erasure/jobs/operation_id.hpp"

namespace erasure::jobs {

inline constexpr std::string_view kDeleteAccountKind = "identity.account.delete";

// Jobs in these two queues run in steps (jobs/step.hpp). Purges wait for replicas, and a setting can confine
// them to scheduled runs.
inline constexpr std::string_view kPurgeQueue = "purge";
inline constexpr std::string_view kProvisionQueue = "provision";

// Each identity provider has a queue of its own, so that a slow one delays no other.
inline constexpr std::string_view kServiceQueuePrefix = "service:";

struct NewJob {
  static NewJob delete_account(std::string_view service, std::string subject, int max_attempts) {
    return {.kind = std::string(kDeleteAccountKind),
            .queue = std::string(kServiceQueuePrefix).append(service),
            .key = std::move(subject),
            .max_attempts = max_attempts};
  }

  std::string kind;
  std::string queue;
  std::string key;  // the raw subject or workspace
  int max_attempts = 0;
  std::optional<std::string> state{};  // any text; it may hold a subject
  std::optional<Instant> not_before{};
};

enum class JobStatus : std::uint8_t { kPending, kRunning, kFailed };

// A row of the jobs table.
struct Job {
  // Of an account's deletion.
  std::string service() const { return queue.substr(kServiceQueuePrefix.size()); }

  OperationId operation_id{};
  int number = 0;  // within its operation
  int attempts = 0;
  int max_attempts = 0;
  std::optional<int> leased_by;
  Instant run_at = 0;
  Instant first_due_at = 0;
  std::string queue;
  std::string kind;
  JobStatus status = JobStatus::kPending;
  std::string key;
  std::optional<std::string> state;
  std::optional<std::string> blocked_reason;
  std::optional<std::string> last_error;
  std::optional<std::string> error_message;

  Instant was_due_at = 0;  // not stored: the run_at that a claim replaced
};

// Gives an operation's failed jobs their attempts back, and makes all that wait due now.
void retry(const OperationId& id);

// Follows up an UPDATE of a job: parks a failed one, schedules a revived one, and sets the receipt's status.
void reconcile(const OperationId& id, int number, bool revived);

std::vector<Job> jobs_of(const OperationId& id);

// The word that a job's last_error starts with, which is all of it that a log may hold.
std::string error_class(std::string_view error, const char* otherwise = "step_failed");

}  // namespace erasure::jobs
