// Calls the subject registration's callback, in the transaction of a caller who may have more rights.
#pragma once

#include <string>

#include "erasure/catalog/registry.hpp"

namespace erasure::operations {

void run_callback(const catalog::Root& root, const std::string& subject);

}  // namespace erasure::operations
