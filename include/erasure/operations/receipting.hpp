// What operations of both scopes do with receipts.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "erasure/fence/key.hpp"
#include "erasure/jobs/receipts.hpp"
#include "erasure/sweep/sweep.hpp"

namespace erasure::operations {

// The receipt of the same request under this idempotency key. Raises RE003 if the key belongs to another.
std::optional<jobs::Receipt> find_replay(const std::vector<core::Digest>& idempotency_hashes,
                                         const fence::Key& key, std::string_view kind);

// One for each table, action and legal basis.
std::vector<jobs::Count> counts_of(const sweep::Report& report);

}  // namespace erasure::operations
