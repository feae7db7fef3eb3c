#include "erasure/insight/lint.hpp"

#include "erasure/core/text.hpp"
#include "erasure/pg/function.hpp"
#include "erasure/pg/sql.hpp"

namespace core = erasure::core;
namespace insight = erasure::insight;
namespace pg = erasure::pg;

ERASURE_FUNCTION(erasure_lint) {
  const std::vector<insight::Finding> findings = insight::lint(call.boolean(0, "sample"));
  call.begin_rows();
  for (const insight::Finding& finding : findings) {
    const pg::Value table = OidIsValid(finding.table) ? pg::Value(finding.table) : pg::Value::null(OIDOID);
    call.add_row(
        {name_of(finding.severity), finding.code, table, finding.message, finding.fix, finding.name()});
  }
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_accept_finding) {
  insight::accept_finding(std::string(core::trim(call.text(0, "finding"))), call.trimmed_or_empty(1));
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_unaccept_finding) {
  const pg::Result removed = pg::query("DELETE FROM erasure.accepted_findings WHERE finding = $1",
                                       {core::trim(call.text(0, "finding"))});
  return call.result(removed.processed > 0);
}
