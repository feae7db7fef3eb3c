// Runs a plan in the current transaction, a set of rows at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "erasure/catalog/plan.hpp"

namespace erasure::sweep {

// Reads values from the rows that a sweep acts on, as they were before it began.
struct Tap {
  catalog::Key key;  // what to read, from which table; it is evaluated as the table's owner
  // Which rows: those with one of these actions. A tombstoned root row counts as deleted.
  std::vector<catalog::Action> actions = {catalog::Action::remove};
  // One datum for each term, valid during the call. A row can come twice if a migration restarts the
  // sweep or several edges keep it. The sink may run the extension's own statements.
  std::function<void(const Datum* values, const bool* nulls)> sink;
  // A batch holds other taps back until their rows are sure to go. This one hears at once, before the
  // rows' children are looked for, and what it does may be rolled back.
  bool tentative = false;
};

// Each row is counted once, under the first edge that reached it with its final action.
struct Count {
  Oid table = InvalidOid;
  int edge = -1;  // in Report::plan; -1 for the rows that the sweep starts from
  catalog::Action action = catalog::Action::remove;  // remove, detach, anonymize or retain
  std::string legal_basis;
  int64_t rows = 0;
};

struct Blocker {
  enum class Cause : uint8_t { other, undecided, shared_value, other_workspace };

  Oid table = InvalidOid;
  int edge = -1;
  Cause cause = Cause::other;
  int64_t rows = 0;
  std::string reason;  // a sentence with no row values
  std::string fix;     // a sentence or SQL
};

struct Report {
  catalog::PlanPtr plan;
  std::vector<Count> counts;      // in the order of the walk
  std::vector<Blocker> blockers;  // only a dry run returns any

  int64_t rows_deleted() const;
  void add_counts(const Report& part);
};

// Deletes the root row whose key column has this text form, and all that follows from it. Rows that
// are linked to the key go even if there is no root row. Raises RE004 if anything blocks, RE006 if
// the plan is stale; the caller's rollback undoes the work. Takes no subtransaction.
Report erase(catalog::Scope scope, const std::string& key, const std::vector<Tap>& taps = {});

// With subject_from, for a sub that no account has: deletes the rows that are linked to the sub itself.
Report erase_links_to_sub(const std::string& subject, const std::vector<Tap>& taps = {});

// What erase would do. Changes nothing and locks no row.
Report dry_run(catalog::Scope scope, const std::string& key, const std::vector<Tap>& taps = {});
Report dry_run(const catalog::PlanPtr& plan, const std::string& key, const std::vector<Tap>& taps = {});
Report dry_run_links_to_sub(const catalog::PlanPtr& plan, const std::string& subject,
                            const std::vector<Tap>& taps);

// Raises the RE004 that names these blockers.
[[noreturn]] void raise_blocked(const std::vector<Blocker>& blockers);

// Feeds taps on the root table from the root row, if it exists, with no walk. Returns whether it does.
bool read_root(catalog::Scope scope, const std::string& key, const std::vector<Tap>& taps);

// For a registration with subject_from: the root row behind a sub, and every sub of that row.
struct Account {
  std::optional<std::string> root_key;  // none if no row has this sub
  std::vector<std::string> subjects;
};
// The subs that referred to these values of the edge's parent key, before the command `baseline`.
std::vector<std::string> subs_before(CommandId baseline, const catalog::Root& root, const catalog::Edge& edge,
                                     const Datum* parent);
// With `lock`, the root row is locked FOR UPDATE before its subs are read, so that none can be added.
// Raises RE004 if several root rows have the sub.
Account find_account(const std::string& subject, bool lock);

}  // namespace erasure::sweep
