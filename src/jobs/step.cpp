#include "erasure/jobs/step.hpp"

namespace erasure::jobs {

StepResult StepResult::after(const net::Outcome& outcome) {
  std::string reason = outcome.error_class + (outcome.detail.empty() ? "" : ": " + outcome.detail);
  switch (outcome.status) {
    case net::Status::kDone:
    case net::Status::kAbsent:
    case net::Status::kMore:
      return {.next = Next::kMore, .delay = outcome.wait};
    case net::Status::kThrottled:
      return {.next = Next::kWait, .reason = std::move(reason), .delay = outcome.wait};
    case net::Status::kRetry:
      return {.next = Next::kRetry, .reason = std::move(reason), .delay = outcome.wait};
    case net::Status::kBlocked:
      return blocked(std::move(reason));
    case net::Status::kPermanent:
      break;
  }
  return failed(std::move(reason));
}

}  // namespace erasure::jobs
