#include "erasure/operations/callback.hpp"

#include <set>
#include <utility>

#include "erasure/fence/root_rows.hpp"
#include "erasure/operations/participants.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"
#include "erasure/sweep/sweep.hpp"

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

void call_safely(const catalog::Root& root, const std::string& subject) {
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

// Empty if there is no such row.
std::vector<std::optional<std::string>> read_columns(const catalog::Root& root, const std::string& root_key,
                                                     const std::set<std::string>& columns) {
  std::vector<std::optional<std::string>> row;
  const catalog::Key key = catalog::column_key(root.table, std::vector(columns.begin(), columns.end()));
  const auto keep = [&](const Datum* values, const bool* nulls) {
    for (size_t i = 0; i < key.terms.size(); ++i) {
      row.push_back(nulls[i] ? std::nullopt : std::optional(pg::to_text(key.terms[i].type, values[i])));
    }
  };
  sweep::read_root(root.scope, root_key, {{.key = key, .sink = keep}});
  return row;
}

}  // namespace

void run_callback(const catalog::Root& root, const std::string& subject,
                  const std::optional<std::string>& root_key) {
  const auto layout = fence::layout_of(root.scope);
  const auto rows = root_key ? fence::find_by_key(*layout, *root_key) : std::vector<fence::RootRow>();
  if (rows.empty()) return call_safely(root, subject);

  std::set<std::string> needed = participants()->of(root.scope).root_columns;
  needed.insert(layout->anchor_columns.begin(), layout->anchor_columns.end());
  const auto before = read_columns(root, *root_key, needed);
  call_safely(root, subject);
  if (read_columns(root, *root_key, needed) == before) return;

  // What is found by the subject alone needs no row, but a row that stays under another key would survive.
  const bool needs_row = needed.size() > 1 || !root.subject_from.terms.empty();
  if (!needs_row && fence::RootRow::find(*layout, layout->primary_key, rows.front().primary_key()).empty())
    return;
  pg::refuse(
      pg::kBlocked,
      "The callback deletes or changes the row of " + pg::table_name(root.table) +
          ", and the erasure finds the subject's data by its columns (" +
          pg::join({needed.begin(), needed.end()}) + ").",
      "Leave that row to the erasure. To keep it with blanked values, give the root an anonymize rule.");
}

}  // namespace erasure::operations
