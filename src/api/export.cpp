#include "erasure/insight/export.hpp"

#include "erasure/insight/preview.hpp"
#include "erasure/pg/function.hpp"

namespace insight = erasure::insight;
namespace pg = erasure::pg;

ERASURE_FUNCTION(erasure_export_subject) {
  const std::string subject = call.text(0, "subject");
  insight::refuse_misspelt_name(erasure::catalog::Scope::subject, subject);
  call.begin_rows();
  insight::export_subject(subject,
                          [&](Oid table, Datum row) { call.add_row({table, pg::Value(JSONBOID, row)}); });
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_exclude_from_export) {
  insight::set_exported(call.oid(0, "relation"), call.trimmed_or_empty(1), false);
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_include_in_export) {
  insight::set_exported(call.oid(0, "relation"), call.trimmed_or_empty(1), true);
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_set_export_owner) {
  const pg::Value given = pg::Value::copy(TEXTARRAYOID, call.datum(1, "keys"));
  std::vector<std::string> keys;
  for (const pg::Value& key : given.elements()) keys.push_back(key.text());
  insight::set_export_owner(call.oid(0, "relation"), keys);
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_reset_export) {
  insight::reset_export(call.oid(0, "relation"), call.trimmed_or_empty(1));
  return pg::Call::nothing();
}
