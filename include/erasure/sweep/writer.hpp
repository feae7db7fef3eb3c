// Deletes and updates rows for one sweep. All its statements share one level of after-triggers, as the
// actions of one DELETE do: a key that dangles for a moment must not be checked until the walk is over.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "erasure/sweep/reader.hpp"

namespace erasure::sweep {

class Writer : pg::Pinned {
 public:
  struct Removed {
    int64_t count = 0;
    RowIds lost;       // to another transaction's change
    RowIds survivors;  // of a trigger or a rewrite rule
  };
  // The triggers of the foreign keys that the plan covers do not fire.
  Removed remove(const catalog::Plan& plan, const Rows& rows);

  // The rows must be locked. Returns how many changed. `keys` are those that leave an array.
  int64_t update(const catalog::Plan& plan, const Rows& rows, const catalog::Edge* edge,
                 const catalog::Step& step, const Keys* keys);

  void fire_triggers(const catalog::Plan& plan);
  // Whether users' code has run or been queued since then.
  bool has_run_user_code() const { return has_run_user_code_; }

  // Whether the sweep's own update made this version of a row.
  bool is_own(CommandId command) const { return commands_.contains(command); }
  // As heap::fates, but it follows the rows that those updates moved to another partition.
  std::vector<heap::Fate> fates(const Rows& rows, const heap::Follow& follow) const;

 private:
  using Place = std::pair<Oid, RowId>;

  void note_moves(const Rows& rows, const std::vector<Place>& arrivals);
  int64_t execute(const catalog::Plan& plan, const Rows& rows, const Statement& statement,
                  bool skips_key_triggers, const ValuesSink& sink = {});
  void note_cascading_updates(const catalog::Plan& plan, Oid table, const std::vector<std::string>& columns);

  bool is_level_open_ = false;
  bool has_run_user_code_ = false;
  std::set<Oid> changed_tables_;
  std::unordered_set<CommandId> commands_;
  std::map<Place, Place> moves_;
};

// Whether deleting from this table runs a trigger or a rule of the user's.
bool runs_code_on_delete(const OpenTable& table);

}  // namespace erasure::sweep
