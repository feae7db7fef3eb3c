#include "erasure/operations/receipting.hpp"

#include <algorithm>

#include "erasure/pg/names.hpp"

namespace erasure::operations {

std::optional<jobs::Receipt> find_replay(const std::vector<core::Digest>& idempotency_hashes,
                                         const fence::Key& key, std::string_view kind) {
  for (const core::Digest& hash : idempotency_hashes) {
    std::optional<jobs::Receipt> receipt = jobs::find_by_idempotency_hash(hash);
    if (!receipt) continue;
    if (receipt->kind != kind || std::ranges::count(fence::hashes_of(key), receipt->key_hash) == 0) {
      jobs::raise_idempotency_conflict();
    }
    return receipt;
  }
  return std::nullopt;
}

std::vector<jobs::Count> counts_of(const sweep::Report& report) {
  std::vector<jobs::Count> counts;
  for (const sweep::Count& count : report.counts) {
    if (count.rows == 0) continue;
    jobs::Count next{pg::table_name(count.table), catalog::name_of(count.action), count.rows,
                     count.legal_basis};
    const auto same = std::ranges::find_if(counts, [&](const jobs::Count& other) {
      return other.relation == next.relation && other.action == next.action &&
             other.legal_basis == next.legal_basis;
    });
    if (same == counts.end()) {
      counts.push_back(std::move(next));
    } else {
      same->rows += next.rows;
    }
  }
  return counts;
}

}  // namespace erasure::operations
