// Facts about users' tables, from the system caches.
#pragma once

#include <string>
#include <vector>

#include "erasure/pg/boundary.hpp"

namespace erasure::catalog {

// The top of a partition's tree; any other table itself.
Oid whole_table(Oid table);
Oid owner_of(Oid table);
bool is_partitioned(Oid table);

// The whole table behind an argument. Raises unless it is an ordinary, partitioned or foreign table
// of a user's, and the current user owns it.
Oid owned_table(Oid table);

bool is_not_null(Oid table, const std::string& column);
std::vector<std::string> primary_key(Oid table);

// Whether a valid unique index without a predicate covers these columns or some of them.
bool is_unique(Oid table, const std::vector<std::string>& columns);

}  // namespace erasure::catalog
