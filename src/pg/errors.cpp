#include "erasure/pg/errors.hpp"

#include <utility>

namespace erasure::pg {
namespace {

const char* message_for(int code) {
  switch (code) {
    case kProfileErased:
      return "profile_erased";
    case kIdempotencyKeyInvalid:
      return "erasure_idempotency_key_invalid";
    case kIdempotencyConflict:
      return "erasure_idempotency_conflict";
    case kBlocked:
      return "erasure_blocked";
    case kWorkspaceUnavailable:
      return "workspace_unavailable";
    default:
      return "erasure_misconfigured";
  }
}

}  // namespace

void refuse(int code, std::string detail, std::string hint) {
  raise(code, message_for(code), std::move(detail), std::move(hint));
}

void bad_argument(std::string message, std::string detail, std::string hint) {
  raise(ERRCODE_INVALID_PARAMETER_VALUE, std::move(message), std::move(detail), std::move(hint));
}

bool is_transient(const Error& error) {
  switch (ERRCODE_TO_CATEGORY(error.code)) {
    case ERRCODE_CONNECTION_EXCEPTION:
    case ERRCODE_TRANSACTION_ROLLBACK:
    case ERRCODE_INSUFFICIENT_RESOURCES:
    case ERRCODE_OPERATOR_INTERVENTION:
    case ERRCODE_SYSTEM_ERROR:
      return true;
    default:
      return error.code == ERRCODE_LOCK_NOT_AVAILABLE || error.code == ERRCODE_OBJECT_IN_USE;
  }
}

}  // namespace erasure::pg
