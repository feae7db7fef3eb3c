// Runs a statement on a user's table: as its owner, under a snapshot of the caller's choice, and with
// its after-triggers left in the queue.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "erasure/pg/value.hpp"

extern "C" {
#include "utils/snapshot.h"
}

struct EState;

namespace erasure::sweep {

// What the planner cannot know from statistics, which may well be stale.
enum class Access : uint8_t {
  any,
  by_address,        // the rows are named by ctid
  address_and_keys,  // the same, joined with a set of keys
  few_keys,
  many_keys,
  one_scan  // no index helps, so nothing may loop over the keys
};

using ValuesSink = std::function<void(const Datum* values, const bool* nulls)>;

struct Statement {
  std::string sql;
  std::vector<pg::Value> parameters;
  Access access = Access::any;
  Oid role = InvalidOid;
  std::string search_path;  // for its fragments

  // Returns its placeholder.
  std::string add(pg::Value parameter);

  // Rows are handed over once the statement has ended.
  void select(Snapshot snapshot, const ValuesSink& sink) const;

  // Whether a foreign server would get this change as one statement for each row, and not whole.
  bool changes_foreign_rows_singly() const;

  struct Changed {
    uint64_t rows = 0;
    CommandId command = InvalidCommandId;
  };
  // Users' triggers see `trigger_path`. `prepare` may edit the executor's own copies of the trigger
  // lists, and runs inside a guard. `sink` gets the rows of a RETURNING clause.
  Changed modify(const std::string& trigger_path, const std::function<void(EState*)>& prepare,
                 const ValuesSink& sink) const;
};

}  // namespace erasure::sweep
