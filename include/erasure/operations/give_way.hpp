#pragma once

#include <functional>

namespace erasure::operations {

// Runs work that holds one lock, such as a key's, while it waits for others, such as rows'. Their holder may
// be waiting for the first, so after a short wait or a deadlock the work is undone and tried again.
// `work` may run several times.
void giving_way(const std::function<void()>& work);

}  // namespace erasure::operations
