#pragma once

#include <unordered_set>

#include "erasure/catalog/plan.hpp"

namespace erasure::catalog {

// The tables of a plan that its conditions look into, beyond the row at hand. Those conditions are
// about the data as it was, so these tables must not change before a purge's last step. A function of
// the user's that is not immutable could read anything, and makes it every table.
std::unordered_set<Oid> tables_read_by_conditions(const Plan& plan);
std::unordered_set<Oid> tables_read_by_conditions(const Plan& plan, const Edge& edge);

}  // namespace erasure::catalog
