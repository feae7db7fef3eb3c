// The server knows nothing of links and rules, so users' code that deletes rows would leave their linked rows
// and orphaned parents where no later walk finds them. This sees to those in the same transaction.
#pragma once

#include <map>
#include <set>

#include "erasure/pg/boundary.hpp"
#include "erasure/sweep/purge.hpp"

extern "C" {
#include "catalog/objectaccess.h"
#include "executor/execdesc.h"
}

namespace erasure::sweep {

// Make one before the code runs. It only notes which tables the code's statements change, and needs no
// trigger: the rows are found afterwards, by a dry walk of the data as it was.
class LostParents : pg::Pinned {
 public:
  enum class Code : uint8_t {
    callback,  // before anything has looked for blockers
    purge_function,
    triggers  // of a batch
  };

  // With `is_bare_sub`, the goal's key is a sub that no account has.
  LostParents(Goal goal, Code code, bool is_bare_sub = false);
  ~LostParents();

  bool may_have_any() const;

  // Acts on the linked rows and orphaned parents of the goal's own rows that have gone. Raises RE004 as a
  // sweep does, if linked rows name a key that the code has changed, and if a SET NULL has cut rows off from
  // their rule.
  Report follow(const std::vector<Tap>& taps);

 private:
  struct Watched {
    const catalog::Edge* needs_keys = nullptr;  // a link to it, or its edge with an orphan rule
    std::vector<AttrNumber> key_columns;
    bool is_changed = false;
  };

  static void on_statement_end(QueryDesc* query);
  static void note_changes(const QueryDesc* query);
  static void on_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument);

  void watch(const catalog::Key& key, const catalog::Edge* needs_keys);
  Report follow_once(const std::set<Oid>& tables, const std::vector<Tap>& taps);

  Goal goal_;
  Code code_;
  bool is_bare_sub_;
  catalog::PlanPtr plan_;
  std::map<Oid, Watched> watched_;         // by partition
  std::set<CommandId> triggers_commands_;  // keys' own actions among them
  std::set<CommandId> key_commands_;       // those that assign a watched column
  CommandId baseline_;
  LostParents* outer_ = nullptr;
};

}  // namespace erasure::sweep
