#include "erasure/pg/value.hpp"

extern "C" {
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace erasure::pg {
namespace {

struct Layout {
  int16 length;
  bool by_value;
  char alignment;
};

Layout layout_of(Oid type) {
  Layout layout{};
  call(get_typlenbyvalalign, type, &layout.length, &layout.by_value, &layout.alignment);
  return layout;
}

std::vector<Value> copy_elements(Oid element_type, Datum array) {
  const Layout layout = layout_of(element_type);
  Datum* datums = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  guard([&] {
    deconstruct_array(DatumGetArrayTypeP(array), element_type, layout.length, layout.by_value,
                      layout.alignment, &datums, &nulls, &count);
  });
  std::vector<Value> elements;
  elements.reserve(count);
  for (int i = 0; i < count; ++i) elements.push_back(Value::copy(element_type, datums[i], nulls[i]));
  return elements;
}

Datum make_array(Oid element_type, const std::vector<Value>& elements) {
  const Layout layout = layout_of(element_type);
  int count = static_cast<int>(elements.size());
  std::vector<Datum> datums;
  std::vector<char> nulls;
  for (const Value& element : elements) {
    datums.push_back(element.datum());
    nulls.push_back(static_cast<char>(element.is_null()));
  }
  int lower_bound = 1;
  return PointerGetDatum(call(construct_md_array, datums.data(), reinterpret_cast<bool*>(nulls.data()), 1,
                              &count, &lower_bound, element_type, layout.length, layout.by_value,
                              layout.alignment));
}

}  // namespace

Value Value::null(Oid type) {
  Value value(type, 0);
  value.kind_ = Kind::null;
  return value;
}

Value Value::parsed(Oid type, std::string text) {
  Value value(type, 0);
  value.kind_ = type == TEXTOID ? Kind::bytes : Kind::text;
  value.text_ = std::move(text);
  return value;
}

Value Value::bytea(std::string_view bytes) {
  Value value = parsed(BYTEAOID, std::string(bytes));
  value.kind_ = Kind::bytes;
  return value;
}

Value Value::array(Oid element_type, std::vector<Value> elements) {
  Value value(call(get_array_type, element_type), 0);
  value.kind_ = Kind::array;
  value.element_type_ = element_type;
  value.elements_ = std::move(elements);
  return value;
}

Value Value::copy(Oid type, Datum datum, bool is_null) {
  if (is_null) return null(type);
  if (type == TEXTOID) return bytes_of(datum);
  if (type == BYTEAOID) return bytea(bytes_of(datum));
  if (call(get_typbyval, type)) return {type, datum};
  const Oid element_type = call(get_element_type, type);
  if (OidIsValid(element_type)) return array(element_type, copy_elements(element_type, datum));
  return parsed(type, to_text(type, datum));
}

int64_t Value::integer() const {
  if (type_ == INT2OID) return DatumGetInt16(datum_);
  return type_ == INT4OID ? DatumGetInt32(datum_) : DatumGetInt64(datum_);
}

std::optional<std::string> Value::optional_text() const {
  return is_null() ? std::nullopt : std::optional(text_);
}

Datum Value::datum() const {
  if (kind_ == Kind::array) return make_array(element_type_, elements_);
  if (kind_ != Kind::text && kind_ != Kind::bytes) return datum_;
  return guard([&] {
    if (kind_ == Kind::bytes) {
      return PointerGetDatum(cstring_to_text_with_len(text_.data(), static_cast<int>(text_.size())));
    }
    Oid input = InvalidOid;
    Oid parameter = InvalidOid;
    getTypeInputInfo(type_, &input, &parameter);
    return OidInputFunctionCall(input, const_cast<char*>(text_.c_str()), parameter, -1);
  });
}

std::string to_text(Oid type, Datum datum) {
  if (type == TEXTOID) return std::string(bytes_of(datum));
  char* printed = guard([&] {
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &output, &is_varlena);
    return OidOutputFunctionCall(output, datum);
  });
  std::string text = printed;
  pfree(printed);
  return text;
}

std::string_view bytes_of(Datum datum) {
  auto* value = reinterpret_cast<varlena*>(DatumGetPointer(datum));
  if (VARATT_IS_COMPRESSED(value) || VARATT_IS_EXTERNAL(value)) value = call(pg_detoast_datum_packed, value);
  return {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

}  // namespace erasure::pg
