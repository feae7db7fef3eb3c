#pragma once

#include <string>

#include "erasure/pg/function.hpp"

namespace erasure::fence {

// The text of a subject or workspace argument, which is declared as text, uuid or bigint.
inline std::string name_argument(const pg::Call& call, int position, const char* name) {
  const Oid type = call.type(position);
  if (type == UUIDOID || type == INT8OID) return pg::to_text(type, call.datum(position, name));
  return call.text(position, name);
}

}  // namespace erasure::fence
