#pragma once

namespace erasure::catalog {

// The name of the fence's trigger on a guarded table.
inline constexpr const char* kGuardTrigger = "ErasureGuard";

}  // namespace erasure::catalog
