#include "erasure/pg/names.hpp"

#include <utility>

#include "erasure/core/text.hpp"
#include "erasure/pg/session.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
}

namespace erasure::pg {
namespace {

std::string take(char* text) {
  if (text == nullptr) return {};
  std::string copy = text;
  pfree(text);
  return copy;
}

// Names are stored and compared, so they must read the same in every session.
class PlainQuoting : Pinned {
 public:
  ~PlainQuoting() { quote_all_identifiers = outer_; }

 private:
  bool outer_ = std::exchange(quote_all_identifiers, false);
};

}  // namespace

std::string quote(const std::string& identifier) {
  const PlainQuoting quoting;
  return call(quote_identifier, identifier.c_str());
}

std::string literal(const std::string& text) {
  return take(call(quote_literal_cstr, text.c_str()));
}

std::string join(const std::vector<std::string>& parts, const std::string& separator) {
  return core::join(parts, separator);
}

std::string table_name(Oid table) {
  const std::string name = bare_table_name(table);
  if (name.empty()) return {};
  return quote(take(guard([&] { return get_namespace_name(get_rel_namespace(table)); }))) + "." + quote(name);
}

std::string type_name(Oid type) {
  // Without FORMAT_TYPE_TYPEMOD_GIVEN, bpchar would print as "character", which means character(1).
  return take(call(format_type_extended, type, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
}

std::string function_signature(Oid function) {
  const PlainQuoting quoting;
  return take(call(format_procedure_qualified, function));
}

std::string bare_table_name(Oid table) {
  return take(call(get_rel_name, table));
}

std::string role_name(Oid role) {
  return take(call(GetUserNameFromId, role, true));
}

Oid find_function(const std::string& signature) {
  const AsRole role(extension_role());
  return guard([&] {
    LOCAL_FCINFO(info, 1);
    InitFunctionCallInfoData(*info, nullptr, 1, InvalidOid, nullptr, nullptr);
    info->args[0] = {CStringGetTextDatum(signature.c_str()), false};
    const Datum found = to_regprocedure(info);
    return info->isnull ? InvalidOid : DatumGetObjectId(found);
  });
}

Oid extension_relation(const char* name) {
  return guard([&] {
    const Oid schema = get_namespace_oid("erasure", true);
    return OidIsValid(schema) ? get_relname_relid(name, schema) : InvalidOid;
  });
}

}  // namespace erasure::pg
