// The registered root of each scope, cached per backend.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "erasure/catalog/fragments.hpp"

namespace erasure::catalog {

enum class Scope : uint8_t { subject, workspace };

const char* name_of(Scope scope);
// Raises invalid_parameter_value for anything but "subject" and "workspace".
Scope parse_scope(const std::string& name);

struct Root {
  Scope scope = Scope::subject;
  Oid table = InvalidOid;
  Key key;  // one plain, unique column
  bool delete_undecided = false;
  int max_attempts = 0;
  Oid registered_by = InvalidOid;
  std::string search_path;
  // The type in whose spelling names are hashed: that of name_key(), unless `problem` says otherwise.
  Oid spelled_as = InvalidOid;

  // Subjects only.
  bool delete_identity = false;
  std::string provider;
  int64_t inline_timeout_micros = 0;
  std::string callback;  // a signature for pg::call_function, or empty
  Key subject_from;      // one plain column of a child of the root; no terms if the root holds the sub
  Fragment subject_condition;
  std::string subject_key;  // the key that led from that child to the root when it was registered

  // Why this registration is unusable since a migration, or empty. If set, the keys may have no terms.
  std::string problem;

  // The column that holds the names that callers pass.
  const Key& name_key() const { return subject_from.terms.empty() ? key : subject_from; }
};

// Raises unless the key columns can name exactly one root row.
void check_root(const Root& root);

// Null if the scope is not registered. Sees the latest committed registration; cheap once cached.
std::shared_ptr<const Root> find_root(Scope scope);

// Raises RE006 if the scope is not registered or the registration is unusable.
std::shared_ptr<const Root> usable_root(Scope scope);

// Changes whenever something that a root or a plan was built from may have changed, in any session:
// a watched table's definition, any other DDL, or a row of a table with the erasure.config_changed()
// statement trigger. Caches compare it with the value that they read before they were filled.
uint64_t generation();

// Makes generation() change when this table's definition does.
void watch(Oid table);

// The same for its constraints alone: the statistics that autovacuum writes leave caches in place.
void watch_constraints(Oid table);

// Changes generation() here at the next command, and everywhere at commit.
void invalidate();

}  // namespace erasure::catalog
