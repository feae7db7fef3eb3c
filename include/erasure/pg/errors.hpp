// The contract's errors. The message is the code; detail and hint never hold a subject or a row's values.
#pragma once

#include <string>

#include "erasure/pg/boundary.hpp"

namespace erasure::pg {

inline constexpr int kProfileErased = MAKE_SQLSTATE('R', 'E', '0', '0', '1');
inline constexpr int kIdempotencyKeyInvalid = MAKE_SQLSTATE('R', 'E', '0', '0', '2');
inline constexpr int kIdempotencyConflict = MAKE_SQLSTATE('R', 'E', '0', '0', '3');
inline constexpr int kBlocked = MAKE_SQLSTATE('R', 'E', '0', '0', '4');
inline constexpr int kWorkspaceUnavailable = MAKE_SQLSTATE('R', 'E', '0', '0', '5');
inline constexpr int kMisconfigured = MAKE_SQLSTATE('R', 'E', '0', '0', '6');

// Raises one of the codes above with its fixed message.
[[noreturn]] void refuse(int code, std::string detail = {}, std::string hint = {});

// Raises invalid_parameter_value (22023).
[[noreturn]] void bad_argument(std::string message, std::string detail = {}, std::string hint = {});

// Whether the same work may well succeed later: a cancel, a deadlock, a timeout, a full disk, a lost link.
bool is_transient(const Error& error);

}  // namespace erasure::pg
