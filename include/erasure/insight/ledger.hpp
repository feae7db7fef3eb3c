// Replays the ledger of fences on a database that was restored from before them.
#pragma once

#include <string>

#include "erasure/pg/value.hpp"

namespace erasure::insight {

inline constexpr int kMaxLedgerEntries = 1'000'000;

// `entries` is a jsonb[] of what export_ledger gave. Returns a summary, as JSON.
std::string replay_ledger(Datum entries);

}  // namespace erasure::insight
