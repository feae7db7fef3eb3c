// Runs a plan in batches, each of which leaves every foreign key valid.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "erasure/sweep/sweep.hpp"

namespace erasure::sweep {

// The rows of a table that belong to the key and meet a condition, if there is one.
struct Share {
  Oid table = InvalidOid;
  catalog::Fragment condition;
};

struct Goal {
  catalog::Scope scope = catalog::Scope::workspace;
  std::string key;
  // Empty: everything, and at last the root row. Otherwise these rows and what hangs below them.
  std::vector<Share> clear;
  // Rows that must stay: reaching one is a blocker.
  std::vector<Share> keep;
  // A wider goal follows, and takes the rows that cannot go yet.
  bool is_partial = false;
  std::vector<Share> cleared_at_last{};  // the `clear` of that goal
};

// What stands in the way of the goal now. Reads only the edges that could lead to a blocker, and gives
// up on rows of other workspaces if that takes long.
std::vector<Blocker> find_blockers(const Goal& goal);

// Feeds the taps from the rows that the goal would delete, and reads only the edges that lead to their
// tables.
void read_doomed_rows(const Goal& goal, const std::vector<Tap>& taps);

// Clears what is left of a goal's shares, all in the current transaction.
Report clear_whole(const Goal& goal, const std::vector<Tap>& taps);

struct Batch {
  Report report;
  bool done = false;  // the goal is reached once this transaction commits
};

// Keep one for a goal across transactions. It holds only hints of where to look next, which each batch
// checks again, so a new one can take over at any commit.
class Purge {
 public:
  explicit Purge(Goal goal);
  ~Purge();

  // Does about `time` of work in the current transaction, which the caller then commits. Raises as
  // sweep::erase does. After an error, roll back and call again: that batch is half the size.
  // While other sessions commit, it works for only `busy_share` of that time. It ends early once `must_end`.
  Batch next(std::chrono::milliseconds time, double busy_share, const std::vector<Tap>& taps,
             const std::function<bool()>& must_end);

  // Until it has, all that its batches have found is lost with the object.
  bool has_changed_rows() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Deletes up to `limit` rows of a share, whoever's they are, with what their keys and links cascade to.
// `done` is set when no more match.
Batch expire(const Share& share, const std::string& search_path, int64_t limit,
             const std::vector<Tap>& taps = {});

}  // namespace erasure::sweep
