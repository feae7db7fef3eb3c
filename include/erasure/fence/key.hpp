// What the fence knows a subject or a workspace by, and its keyed hashes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "erasure/catalog/registry.hpp"
#include "erasure/core/crypto.hpp"

namespace erasure::fence {

using catalog::Scope;

inline constexpr size_t kMaxNameBytes = 1024;

enum class Kind : uint8_t {
  name,       // the subject or the workspace, as callers pass it
  value,      // something else of its root row that other rows refer to: an id, an e-mail address
  tombstone,  // its root row, where that stays
};

const char* name_of(Kind kind);

struct Key {
  Scope scope = Scope::subject;
  std::string text;  // one spelling for all the values that the column treats as equal
  Kind kind = Kind::name;

  auto operator<=>(const Key&) const = default;
};

// The key for a caller's text. Raises a class 22 error, without the text, if that is empty, too long or
// not of the key column's type, and RE006 if the scope has no usable registration.
Key canonical_key(Scope scope, const std::string& text);

// The same, but nothing if the scope is not registered.
std::optional<Key> key_if_registered(Scope scope, const std::string& text);

// The hash to store. Whatever hashes raises RE006 if a hash key is missing or wrong.
core::Digest hash_of(const Key& key);

// The hashes to look up, one for each hash key. The first is the one to store.
std::vector<core::Digest> hashes_of(const Key& key);

// The same for an idempotency key. Raises RE002 if it is not valid.
std::vector<core::Digest> idempotency_hashes(const std::optional<std::string>& idempotency_key);

// Raises RE002 if it is not valid. This needs no lock, while hashes are best made after one is granted.
void check_idempotency_key(const std::optional<std::string>& idempotency_key);

// A number for the lock manager that outlasts a rotation and tells pg_locks nothing.
uint64_t lock_id(const Key& key);

// Ends a registration: refuses a key column of a type that cannot be hashed, and checks and remembers
// the hash key.
void accept_registration(const catalog::Root& root);

}  // namespace erasure::fence
