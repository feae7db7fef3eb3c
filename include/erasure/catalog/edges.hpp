// The sources of a plan's edges and steps. Each adds to a plan that is being built.
#pragma once

#include <string>

#include "erasure/catalog/entries.hpp"
#include "erasure/catalog/plan.hpp"

namespace erasure::catalog {

void add_foreign_keys(Plan& plan);
void add_links(Plan& plan);
// Inheritance children of the root hold root rows too, which DELETE would reach.
void add_inheritors_of_root(Plan& plan);

// A link between two keys. Raises if they cannot be compared.
Edge make_link(Key child, Key parent);

// Fragments run as the owner of each table that inherits them. Raises if their author could not.
void check_heir(Oid declared_on, Oid heir);

// The edges of a link by name, beside those that the plan has.
struct ByName {
  std::vector<Edge> edges;
  std::vector<std::string> misfits;  // columns that cannot be compared with the parent's key
};
ByName resolve_link_by_name(const LinkEntry& link, const Plan& plan);

// Whether a link by name would cover this table, if it has the column and no other edge on it.
bool may_link_by_name(const LinkEntry& link, Oid table);

// Gives each edge the step that its key or link takes by itself.
void add_default_steps(Plan& plan);
void add_rules(Plan& plan, const std::vector<RuleEntry>& rules, bool with_fragments);
// A participant's claim says that a table's rows go, which decides the key that ties them to their
// owner. Returns whether it decided any.
bool decide_claimed_keys(Plan& plan, const std::vector<Claim>& claims);
// Once it is known which tables lose rows: finds the rules that would leave a foreign key dangling.
void check_kept_references(Plan& plan, const std::vector<RuleEntry>& rules);

Action parse_action(const std::string& name);

// The edges that a rule on this key names. An invalid `parent` matches any.
std::vector<int> edges_on(const Plan& plan, const Key& child, Oid parent);

void add_problem(Plan& plan, const std::string& entry_id, const std::string& problem);

}  // namespace erasure::catalog
