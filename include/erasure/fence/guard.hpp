// Decides whether a write may refer to a subject or a workspace.
#pragma once

#include <set>

#include "erasure/fence/fences.hpp"

namespace erasure::fence {

struct Reference;

// Takes the shared lock, then looks for a fence.
bool accepts_writes(const Key& key);

// The same for a new row of `table`, which refers to the key in the given way.
bool accepts_row(const Key& key, Oid table, const Reference& reference);

// Takes the shared lock, then looks for a purge, other than this session's, that is at work on the key.
bool is_being_purged(const Key& key);

// Whether some fence of the key holds against this session, with no lock.
bool is_closed(const Key& key);

// Lets this session write past the fences that stand for a key now, and past those of the values that
// were fenced with it. For participants' functions, and for a sweep that runs behind its own fence.
class OwnWrites : pg::Pinned {
 public:
  explicit OwnWrites(const Key& key);
  ~OwnWrites();

 private:
  size_t outer_count_;
};

// The same for single keys, and for no others that their operations have fenced.
class OpenKeys : pg::Pinned {
 public:
  OpenKeys();
  ~OpenKeys();

  void add(const Key& key);

 private:
  std::set<Key> keys_;
};

}  // namespace erasure::fence
