// Calls the subject registration's callback, in the transaction of a caller who may have more rights.
// Raises RE004 if it changes what the erasure needs of the root row.
#pragma once

#include <optional>
#include <string>

#include "erasure/catalog/registry.hpp"

namespace erasure::operations {

void run_callback(const catalog::Root& root, const std::string& subject,
                  const std::optional<std::string>& root_key);

}  // namespace erasure::operations
