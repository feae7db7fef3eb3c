#include "erasure/fence/fences.hpp"

#include <algorithm>
#include <cstring>

#include "erasure/fence/cached.hpp"
#include "erasure/fence/filter.hpp"
#include "erasure/fence/hash_lookup.hpp"
#include "erasure/fence/key_ring.hpp"
#include "erasure/fence/locks.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/sql.hpp"
#include "erasure/pg/table.hpp"

extern "C" {
#include "tcop/utility.h"
#include "utils/timestamp.h"
}

namespace erasure::fence {
namespace {

constexpr int kOperationColumn = 0;
constexpr int kPermanentColumn = 3;

constinit OwnRelation fences_table("fences");

}  // namespace

std::vector<Fence> find_fences(const Key& key) {
  std::vector<Fence> fences;
  const std::vector<core::Digest> hashes = hashes_of(key);
  if (std::ranges::none_of(hashes, filter::may_hold)) return fences;
  visit_rows(fences_table.oid(), hashes, [&](const core::Digest& hash, const TupleTableSlot& row) {
    Fence& fence = fences.emplace_back(Fence{.hash = hash});
    std::memcpy(fence.operation_id.data(), DatumGetPointer(row.tts_values[kOperationColumn]),
                fence.operation_id.size());
    if (!DatumGetBool(row.tts_values[kPermanentColumn])) fence.duration = Duration::reset;
  });
  return fences;
}

bool is_fenced_for_good(const Key& key) {
  return std::ranges::count(find_fences(key), Duration::permanent, &Fence::duration) > 0;
}

bool is_purging(const Fence& fence) {
  return !pg::query("SELECT FROM erasure.jobs WHERE operation_id = $1 AND queue = 'purge'",
                    {as_value(fence.operation_id)})
              .empty();
}

void raise_fence(const Key& key, const jobs::OperationId& operation, Duration duration) {
  pg::call(PreventCommandIfReadOnly, "INSERT");
  const std::vector<Fence> fences = find_fences(key);
  if (std::ranges::find(fences, operation, &Fence::operation_id) != fences.end()) return;

  remember_key();
  // Generations count from 1 without gaps, so the newest is also their number.
  const std::vector<core::Digest> hashes = hashes_of(key);
  filter::note(hashes.front());
  pg::insert(fences_table.oid(),
             {as_value(operation), pg::Value::timestamp(GetCurrentTimestamp()),
              static_cast<int32_t>(hashes.size()), duration == Duration::permanent,
              pg::Value::bytea(core::as_bytes(hashes.front())), name_of(key.scope), name_of(key.kind)});
  forget_cleared();
}

void drop_fence(const Key& key, const jobs::OperationId& operation) {
  for (const core::Digest& hash : hashes_of(key)) {
    pg::query("DELETE FROM erasure.fences WHERE key_hash = $1 AND operation_id = $2",
              {pg::Value::bytea(core::as_bytes(hash)), as_value(operation)});
  }
}

void refuse_fenced(Scope scope, Oid table) {
  const std::string which = std::string("The ") + name_of(scope) +
                            (OidIsValid(table) ? " that a row of " + pg::table_name(table) + " names" : "");
  if (scope == Scope::subject) {
    pg::refuse(pg::kProfileErased, which + " has been erased.",
               "The person can sign up again under a new subject.");
  }
  pg::refuse(pg::kWorkspaceUnavailable, which + " is being reset or deleted, or is deleted.",
             "erasure.workspace_state() says which.");
}

}  // namespace erasure::fence
