#include "erasure/fence/fences.hpp"

#include <algorithm>
#include <cstring>

#include "erasure/fence/cached.hpp"
#include "erasure/fence/key_ring.hpp"
#include "erasure/fence/locks.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/sql.hpp"
#include "erasure/pg/table.hpp"

extern "C" {
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace erasure::fence {
namespace {

constexpr AttrNumber kOperationColumn = 1;
constexpr AttrNumber kPermanentColumn = 4;
constexpr AttrNumber kHashColumn = 5;

constinit OwnRelation fences_table("fences");
constinit OwnRelation fences_index("fences_pkey");

Fence read_fence(const core::Digest& hash, const pg::Tuple& row) {
  Fence fence{.hash = hash,
              .duration = row[kPermanentColumn].boolean() ? Duration::permanent : Duration::reset};
  bool is_null = false;
  const Datum operation = heap_getattr(row.tuple, kOperationColumn, row.descriptor, &is_null);
  std::memcpy(fence.operation_id.data(), DatumGetPointer(operation), fence.operation_id.size());
  return fence;
}

}  // namespace

// SnapshotSelf sees what is committed at this instant. It costs nothing to take, and gives a
// serializable transaction no predicate lock, which the key's lock makes needless.
std::vector<Fence> find_fences(const Key& key) {
  std::vector<Fence> fences;
  for (const core::Digest& hash : hashes_of(key)) {
    const Datum wanted = pg::Value::bytea(core::as_bytes(hash)).datum();
    pg::scan(fences_table.oid(), fences_index.oid(), {pg::equals(kHashColumn, F_BYTEAEQ, wanted)},
             SnapshotSelf, [&](const pg::Tuple& row) {
               fences.push_back(read_fence(hash, row));
               return true;
             });
  }
  return fences;
}

void raise_fence(const Key& key, const jobs::OperationId& operation, Duration duration) {
  pg::call(PreventCommandIfReadOnly, "INSERT");
  const std::vector<Fence> fences = find_fences(key);
  if (std::ranges::find(fences, operation, &Fence::operation_id) != fences.end()) return;

  remember_key();
  // Generations count from 1 without gaps, so the newest is also their number.
  const std::vector<core::Digest> hashes = hashes_of(key);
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
  const std::string opening =
      OidIsValid(table) ? "A row of " + pg::table_name(table) + " names a " : "This is a ";
  if (scope == Scope::subject) {
    pg::refuse(pg::kProfileErased, opening + "subject that has been erased.",
               "The person can sign up again under a new subject.");
  }
  pg::refuse(pg::kWorkspaceUnavailable, opening + "workspace that is being reset or deleted, or is deleted.",
             "erasure.workspace_state() says which.");
}

}  // namespace erasure::fence
