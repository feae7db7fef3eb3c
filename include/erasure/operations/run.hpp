// A run is one job's way through the participants of one subject or workspace.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "erasure/fence/key.hpp"
#include "erasure/jobs/jobs.hpp"
#include "erasure/net/target.hpp"
#include "erasure/pg/value.hpp"
#include "erasure/sweep/sweep.hpp"

namespace erasure::operations {

enum class RunKind : uint8_t {
  provision,
  reset,
  remove,     // participants, stores and rows
  follow_up,  // the rows have gone in another's sweep: participants and stores
  objects,    // only the objects of rows that have gone
};

enum class Phase : uint8_t {
  scheduled,  // nothing is fenced yet
  accepted,   // nothing is removed yet
  under_way,
};

struct Run {
  // A run with a new number.
  static Run create(const jobs::OperationId& operation, catalog::Scope scope, RunKind kind, std::string key);
  // The run that takes on keys which are already queued under a number. A hold on `owner`, if it is
  // placed in time, saves the objects.
  static Run for_objects(const jobs::OperationId& operation, int64_t number,
                         const fence::Key* owner = nullptr);
  static Run of(const jobs::Job& job);

  // Reads the root row, if there is one, and takes its spelling of the key.
  void find_root_row(const std::string& key_text);

  bool sweeps() const { return kind == RunKind::reset || kind == RunKind::remove; }
  // What purge functions and webhooks are told.
  const char* verb() const { return kind == RunKind::reset ? "reset" : "delete"; }

  // What the job keeps between transactions, beside its key.
  std::string state() const;
  jobs::NewJob job() const;

  jobs::OperationId operation{};
  int64_t number = 0;
  catalog::Scope scope = catalog::Scope::workspace;
  RunKind kind = RunKind::remove;
  Phase phase = Phase::accepted;
  std::string key;                      // the subject or the workspace; empty for a root row with no name
  std::optional<std::string> root_key;  // differs from `key` with subject_from, which may have no root row
  net::ColumnValues root_values;        // empty if there was no root row
  std::vector<std::string> subs;        // of an account that has several: a hold on any halts the run
};

int64_t next_run_number();

// Reads the root's key column, its primary key and the columns that targets name, and passes each row to
// `sink`.
sweep::Tap root_values_tap(catalog::Scope scope, std::function<void(net::ColumnValues)> sink);

// Empty if there is no such root row.
net::ColumnValues read_root_values(catalog::Scope scope, const std::string& root_key);

pg::Value uuid_of(const jobs::OperationId& operation);

// Whoever changes an operation's steps or receipt locks its jobs first, as cancelling does.
void lock_jobs(const jobs::OperationId& operation);

}  // namespace erasure::operations
