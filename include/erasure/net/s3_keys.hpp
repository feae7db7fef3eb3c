// What applications keep in a column in place of an object's exact key.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace erasure::net {

// Whether the value is a URL, an ARN or a JSON document.
bool is_never_a_key(std::string_view value);

// The other keys that the value could stand for; none for most values.
std::set<std::string> keys_meant_by(const std::string& value, const std::string& bucket);

}  // namespace erasure::net
