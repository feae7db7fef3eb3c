#include "erasure/fence/form.hpp"

#include "erasure/catalog/fragments.hpp"
#include "erasure/core/crypto.hpp"
#include "erasure/core/text.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/value.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_collation_d.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
}

namespace erasure::fence {
namespace {

bool is_citext(Oid type) {
  return pg::guard([&] {
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
    const bool found =
        strcmp(NameStr(reinterpret_cast<Form_pg_type>(GETSTRUCT(tuple))->typname), "citext") == 0;
    ReleaseSysCache(tuple);
    return found;
  });
}

std::string without_padding(std::string text) {
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

std::string without_zero_decimals(std::string_view text) {
  if (core::contains(text, ".")) text = text.substr(0, text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.remove_suffix(1);
  return std::string(text);
}

// A text column is matched with the ISO style in UTC, "2020-01-02 03:04:05+00", and print gives JSON's.
std::string in_json_style(std::string_view iso) {
  std::string text(iso);
  const size_t space = iso.find(' ');
  if (space == std::string::npos || iso.find(':', space) == std::string::npos) return text;
  text[space] = 'T';
  if (text.ends_with("+00") || text.ends_with("+00 BC")) text.insert(text.rfind('+') + 1, "00:");
  return text;
}

}  // namespace

Form::Form(Oid type) : type_(pg::call(getBaseType, type)), style_(style_of(type_)) {}

Form::Style Form::style_of(Oid type) {
  switch (type) {
    case TEXTOID:
    case VARCHAROID:
      return Style::text;
    case BPCHAROID:
      return Style::padded;
    case INT2OID:
    case INT4OID:
    case INT8OID:
      return Style::integer;
    case UUIDOID:
      return Style::uuid;
    case NUMERICOID:
      return Style::numeric;
    case BYTEAOID:
      return Style::bytes;
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return Style::time;
    case FLOAT4OID:
    case FLOAT8OID:
    case INTERVALOID:
    case JSONBOID:
    case MONEYOID:
      return Style::inexact;
    default:
      break;
  }
  if (is_citext(type)) return Style::citext;
  const bool is_container = pg::guard([&] {
    return type_is_array(type) || type_is_rowtype(type) || type_is_range(type) || type_is_multirange(type);
  });
  return is_container ? Style::inexact : Style::output;
}

std::string Form::print(Datum value) const {
  switch (style_) {
    case Style::text:
    case Style::citext:
      return std::string(pg::bytes_of(value));
    case Style::padded:
      return without_padding(std::string(pg::bytes_of(value)));
    case Style::integer:
      return std::to_string(pg::Value(type_, value).integer());
    case Style::uuid:
      return DatumGetCString(pg::guard([&] { return DirectFunctionCall1(uuid_out, value); }));
    case Style::numeric:
      return pg::guard([&] { return numeric_normalize(DatumGetNumeric(value)); });
    case Style::bytes:
      return "\\x" + core::to_hex(pg::bytes_of(value));
    case Style::time: {
      const int utc = 0;
      return pg::call(JsonEncodeDateTime, nullptr, value, type_, &utc);
    }
    case Style::inexact: {
      const catalog::FragmentSettings styles(pg::kSafeSearchPath);
      return pg::to_text(type_, value);
    }
    default:
      return pg::to_text(type_, value);
  }
}

std::string Form::fold(std::string text) const {
  switch (style_) {
    case Style::padded:
      return without_padding(std::move(text));
    case Style::citext:
      // As citext's own comparison does.
      return pg::call(str_tolower, text.data(), text.size(), DEFAULT_COLLATION_OID);
    case Style::uuid:
      return core::to_lower(text);
    case Style::numeric:
      return without_zero_decimals(text);
    case Style::time:
      return in_json_style(text);
    default:
      return text;
  }
}

Datum Form::parse(const std::string& text) const {
  return pg::guard([&] {
    Oid input = InvalidOid;
    Oid parameter = InvalidOid;
    getTypeInputInfo(type_, &input, &parameter);
    return OidInputFunctionCall(input, pstrdup(text.c_str()), parameter, -1);
  });
}

}  // namespace erasure::fence
