// The tables that a link goes on covering once the schema no longer says so.
#pragma once

#include <string>
#include <vector>

#include "erasure/pg/boundary.hpp"

namespace erasure::catalog {

// Notes the tables that links by name cover now. A table can change hands with no event to say so
// (REASSIGN OWNED, a revoked membership), so this cannot wait until it does.
void record_reached_tables();

// A table leaves `ancestors`. It stays a parent of their links, and within their links by name.
void record_detached_table(Oid table, const std::vector<Oid>& ancestors);

// Gives one link's tables to another as well.
void hand_over_tables(const std::string& from_link, const std::string& to_link, bool with_parents);

void forget_parents(const std::string& link, const std::vector<Oid>& tables);
void forget_tables(const std::vector<Oid>& tables);

}  // namespace erasure::catalog
