// Tells credentials by their names, so that exports leave them out.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "erasure/pg/boundary.hpp"

namespace erasure::insight {

// For a column or a JSON key, in snake case, of the table with this noun.
bool names_credential(std::string_view noun, std::string_view words);

// A copy of a jsonb row, without the credentials at any depth inside these columns.
Datum without_credentials(Datum row, std::string_view noun, const std::set<std::string>& columns);

}  // namespace erasure::insight
