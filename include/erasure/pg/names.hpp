// Names and quoting, for statements and messages.
#pragma once

#include <string>
#include <vector>

#include "erasure/pg/boundary.hpp"

namespace erasure::pg {

std::string quote(const std::string& identifier);
std::string literal(const std::string& text);
std::string join(const std::vector<std::string>& parts, const std::string& separator = ", ");

// Quoted, with the schema. A table that does not exist gives an empty name.
std::string table_name(Oid table);
std::string type_name(Oid type);
std::string function_signature(Oid function);

// Not quoted.
std::string bare_table_name(Oid table);
std::string role_name(Oid role);

// The function with a signature from function_signature, or InvalidOid if there is none.
Oid find_function(const std::string& signature);

// One of the extension's own tables or indexes, or InvalidOid if the extension is not installed.
Oid extension_relation(const char* name);

}  // namespace erasure::pg
