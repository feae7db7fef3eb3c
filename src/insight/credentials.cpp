#include "erasure/insight/credentials.hpp"

#include <algorithm>

#include "erasure/core/naming.hpp"
#include "erasure/core/text.hpp"

extern "C" {
#include "utils/jsonb.h"
}

namespace erasure::insight {
namespace {

// Keys are also written as auth.token and user[password].
std::string words_of(std::string key) {
  std::erase(key, ']');
  std::ranges::replace_if(key, [](char letter) { return core::contains(".:/[$", {&letter, 1}); }, '_');
  return core::snake_case(key);
}

}  // namespace

bool names_credential(std::string_view noun, std::string_view words) {
  return core::looks_like_credential(words) || core::holds_tables_credential(noun, words);
}

Datum without_credentials(Datum row, std::string_view noun, const std::set<std::string>& columns) {
  JsonbIterator* reader = pg::guard([&] { return JsonbIteratorInit(&DatumGetJsonbP(row)->root); });
  JsonbParseState* writer = nullptr;
  JsonbValue* copy = nullptr;
  JsonbValue item;
  // With `whole`, an object or an array is read as one value.
  const auto read = [&](bool whole) { return pg::call(JsonbIteratorNext, &reader, &item, whole); };
  const auto write = [&](JsonbIteratorToken token, JsonbValue* value) {
    copy = pg::call(pushJsonbValue, &writer, token, token < WJB_BEGIN_ARRAY ? value : nullptr);
  };
  for (JsonbIteratorToken token = read(false); token != WJB_DONE; token = read(false)) {
    pg::check_interrupts();
    if (token != WJB_KEY) {
      write(token, &item);
      continue;
    }
    JsonbValue key = item;
    const std::string name(key.val.string.val, key.val.string.len);
    const bool is_column = writer->next == nullptr;
    if (is_column ? columns.contains(name) : !names_credential(noun, words_of(name))) {
      write(WJB_KEY, &key);
      continue;
    }
    read(true);
    // As with columns, a number or a flag is no secret.
    if (!is_column && (item.type == jbvString || item.type == jbvBinary)) continue;
    write(WJB_KEY, &key);
    write(WJB_VALUE, &item);
  }
  return PointerGetDatum(pg::call(JsonbValueToJsonb, copy));
}

}  // namespace erasure::insight
