// A Bloom filter in shared memory, so that looking for a fence that does not exist reads no index.
//
// Every new fence is noted before it can commit, and no bit is ever cleared. So once the older fences of a
// database have been loaded, the filter lacks none of its fences until the server stops. A standby, whose
// rows arrive unnoted, never loads them.
#pragma once

#include "erasure/core/crypto.hpp"

namespace erasure::fence::filter {

void request_shared_memory();

void note(const core::Digest& hash);

// False only if this database has no fence with the hash.
bool may_hold(const core::Digest& hash);

// For the worker, which loads the tables that are too large to keep a session waiting. Only load needs
// a transaction.
bool awaits_loading();
void load();

}  // namespace erasure::fence::filter
