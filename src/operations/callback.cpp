#include "erasure/operations/callback.hpp"

#include <utility>

#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "executor/executor.h"
}

namespace erasure::operations {
namespace {

int undeferring = 0;
ExecutorStart_hook_type next_start = nullptr;

// Called by the server, and left by its errors: nothing here has a destructor.
void start_executor(QueryDesc* query, int flags) {
  (next_start != nullptr ? next_start : standard_ExecutorStart)(query, flags);
  if (undeferring == 0) return;
  const List* targets = query->estate->es_opened_result_relations;
  for (int i = 0; i < list_length(targets); ++i) {
    const TriggerDesc* list = static_cast<ResultRelInfo*>(list_nth(targets, i))->ri_TrigDesc;
    for (int j = 0; list != nullptr && j < list->numtriggers; ++j) {
      list->triggers[j].tgdeferrable = list->triggers[j].tginitdeferred = false;
    }
  }
}

// Makes deferred triggers fire with their statement, by editing the executor's own copies. SET CONSTRAINTS
// would fire the caller's too, and cannot be taken back.
class NothingDeferred : pg::Pinned {
 public:
  NothingDeferred() {
    // The hook stays, because a library that is loaded later may chain to it.
    static bool is_hooked = false;
    if (!std::exchange(is_hooked, true)) next_start = std::exchange(ExecutorStart_hook, start_executor);
    ++undeferring;
  }
  ~NothingDeferred() { --undeferring; }
};

}  // namespace

void run_callback(const catalog::Root& root, const std::string& subject) {
  const auto call = [&] {
    pg::call_function(root.callback, root.registered_by, root.search_path, {subject});
  };
  // These two can already do all that the session can.
  if (root.registered_by == GetAuthenticatedUserId() || pg::call(superuser_arg, root.registered_by))
    return call();
  // A deferred trigger, a held cursor or a temporary object would later run as the caller.
  const pg::AsRole restricted(pg::extension_role(), SECURITY_RESTRICTED_OPERATION);
  const NothingDeferred nothing_deferred;
  call();
}

}  // namespace erasure::operations
