// Erases a subject in the caller's transaction.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "erasure/fence/key.hpp"
#include "erasure/jobs/receipts.hpp"
#include "erasure/sweep/sweep.hpp"

namespace erasure::operations {

jobs::Receipt erase_subject(const std::string& subject, const std::optional<std::string>& idempotency_key,
                            bool in_batches = false);

struct Replay {
  std::vector<sweep::Tap> taps;
  // All that such a subject has outside the database is newer than the erasure, so it stays.
  std::function<bool(const fence::Key&)> is_lifted;
  bool keeps_accounts = false;  // at the provider
};

// Repeats an erasure that a restore has undone. The caller holds the lock on the whole scope.
jobs::Receipt erase_subject_again(const fence::Key& subject, const jobs::OperationId& operation,
                                  const Replay& replay);

}  // namespace erasure::operations
