#include "erasure/fence/argument.hpp"
#include "erasure/operations/workspace.hpp"
#include "erasure/pg/function.hpp"

namespace {

namespace jobs = erasure::jobs;
namespace operations = erasure::operations;
namespace pg = erasure::pg;

std::string workspace_of(const pg::Call& call) {
  return erasure::fence::name_argument(call, 0, "workspace");
}

}  // namespace

ERASURE_FUNCTION(erasure_provision_workspace) {
  return jobs::to_jsonb(operations::provision_workspace(workspace_of(call)));
}

ERASURE_FUNCTION(erasure_reset_workspace) {
  return jobs::to_jsonb(operations::reset_workspace(workspace_of(call), call.value(1).optional_text()));
}

ERASURE_FUNCTION(erasure_delete_workspace) {
  return jobs::to_jsonb(operations::delete_workspace(workspace_of(call), call.value(1).optional_text(),
                                                     DatumGetInt64(call.datum(2, "not_before"))));
}

ERASURE_FUNCTION(erasure_workspace_state) {
  return call.result(operations::workspace_state(workspace_of(call)));
}

ERASURE_FUNCTION(erasure_cancel) {
  return jobs::to_jsonb(operations::cancel(jobs::to_operation_id(call.datum(0, "operation_id"))));
}
