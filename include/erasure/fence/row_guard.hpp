// The guard trigger.
#pragma once

#include "erasure/pg/boundary.hpp"

namespace erasure::fence {

// Raises RE001 or RE005 if the row that fired the trigger newly refers to something fenced, or refills
// a tombstone.
void guard_row(FunctionCallInfo call);

}  // namespace erasure::fence
