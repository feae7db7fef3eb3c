// Finds rows and reads their values, by index where it can and by statement where it must.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "erasure/catalog/match.hpp"
#include "erasure/sweep/heap.hpp"
#include "erasure/sweep/index_probe.hpp"
#include "erasure/sweep/key_set.hpp"
#include "erasure/sweep/statement.hpp"

namespace erasure::sweep {

// A table that the sweep has reached and locked.
struct OpenTable {
  OpenTable(Oid oid, LOCKMODE lock);

  Oid oid;
  pg::OpenRelation relation;
  std::map<Oid, pg::OpenRelation> leaves;  // itself, unless it is partitioned
  // Some of its rows have no address here (a foreign table, another storage engine), so statements
  // name them by their keys instead.
  bool is_remote = false;

  Oid owner() const { return relation->rd_rel->relowner; }
};

// Which state of the data a read sees. All include all that others have committed by now.
enum class View : uint8_t {
  before,  // without this sweep's changes, so that the order of the walk changes no answer
  first,   // the same, where later rounds have moved `before` past the changes of earlier ones
  now
};

// Some rows of one table.
struct Rows {
  const OpenTable* table = nullptr;
  View view = View::before;

  // By address, in page order, all in one partition;
  Relation leaf = nullptr;
  RowIds ids;

  // or, in a remote table, by a WHERE clause.
  Statement where;

  static Rows none(const OpenTable& table) { return {&table, View::before, table.relation.get(), {}, {}}; }
  bool is_remote() const { return leaf == nullptr; }
  // Only a statement can tell whether remote rows exist.
  bool is_known_empty() const { return !is_remote() && ids.empty(); }
  Rows with(RowIds others) const { return {table, view, leaf, std::move(others), where}; }
  Rows with(Oid other_leaf, RowIds others) const {
    return {table, view, table->leaves.at(other_leaf).get(), std::move(others), where};
  }
};

using RowsVisitor = std::function<void(Rows)>;

class Reader : pg::Pinned {
 public:
  // View::before hides this transaction's commands from `baseline` on.
  Reader(LOCKMODE lock, CommandId baseline) : baseline(baseline), first_baseline_(baseline), lock_(lock) {}

  const OpenTable& open(Oid table);

  // Visits the matching rows in slices, under a snapshot that is taken now.
  void find(const catalog::Match& match, const Keys& keys, View view, const RowsVisitor& visit);
  // The same, but without a look at the rows where an index suffices: some may be long gone.
  void find_candidates(const catalog::Match& match, const Keys& keys, const RowsVisitor& visit);
  void find_where(Oid table, const catalog::Fragment& condition, int64_t limit, const RowsVisitor& visit);
  // Whether finding them takes a scan of a local table.
  bool must_scan(const catalog::Match& match);
  // Runs work that costs the same however few keys it is for, and adds its time to `scan_time`.
  void time_scan(const std::function<void()>& scan) const;
  // The rows that are at these addresses today.
  Rows revisit(Oid table, Oid leaf, RowIds candidates);
  // Takes out of `rows` those that View::first shows too, and returns them in that view.
  Rows take_unchanged(Rows& rows) const;

  // Removes the rows that meet a condition from `rows`, and returns them.
  Rows take_matching(Rows& rows, const catalog::Fragment& condition) const;
  // Those of `rows` that match one of the keys, leaving aside the match's condition.
  Rows among(const Rows& rows, const catalog::Match& match, const Keys& keys) const;
  // Takes those out of local rows.
  void drop_among(Rows& rows, const catalog::Match& match, KeySet& keys) const;
  // The same, with its condition.
  Rows matching(const Rows& rows, const catalog::Match& match, const Keys& keys) const;
  // Removes from `rows` those whose key names something else, and returns how many.
  int64_t count_naming_others(Rows& rows, const catalog::Match& match, const Keys& keys) const;
  // Splits an edge's rows among its steps.
  void classify(const catalog::Edge& edge, Rows rows,
                const std::function<void(const catalog::Step&, Rows)>& visit) const;

  void project(const Rows& rows, const catalog::Key& key, const RowSink& sink) const;
  void collect(const Rows& rows, const catalog::Key& key, KeySet& into) const;
  // The keys of the parents that these rows refer to: each element, if the child holds an array.
  void collect_references(const Rows& rows, const catalog::Edge& edge, KeySet& into) const;
  // Remote rows, by partition, under the addresses that their servers give them.
  void identify(const Rows& rows, const std::function<void(Oid leaf, RowId row)>& visit) const;
  int64_t count(const Rows& rows) const;

  CommandId baseline;
  size_t most_rows_at_once = size_t{1} << 20U;
  std::chrono::duration<double>* scan_time = nullptr;

 private:
  using Operators = std::array<Oid, INDEX_MAX_KEYS>;
  struct Route {
    std::vector<std::pair<Relation, std::unique_ptr<IndexProbe>>> probes;  // none: use a statement
    bool is_indexed = true;
  };

  const Route& route(const OpenTable& table, const catalog::Match& match);
  void search(const catalog::Match& match, const Keys& keys, View view, bool check_rows,
              const RowsVisitor& visit);
  void run(const Statement& statement, View view, const ValuesSink& sink) const;
  void run_for_rows(const OpenTable& table, Statement where, const std::string& tail, View view,
                    const RowsVisitor& visit) const;
  Rows narrow(const Rows& rows, Statement where, const std::string& test) const;

  CommandId first_baseline_;
  LOCKMODE lock_;
  std::unordered_map<Oid, OpenTable> tables_;
  std::map<std::pair<const catalog::Key*, Operators>, Route> routes_;
};

std::vector<Oid> types_of(const catalog::Key& key);

// An empty set for the values of a key, and one for those that collect_references gives.
std::unique_ptr<KeySet> key_set_for(const catalog::Key& key);
std::unique_ptr<KeySet> key_set_for(const catalog::Match& match);

}  // namespace erasure::sweep
