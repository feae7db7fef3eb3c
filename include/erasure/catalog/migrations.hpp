// Keeps stored names true through migrations. What cannot be carried along is marked stale, so that a
// later column or table of the same name cannot quietly take its place.
#pragma once

#include <string>
#include <vector>

#include "erasure/pg/boundary.hpp"

namespace erasure::catalog {

// For a new schema too.
void before_table_renamed(Oid table);
void after_column_renamed(Oid table, const std::string& old_name, const std::string& new_name);
void after_column_dropped(Oid table, const std::string& name);
// A partition or an inheritance child leaves its parent, or joins one.
void after_table_detached(Oid table, Oid former_parent);
void after_table_attached(Oid table);
void after_tables_dropped(const std::vector<Oid>& tables);

// Does for one entry, by its label in erasure.covering_entries, what after_table_detached does for all.
void cover_detached(Oid table, Oid former_parent, const std::string& label);

}  // namespace erasure::catalog
