// Fences and holds are hashes of a name's spelling, which depends on its column's type. Hashes cannot be
// converted, so a type that spells names differently makes the registration unusable.
#pragma once

#include <string>

#include "erasure/catalog/registry.hpp"

namespace erasure::catalog {

// What the registry records of the type of root.name_key().
std::string name_type_of(const Root& root);

// Sets root.spelled_as from the recorded type. Returns why that is not the column's, or an empty string.
std::string settle_spelling(Root& root, const std::string& recorded);

// Raises if this registration would replace one whose fences or holds it could not find.
void check_spelling(const Root& root);

// Records a column's new type, where that loses no fence or hold.
void after_column_retyped();

}  // namespace erasure::catalog
