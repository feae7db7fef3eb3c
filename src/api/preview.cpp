#include "erasure/insight/preview.hpp"

#include "erasure/insight/residue.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/function.hpp"

namespace catalog = erasure::catalog;
namespace insight = erasure::insight;
namespace pg = erasure::pg;

ERASURE_FUNCTION(erasure_plan) {
  const catalog::Scope scope = catalog::parse_scope(call.keyword(0, "scope"));
  if (!call.is_null(1)) insight::refuse_misspelt_name(scope, call.text(1, "key"));
  const auto lines = call.is_null(1) ? insight::outline(scope) : insight::preview(scope, call.text(1, "key"));
  call.begin_rows();
  int32_t step = 0;
  for (const insight::PlanLine& line : lines) {
    call.add_row({++step, line.table, line.via, line.action, line.rows, pg::Value::text_or_null(line.detail),
                  pg::Value::text_or_null(line.fix)});
  }
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_diagram) {
  const int depth = call.is_null(1) ? INT32_MAX : call.integer(1, "depth");
  if (depth < 1) pg::bad_argument("depth must be at least 1");
  return call.result(insight::diagram(catalog::parse_scope(call.keyword(0, "scope")), depth));
}

ERASURE_FUNCTION(erasure_residue) {
  const pg::Value given = pg::Value::copy(TEXTARRAYOID, call.datum(0, "needles"));
  std::vector<std::string> needles;
  for (const pg::Value& needle : given.elements()) {
    if (needle.is_null()) pg::raise(ERRCODE_NULL_VALUE_NOT_ALLOWED, "a needle must not be NULL");
    needles.push_back(needle.text());
  }
  const std::vector<insight::Residue> found = insight::find_residue(needles);
  call.begin_rows();
  for (const insight::Residue& residue : found)
    call.add_row({residue.relation, residue.column, residue.rows});
  return pg::Call::nothing();
}
