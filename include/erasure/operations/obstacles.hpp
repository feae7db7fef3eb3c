// What is looked for before a run removes anything. Each raises RE004.
#pragma once

#include "erasure/operations/participants.hpp"
#include "erasure/operations/run.hpp"

namespace erasure::operations {

void refuse_if_blocked(const Run& run);

// The part of that which concerns the other subjects and workspaces that a rule would delete.
void refuse_if_further_root_blocks(const Run& run);

// For a workspace whose root row a rule would delete in another's sweep, with no run of its own before it.
void refuse_if_purge_function_skipped(const ScopeParticipants& workspaces);

}  // namespace erasure::operations
