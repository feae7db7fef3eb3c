#include "erasure/fence/argument.hpp"
#include "erasure/insight/preview.hpp"
#include "erasure/operations/workspace.hpp"
#include "erasure/pg/function.hpp"

namespace {

namespace jobs = erasure::jobs;
namespace operations = erasure::operations;
namespace pg = erasure::pg;

std::string requested_workspace(const pg::Call& call) {
  std::string workspace = erasure::fence::name_argument(call, 0, "workspace");
  erasure::insight::refuse_misspelt_name(erasure::catalog::Scope::workspace, workspace);
  return workspace;
}

}  // namespace

ERASURE_FUNCTION(erasure_provision_workspace) {
  return jobs::to_jsonb(operations::provision_workspace(requested_workspace(call)));
}

ERASURE_FUNCTION(erasure_reset_workspace) {
  return jobs::to_jsonb(
      operations::reset_workspace(requested_workspace(call), call.value(1).optional_text()));
}

ERASURE_FUNCTION(erasure_delete_workspace) {
  return jobs::to_jsonb(operations::delete_workspace(requested_workspace(call), call.value(1).optional_text(),
                                                     DatumGetInt64(call.datum(2, "not_before"))));
}

ERASURE_FUNCTION(erasure_workspace_state) {
  return call.result(operations::workspace_state(erasure::fence::name_argument(call, 0, "workspace")));
}

ERASURE_FUNCTION(erasure_cancel) {
  return jobs::to_jsonb(operations::cancel(jobs::to_operation_id(call.datum(0, "operation_id"))));
}
