// SQL entry points.
//
//   ERASURE_FUNCTION(erasure_is_fenced) { return call.result(is_fenced(call.text(0, "subject"))); }
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

#include "erasure/pg/boundary.hpp"
#include "erasure/pg/value.hpp"

struct Node;

namespace erasure::pg {

class Call {
 public:
  explicit Call(FunctionCallInfo info) : info(info) {}

  bool is_null(int position) const { return info->args[position].isnull; }
  Oid type(int position) const;

  // Required arguments: NULL raises null_value_not_allowed, naming the argument.
  Datum datum(int position, const char* name) const;
  std::string text(int position, const char* name) const;
  Oid oid(int position, const char* name) const { return DatumGetObjectId(datum(position, name)); }
  bool boolean(int position, const char* name) const { return DatumGetBool(datum(position, name)); }
  int32_t integer(int position, const char* name) const { return DatumGetInt32(datum(position, name)); }
  int64_t interval_micros(int position, const char* name) const;
  // A keyword such as a scope or an action: trimmed and in lower case.
  std::string keyword(int position, const char* name) const;

  // Optional arguments.
  Value value(int position) const;
  std::string trimmed_or_empty(int position) const;
  Oid oid_or_invalid(int position) const { return is_null(position) ? InvalidOid : oid(position, ""); }

  // For an event trigger: the statement that fired it. Raises for any other call.
  Node* statement() const;

  Datum result(const Value& value) const;
  static Datum nothing() { return 0; }

  // Set-returning functions call begin_rows once, add_row for each row, and return nothing().
  void begin_rows() const;
  void add_row(std::initializer_list<Value> cells) const;

  FunctionCallInfo info;
};

}  // namespace erasure::pg

#define ERASURE_FUNCTION(symbol)                                                         \
  static Datum symbol##_body(const erasure::pg::Call& call);                             \
  extern "C" {                                                                           \
  _Pragma("GCC visibility push(default)") PG_FUNCTION_INFO_V1(symbol);                   \
  Datum symbol(PG_FUNCTION_ARGS) {                                                       \
    return erasure::pg::entry([&] { return symbol##_body(erasure::pg::Call(fcinfo)); }); \
  }                                                                                      \
  _Pragma("GCC visibility pop")                                                          \
  }                                                                                      \
  static Datum symbol##_body([[maybe_unused]] const erasure::pg::Call& call)
