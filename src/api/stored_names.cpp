#include "erasure/pg/function.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/varlena.h"
}

namespace erasure {
namespace {

// A dump writes what was dropped as a number or a dash. Read as a name, that matches nothing by accident.
List* name_argument(const pg::Call& call) {
  const char* text = DatumGetCString(call.datum(0, "name"));
  List* parts = NIL;
  return pg::guard([&] { return SplitIdentifierString(pstrdup(text), '.', &parts); }) ? parts : NIL;
}

}  // namespace

ERASURE_FUNCTION(erasure_stored_table_in) {
  const List* parts = name_argument(call);
  if (list_length(parts) != 1 && list_length(parts) != 2) return ObjectIdGetDatum(InvalidOid);
  char* schema = list_length(parts) == 2 ? static_cast<char*>(linitial(parts)) : nullptr;
  return ObjectIdGetDatum(pg::guard([&] {
    return RangeVarGetRelid(makeRangeVar(schema, static_cast<char*>(llast(parts)), -1), NoLock, true);
  }));
}

ERASURE_FUNCTION(erasure_stored_role_in) {
  const List* parts = name_argument(call);
  if (list_length(parts) != 1) return ObjectIdGetDatum(InvalidOid);
  return ObjectIdGetDatum(pg::call(get_role_oid, static_cast<const char*>(linitial(parts)), true));
}

}  // namespace erasure
