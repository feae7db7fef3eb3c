// Links and rules as they are stored, and how stored names are resolved.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "erasure/catalog/registry.hpp"

namespace erasure::catalog {

struct StoredTable {
  Oid oid = InvalidOid;
  std::string name;  // when the entry was set

  // Raises if the table is gone, or was renamed and another has taken its name.
  Oid resolve() const;
  std::string current_name() const;
  // Whatever holds its rows now, under its present name, so that it resolves unless it was dropped.
  StoredTable as_it_is() const;
};

// Why an entry that was copied to a detached table is stale. Its fragments must not run.
inline constexpr const char* kFromAnotherOwner = "it comes from a table of another owner";

struct LinkEntry {
  std::string id;
  bool by_name = false;
  StoredTable child;
  std::string child_key;  // a bare column name, for a link by name
  StoredTable parent;
  std::string parent_key;
  std::string condition;
  Oid set_by = InvalidOid;
  std::string search_path;
  std::string stale;
  std::vector<Oid> reached;           // by name, while they were its author's
  std::vector<Oid> detached_parents;  // former partitions and inheritance children of the parent

  std::string describe() const;
};

struct RuleEntry {
  std::string id;
  StoredTable child;
  std::string child_key;  // empty for the root's tombstone
  StoredTable parent;
  std::string name;
  std::string action;
  std::string assignments;
  std::string condition;
  std::string legal_basis;
  std::string search_path;
  std::string stale;

  std::string describe() const;
};

// A table that a participant has claimed.
struct Claim {
  Oid table = InvalidOid;
  std::string condition;
  std::string search_path;
};
std::vector<Claim> read_claims(Scope scope);

// Explicit links first, so that links by name can give way to them.
std::vector<LinkEntry> read_links();
// In name order.
std::vector<RuleEntry> read_rules(Scope scope);

// Resolves a stored entry. Returns why that failed, as a sentence about `what`, or an empty string.
std::string try_resolving(const std::string& what, const std::string& stale,
                          const std::function<void()>& resolve);

}  // namespace erasure::catalog
