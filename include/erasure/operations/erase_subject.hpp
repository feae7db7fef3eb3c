// Erases a subject in the caller's transaction.
#pragma once

#include <optional>
#include <string>

#include "erasure/fence/key.hpp"
#include "erasure/jobs/receipts.hpp"

namespace erasure::operations {

jobs::Receipt erase_subject(const std::string& subject, const std::optional<std::string>& idempotency_key,
                            bool in_batches = false);

enum class Reach : uint8_t { everything, all_but_account, rows };

// Repeats an erasure that a restore has undone. The caller holds the lock on the whole scope.
jobs::Receipt erase_subject_again(const fence::Key& subject, const jobs::OperationId& operation, Reach reach);

}  // namespace erasure::operations
