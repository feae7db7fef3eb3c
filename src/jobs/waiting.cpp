#include "erasure/jobs/waiting.hpp"

#include <algorithm>

#include "erasure/pg/boundary.hpp"

namespace erasure::jobs {
namespace {

using namespace std::chrono_literals;

// A block may be stale: this is time enough for a worker to notice that it was mended.
constexpr std::chrono::microseconds kPatienceWithBlock = 5s;

struct Trouble {
  std::string error_class;
  bool blocked = false;
};

std::optional<Trouble> trouble_of(const OperationId& id) {
  std::optional<Trouble> trouble;
  for (const Job& job : jobs_of(id)) {
    if (job.last_error && job.status != JobStatus::kRunning) return Trouble{error_class(*job.last_error)};
    if (job.blocked_reason) trouble = {error_class(*job.blocked_reason, "blocked"), true};
  }
  return trouble;
}

void warn(const Receipt& receipt, const std::string& cause, const std::string& hint = {}) {
  const char* state = receipt.status == ReceiptStatus::kFailed ? " failed: " : " is still pending: ";
  pg::report(WARNING, "erasure operation " + to_string(receipt.operation_id) + state + cause, {}, hint);
}

}  // namespace

std::optional<Receipt> wait_for(const OperationId& id, Instant deadline,
                                const std::function<void(Instant)>& sleep_until) {
  const Instant start = now();
  for (;;) {
    // The jobs first: a receipt that is read after them is no older than they are.
    const std::optional<Trouble> trouble = trouble_of(id);
    std::optional<Receipt> receipt = find_receipt(id);
    if (!receipt || receipt->status == ReceiptStatus::kCompleted ||
        receipt->status == ReceiptStatus::kCancelled) {
      return receipt;
    }
    if (receipt->uncommitted) {
      warn(*receipt, "not_committed", "No job runs before the commit. Commit, and then wait.");
      return receipt;
    }
    const Instant waited = now() - start;
    if (now() >= deadline || (trouble && (!trouble->blocked || waited > kPatienceWithBlock.count()))) {
      warn(*receipt, trouble ? trouble->error_class : "timeout");
      return receipt;
    }
    // Each look costs microseconds, and adds at most a twentieth to the wait.
    const auto pause =
        std::clamp<std::chrono::microseconds>(std::chrono::microseconds(waited / 20), 1ms, 100ms);
    sleep_until(std::min(deadline, from_now(pause)));
  }
}

}  // namespace erasure::jobs
