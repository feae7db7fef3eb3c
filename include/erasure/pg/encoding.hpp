// Services speak UTF-8, whatever the database's encoding.
#pragma once

#include <string>

#include "erasure/pg/boundary.hpp"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace erasure::pg {

inline std::string to_utf8(const std::string& text) {
  return call(pg_server_to_any, text.c_str(), static_cast<int>(text.size()), PG_UTF8);
}

inline std::string from_utf8(const std::string& text) {
  return call(pg_any_to_server, text.c_str(), static_cast<int>(text.size()), PG_UTF8);
}

}  // namespace erasure::pg
