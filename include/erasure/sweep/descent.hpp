// Where a purge has got to: a stack of tables from the root down, each with some rows whose children
// are being cleared. All of it is hints, which survive commits and are proven again before use.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "erasure/sweep/proof.hpp"

namespace erasure::sweep {

struct Task {
  enum class Kind : uint8_t {
    remove,  // the rows go, if they can be proven to
    pass,    // they stay, and lead to shares that go
    update,  // they stay, and let go of their parent
    unlink   // they go later, and let go now so that a cycle falls apart
  };
  Kind kind;
  Hop hop;
};

// Addresses in one partition, in page order.
struct Candidates {
  Oid leaf = InvalidOid;
  RowIds ids;
  bool are_cleared = false;  // their children have had their turn on another path
};

struct Level {
  Oid table = InvalidOid;
  Candidates parents;  // none at the root
  // A key of theirs, to find them again once triggers have updated them.
  const catalog::Key* identity = nullptr;
  Keys identities;
  std::deque<Task> tasks;

  // Of the first task.
  bool is_listed = false;
  std::deque<Candidates> candidates;
  size_t next = 0;                    // in the first candidates
  size_t cleared_up_to = 0;           // the children of those before this have had their turn
  std::pair<Oid, RowId> resume_at{};  // where the next listing starts, if the last was cut short
  bool has_more = false;
};

class Descent {
 public:
  // A second pass checks rows as it lists them, for the indexes still hold those that the first deleted.
  Descent(catalog::PlanPtr plan, const Goal& goal, bool is_second_pass);

  const catalog::PlanPtr& plan() const { return plan_; }

  const std::unordered_set<Oid>& left_to_last() const { return left_to_last_; }

  // Moves on to the next candidates, listing them if need be. Returns false when none are left.
  // `level()` may have none afterwards, if this step only listed or left a level.
  bool advance(Reader& reader, Anchor& anchor);
  bool has_candidates() const { return !levels_.empty() && !levels_.back().candidates.empty(); }

  const Task& task() const { return levels_.back().tasks.front(); }
  std::vector<Hop> path() const;
  // Up to `most` of the next candidates, all with their children cleared or all without.
  Candidates peek(size_t most) const;
  bool are_children_cleared() const;
  // Rows that stay can be reached by exponentially many paths, so it descends from each only once.
  void consume(size_t count, bool may_have_stayed);

  // Whether candidates were not where they had been listed, or had to wait: a second pass may get them.
  bool has_missed_rows() const { return has_missed_rows_; }
  void note_missed_rows() { has_missed_rows_ = true; }

  bool can_descend() const;
  // Turns to the children of the next `count` candidates, and comes back to those afterwards.
  void descend(size_t count, bool breaks_cycles);

 private:
  std::deque<Task> tasks_below(Oid table, bool parents_go, bool breaks_cycles) const;
  void list_candidates(Level& level, Reader& reader, Anchor& anchor);
  Rows find_parents(Level& level, Reader& reader) const;
  void leave_level(Reader& reader);
  bool is_on_stack(Oid table) const;

  catalog::PlanPtr plan_;
  const Goal& goal_;
  bool is_second_pass_;
  bool has_missed_rows_ = false;
  std::vector<bool> edges_to_shares_;
  std::unordered_set<Oid> left_to_last_;
  std::vector<Level> levels_;
  std::map<Oid, RowSet> passed_;
  std::map<Oid, RowSet> stayed_;
};

// The columns that can be set to NULL to end a key's reference, and that no other edge or share reads.
std::vector<std::string> columns_to_unlink(const catalog::Plan& plan, const Goal& goal,
                                           const catalog::Edge& edge);

// The deleting edges on the paths from the root to these tables.
std::vector<bool> edges_leading_to(const catalog::Plan& plan, std::vector<Oid> targets);
std::vector<bool> edges_to_shares(const catalog::Plan& plan, const Goal& goal);

}  // namespace erasure::sweep
