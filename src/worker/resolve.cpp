#include "erasure/worker/resolve.hpp"

#include <algorithm>

#include "erasure/core/text.hpp"
#include "erasure/jobs/leases.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::worker {
namespace {

using jobs::Job;
using jobs::JobStatus;

// Receipts are kept for good. A shorter key, such as a number, is too likely to appear by chance.
void refuse_if_named(const Job& job, const std::string& reason) {
  constexpr size_t kTellingLength = 8;
  if (job.key.size() >= kTellingLength && core::contains(core::to_lower(reason), core::to_lower(job.key))) {
    pg::bad_argument("reason must not name the subject", "The reason is kept on the receipt.",
                     "Say what was done, or give a ticket's number.");
  }
}

}  // namespace

void resolve(const jobs::OperationId& id, const std::string& reason) {
  const jobs::Receipt receipt = jobs::require_receipt(id);
  // Workers skip locked jobs, and a step that is under way will find its lease gone.
  pg::query("SELECT FROM erasure.jobs WHERE operation_id = $1 FOR NO KEY UPDATE",
            {pg::Value::uuid(jobs::to_string(id))});

  std::vector<Job> stuck = jobs::jobs_of(id);
  const bool any_failed = std::ranges::count(stuck, JobStatus::kFailed, &Job::status) > 0;
  std::erase_if(stuck, [&](const Job& job) {
    return any_failed ? job.status != JobStatus::kFailed : !job.blocked_reason;
  });
  if (stuck.empty()) {
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              "operation " + jobs::to_string(id) + " has no failed or blocked step");
  }

  for (const Job& job : stuck) {
    if (receipt.scope == "subject") refuse_if_named(job, reason);
    if (job.kind == jobs::kDeleteAccountKind) {
      const jobs::ServiceOutcome by_hand{
          .service = job.service(), .outcome = jobs::ServiceOutcome::kResolvedByHand, .reason = reason};
      jobs::Leases().complete(job, &by_hand);
    } else {
      operations::resume(job)->resolve(reason);
      jobs::reconcile(id, job.number, true);  // retry leaves alone a blocked job that is being tried again
    }
  }
  jobs::retry(id);
}

}  // namespace erasure::worker
