#pragma once

#include <string>

#include "erasure/fence/key.hpp"

namespace erasure::operations {

// Lets a subject back in once its erasure has completed, and records who did so and why.
void lift_fence(const fence::Key& subject, const std::string& reason);

// Removes the fences on a subject and on its tombstone, with no check and no record.
void drop_all_fences(const fence::Key& subject);

}  // namespace erasure::operations
