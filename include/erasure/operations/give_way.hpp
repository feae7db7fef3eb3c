#pragma once

#include <functional>

namespace erasure::operations {

// Runs work that holds a key's exclusive lock while it waits for rows. A writer that holds such a row may
// be waiting for the key, so after a short wait or a deadlock the work is undone and tried again.
// `work` may run several times.
void giving_way(const std::function<void()>& work);

}  // namespace erasure::operations
