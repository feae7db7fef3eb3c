// A plan is the graph that a sweep walks: the tables, the edges between them, and what each edge does.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "erasure/catalog/fragments.hpp"
#include "erasure/catalog/registry.hpp"

namespace erasure::catalog {

enum class Action : uint8_t { remove, detach, anonymize, retain, block, undecided, remove_orphan };

// The names that users see: "delete", "restrict" (block), ..., "delete_orphaned_parent".
const char* name_of(Action action);

// What happens to the rows of an edge that meet a condition.
struct Step {
  Action action = Action::remove;
  std::string rule;  // the rule's name; empty for what the key or link does by itself
  Fragment condition;
  Fragment assignments;  // the rule's own: those that clear the reference are implied by detach
  std::string legal_basis;

  bool deletes() const { return action == Action::remove; }
  bool updates() const { return action == Action::detach || action == Action::anonymize; }
};

// How one term of a child's key is compared with the parent's.
struct Comparison {
  Oid equality = InvalidOid;  // parent = child, after the conversions below
  Oid collation = InvalidOid;
  bool child_is_array = false;         // the child matches by element
  bool parent_as_text = false;         // the parent's value is compared in its text form
  bool child_as_text = false;          // or the child's is
  bool is_looser_than_parent = false;  // it takes some of the parent's distinct values for equal
};

enum class Origin : uint8_t { foreign_key, link, link_by_name, inheritance };

struct Edge {
  int id = 0;  // its position in Plan::edges
  Origin origin = Origin::foreign_key;
  std::string constraint;  // a foreign key's name
  Key child;
  Key parent;
  std::vector<Comparison> comparisons;
  Fragment condition;  // a link's
  // The table that rules name: the child, or its ancestor for a link that it inherits.
  Oid declared_on = InvalidOid;
  // The same for the parent, which a link follows into inheritance children and detached partitions.
  Oid declared_parent = InvalidOid;
  // The partition that a foreign key refers to, if it refers to less than the whole parent.
  Oid parent_partition = InvalidOid;
  // False if some partition of the child lacks the foreign key, or that is NOT ENFORCED.
  bool enforced = false;
  char on_delete = 0;                        // a foreign key's confdeltype
  bool parent_is_unique = true;              // a link may name a value that several parents hold
  bool skips_blanks = false;                 // for it, an empty string is as good as NULL
  std::vector<std::string> cleared_columns;  // what detach sets

  // Conditional steps in name order, then the unconditional one.
  std::vector<Step> steps;
  std::vector<Step> orphan_rules;

  bool is_foreign_key() const { return origin == Origin::foreign_key; }
  bool is_array() const { return comparisons[0].child_is_array; }
  const Step& fallback() const { return steps.back(); }
  bool may(Action action) const;
  bool may_read_tables() const;  // in a condition
  // Whether its rows can name a value that another's row holds too, with no rule to say whose they are.
  bool may_be_disputed() const { return !parent_is_unique && fallback().rule.empty(); }
  // "public.posts (author_id) -> public.users", with "~>" for a link.
  std::string describe() const;
};

struct Table {
  Oid oid = InvalidOid;
  std::vector<int> referrers;   // edges that have this table as their parent
  std::vector<int> references;  // edges that have it as their child
  bool deletable = false;       // some path of deleting steps leads here from the root
  bool reached = false;         // it is deletable, or refers to a table that is
  std::optional<Scope> root_of;
  bool inherits_from_root = false;
  int position = 0;  // in Plan::children_first
};

struct Plan {
  // Null in a plan that starts from some other table.
  std::shared_ptr<const Root> root;
  Oid start = InvalidOid;   // the root's table, or that other one
  std::string search_path;  // what users' triggers see
  // Set if the root row stays as a tombstone.
  std::optional<Step> tombstone;

  // Every foreign key and link of the database, reached or not, with this scope's rules.
  std::vector<Edge> edges;
  std::unordered_map<Oid, Table> tables;
  std::unordered_set<Oid> constraints;  // every foreign key behind the edges, partitions' copies too

  // Links and rules that a migration left stale, each a sentence that names the rule.
  std::vector<std::string> problems;
  std::unordered_map<std::string, std::string> problem_by_entry;

  uint64_t generation = 0;
  size_t fingerprint = 0;  // equal for plans that would do the same

  // A table with no edges is not listed, and reads as empty.
  const Table& table(Oid oid) const;
  // The reached tables, children before their parents as far as cycles allow; the start is last.
  std::vector<Oid> children_first;
  // The reached edges that restrict or retain.
  std::vector<int> protecting_edges;
};

using PlanPtr = std::shared_ptr<const Plan>;

// The scope's plan, cached until generation() changes. Null if the scope is not registered. Stale
// links and rules are left out and listed in `problems`.
PlanPtr find_plan(Scope scope);

// Raises RE006 if the scope is not registered or anything is stale.
PlanPtr usable_plan(Scope scope);

// The same edges and actions, but with no rule's condition or assignments, the tombstone's aside.
// Parsing those locks their tables, and a guard must not wait for the migration of some other table.
// Of a stale link or tombstone it keeps what can still be read, so that fences hold meanwhile.
PlanPtr find_outline(Scope scope);

// A scope's plan as the registry stands, uncached. Without a registration it reaches nothing.
PlanPtr build_plan(Scope scope);

// A plan that starts from any table, for deletions that belong to neither scope. Only links have rules.
PlanPtr plan_from(Oid table, const std::string& search_path);

// SQL that is true where a row of the edge's child refers to `parent_values`, one SQL expression of the
// parent term's type for each term. The link's condition is not included.
std::string refers_to(const Edge& edge, const std::vector<std::string>& parent_values);

// The columns that a detach step clears by itself, beside its assignments.
std::vector<std::string> cleared_by(const Edge& edge, const Step& step);

// Those and its assignments' columns.
std::vector<std::string> assigned_by(const Edge& edge, const Step& step);

// Whether this is a key's own SET NULL on a NOT NULL column.
bool nulls_required_column(const Edge& edge, const Step& step);

// Whether the edge has an orphan rule, and the plan reaches its child.
bool may_orphan(const Plan& plan, const Edge& edge);

// Whether one value of a child's key can name a parent by both links, which no unique index can rule out:
// they lead to heirs of one table, or to two tables of addresses or the like. True of a link and itself.
bool name_the_same_values(const Edge& link, const Edge& other);

// Whether the plan can delete rows of a root table besides the one that it starts from.
bool reaches_further_rows(const Plan& plan, Oid root);

// With subject_from: the one edge from the table of subs to the root, or null.
const Edge* edge_of_subs(const Plan& plan);

// Recomputes all that follows from the edges, in a plan whose edges or steps were edited.
void index_plan(Plan& plan);

// A set_rule call for this edge, ready to run.
std::string set_rule_call(const Plan& plan, const Edge& edge, Action action);

// Whether an index can find the child's rows, in every partition.
bool is_indexed(const Edge& edge);

}  // namespace erasure::catalog
