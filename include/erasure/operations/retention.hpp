// Retention policies: rows that go once they meet a condition, whoever's they are.
#pragma once

#include <string>

#include "erasure/pg/boundary.hpp"

namespace erasure::operations {

void add_retention_policy(const std::string& name, Oid relation, const std::string& condition);

// Returns whether there was one.
bool drop_retention_policy(const std::string& name);

}  // namespace erasure::operations
