// Statements through SPI. Each reads with the latest snapshot, whatever the isolation level.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "erasure/pg/value.hpp"

namespace erasure::pg {

using Row = std::vector<Value>;
using Parameters = std::vector<Value>;

struct Result {
  std::vector<Row> rows;
  uint64_t processed = 0;

  auto begin() const { return rows.begin(); }
  auto end() const { return rows.end(); }
  bool empty() const { return rows.empty(); }
  // The first cell, or NULL if there are no rows.
  Value scalar() const { return rows.empty() ? Value::null() : rows[0][0]; }
};

// Runs one of the extension's own statements, as a superuser on kSafeSearchPath, and keeps its plan.
// The text must be a constant, and must not touch users' tables.
Result query(const std::string& sql, const Parameters& parameters = {});

// Runs a statement once, as `role` on `search_path`. Settings that it changes are undone.
// `flags` are those of AsRole.
Result query_as(Oid role, const std::string& search_path, const std::string& sql,
                const Parameters& parameters = {}, int flags = 0);

// Calls a user's function by its stored signature, as the role that registered it. Raises RE006 if
// the function or the role is gone.
Value call_function(const std::string& signature, Oid role, const std::string& search_path,
                    const Parameters& arguments);

// Checks that the current user may run `function` and that it takes `argument_types` and, unless
// `result_type` is InvalidOid, returns that. Returns the signature to store. `what` names the argument.
std::string checked_function(Oid function, const std::vector<Oid>& argument_types, Oid result_type,
                             const char* what);

}  // namespace erasure::pg
