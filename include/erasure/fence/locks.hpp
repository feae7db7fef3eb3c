// Writers hold a shared lock on a key and whoever fences it an exclusive one, until the transaction ends.
// A transaction with many keys locks their whole scope instead.
#pragma once

#include "erasure/fence/key.hpp"

namespace erasure::fence {

void lock_shared(const Key& key);

// Two transactions that each hold the shared lock and then call this do not deadlock: see locks.cpp.
// Raises RE001 or RE005 if another one fenced the key meanwhile, and this one has written.
void lock_exclusive(const Key& key);

void lock_whole_scope(Scope scope);

// Keys that this transaction holds a lock on and has found unfenced.
bool is_cleared(const Key& key);
void remember_cleared(const Key& key);
void forget_cleared();

}  // namespace erasure::fence
