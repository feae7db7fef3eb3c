// The guard trigger.
#pragma once

#include "erasure/pg/boundary.hpp"

namespace erasure::fence {

// Raises RE001 or RE005 if the row that fired the trigger newly refers to something fenced, refills a
// tombstone, or is a root row that is taken from under its purge.
void guard_row(FunctionCallInfo call);

}  // namespace erasure::fence
