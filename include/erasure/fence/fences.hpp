// The fences table. Reads see the latest commit at any isolation level, and need no privilege.
#pragma once

#include <vector>

#include "erasure/fence/key.hpp"
#include "erasure/jobs/operation_id.hpp"
#include "erasure/pg/value.hpp"

namespace erasure::fence {

enum class Duration : uint8_t { permanent, reset };

struct Fence {
  core::Digest hash{};
  jobs::OperationId operation_id{};
  Duration duration = Duration::permanent;
};

// The value points into `id`.
inline pg::Value as_value(const jobs::OperationId& id) {
  return {UUIDOID, PointerGetDatum(id.data())};
}

// One for each operation that has fenced the key. Takes no lock.
std::vector<Fence> find_fences(const Key& key);

inline bool is_fenced(const Key& key) {
  return !find_fences(key).empty();
}

// A reset's fence does not count.
bool is_fenced_for_good(const Key& key);

// Whether the fence's operation has rows left to delete in batches.
bool is_purging(const Fence& fence);

// Fences this key alone; operations/fencing.hpp fences all that goes with a root row. The caller holds
// the exclusive lock. Does nothing if the operation has fenced the key already.
void raise_fence(const Key& key, const jobs::OperationId& operation, Duration duration);

void drop_fence(const Key& key, const jobs::OperationId& operation);

// Raises RE001 or RE005. `table` is the one being written, if any.
[[noreturn]] void refuse_fenced(Scope scope, Oid table = InvalidOid);

}  // namespace erasure::fence
