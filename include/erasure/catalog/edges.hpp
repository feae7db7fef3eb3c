// The sources of a plan's edges and steps. Each adds to a plan that is being built.
#pragma once

#include <optional>
#include <string>

#include "erasure/catalog/entries.hpp"
#include "erasure/catalog/plan.hpp"

namespace erasure::catalog {

void add_foreign_keys(Plan& plan);
// An outline keeps what it can of stale links.
void add_links(Plan& plan, bool is_outline);
// Inheritance children of the root hold root rows too, which DELETE would reach.
void add_inheritors_of_root(Plan& plan);

// A query on an inheritance parent reads its children too, so a link on it or to it covers them.
std::vector<Oid> heirs_of(Oid table);

// A link between two keys. Raises if they cannot be compared.
Edge make_link(Key child, Key parent);

// Fragments run as the owner of each table that inherits them. Raises if their author could not.
void check_heir(Oid declared_on, Oid heir);

// The edges of a link, beside those that the plan has. Raises if the link as a whole cannot work.
struct Resolved {
  std::vector<Edge> edges;
  std::vector<std::string> misfits;  // why each of the other tables that it should cover has no edge
  std::vector<Oid> lost_parents;     // the detached parents among those
};
Resolved resolve_link(const LinkEntry& link, const Plan& plan);

// The same on its own, or nothing if the link as a whole cannot work.
std::optional<Resolved> resolve_unless_stale(const LinkEntry& link);

// Whether a link by name would cover this table, if it has the column and no other edge on it.
bool may_link_by_name(const LinkEntry& link, Oid table);

// Gives each edge the step that its key or link takes by itself.
void add_default_steps(Plan& plan);
void add_rules(Plan& plan, const std::vector<RuleEntry>& rules, bool with_fragments);
// A participant's claim says that a table's rows go, which decides the key that ties them to their
// owner. Returns whether it decided any.
bool decide_claimed_keys(Plan& plan, const std::vector<Claim>& claims);
// The columns that a stale tombstone's SET list names, as far as they still exist.
void keep_stale_tombstone(Plan& plan, const std::vector<RuleEntry>& rules);
// Once it is known which tables lose rows: finds the rules that would leave a foreign key dangling.
void check_kept_references(Plan& plan, const std::vector<RuleEntry>& rules);

// Why no edge ties the subs to the root any more, or an empty string.
std::string problem_of_subs(const Plan& plan);

Action parse_action(const std::string& name);

// The edges that a rule on this key names. An invalid `parent` matches any.
std::vector<int> edges_on(const Plan& plan, const Key& child, Oid parent);

void add_problem(Plan& plan, const std::string& entry_id, const std::string& problem);

}  // namespace erasure::catalog
