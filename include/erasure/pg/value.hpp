// SQL values on their way in and out of the server.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "erasure/pg/boundary.hpp"

namespace erasure::pg {

// A query parameter, a function's result or a cell of one. It owns its data, so it outlives transactions.
class Value {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Value(bool value) : Value(BOOLOID, BoolGetDatum(value)) {}
  Value(int32_t value) : Value(INT4OID, Int32GetDatum(value)) {}
  Value(int64_t value) : Value(INT8OID, Int64GetDatum(value)) {}
  Value(double value) : Value(FLOAT8OID, Float8GetDatum(value)) {}
  Value(Oid value) : Value(OIDOID, ObjectIdGetDatum(value)) {}
  Value(std::string value) : Value(parsed(TEXTOID, std::move(value))) {}
  Value(std::string_view value) : Value(std::string(value)) {}
  Value(const char* value) : Value(std::string(value)) {}
  template <typename T>
  Value(const std::optional<T>& value) : Value(value ? Value(*value) : null(Value(T{}).type())) {}
  template <typename T>
  Value(const std::vector<T>& values)
      : Value(array(Value(T{}).type(), std::vector<Value>(values.begin(), values.end()))) {}
  // NOLINTEND(google-explicit-constructor)

  // A datum that the caller keeps alive, or one that is passed by value.
  Value(Oid type, Datum datum) : type_(type), datum_(datum) {}

  static Value null(Oid type = TEXTOID);
  // A value of any type, from its text form.
  static Value parsed(Oid type, std::string text);
  static Value bytea(std::string_view bytes);
  static Value jsonb(std::string text) { return parsed(JSONBOID, std::move(text)); }
  static Value uuid(std::string text) { return parsed(UUIDOID, std::move(text)); }
  static Value timestamp(int64_t timestamptz) { return {TIMESTAMPTZOID, Int64GetDatum(timestamptz)}; }
  static Value text_or_null(std::string text) { return text.empty() ? null() : Value(std::move(text)); }
  static Value array(Oid element_type, std::vector<Value> elements);
  // An owned copy of a datum.
  static Value copy(Oid type, Datum datum, bool is_null = false);

  Oid type() const { return type_; }
  bool is_null() const { return kind_ == Kind::null; }

  // Readers for values that came from the server. NULL reads as false, zero or empty.
  bool boolean() const { return DatumGetBool(datum_); }
  int64_t integer() const;  // also a timestamp, in the server's microseconds
  double real() const { return DatumGetFloat8(datum_); }
  Oid oid() const { return DatumGetObjectId(datum_); }
  const std::string& text() const { return text_; }  // any type that is passed by reference; bytea as bytes
  std::optional<std::string> optional_text() const;
  const std::vector<Value>& elements() const { return elements_; }

  // Allocates in the current memory context.
  Datum datum() const;

 private:
  enum class Kind : uint8_t { null, datum, text, bytes, array };

  Kind kind_ = Kind::datum;
  Oid type_;
  Oid element_type_ = InvalidOid;
  Datum datum_;
  std::string text_;
  std::vector<Value> elements_;
};

// The text form of a datum, by its type's output function.
std::string to_text(Oid type, Datum datum);

// The bytes of a text or bytea datum; a toasted one is expanded in the current memory context.
std::string_view bytes_of(Datum datum);

}  // namespace erasure::pg
