// The hash keys: read from their files, and checked against the fingerprints that the database remembers.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "erasure/core/crypto.hpp"

namespace erasure::fence {

struct HashKey {
  int generation;
  std::string fingerprint;
  core::HmacSha256 hmac;
};

struct KeyRing {
  std::vector<HashKey> keys;  // newest first
  bool remembered = false;
};

// Reads files only after a change to the set-up or a reload of the settings. Raises RE006.
std::shared_ptr<const KeyRing> key_ring();

// Stores the first key's fingerprint, unless that is done. Call it before storing any hash.
void remember_key();

void rotate_hash_key(const std::string& secret);

}  // namespace erasure::fence
