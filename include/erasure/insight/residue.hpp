// Searches the database for text, with no help from keys or links. It reads as the caller.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "erasure/pg/boundary.hpp"

namespace erasure::insight {

inline constexpr size_t kMaxNeedles = 1000;
inline constexpr size_t kMaxNeedleBytes = 1024;

struct Residue {
  Oid relation = InvalidOid;  // for planner statistics, the catalog that holds them
  std::string column;         // and then the qualified name of what they describe
  int64_t rows = 0;
};

// Warns of whatever it could not read.
std::vector<Residue> find_residue(const std::vector<std::string>& strings);

}  // namespace erasure::insight
