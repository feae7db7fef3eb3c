// What lint's checks share: the plans, the schema, the findings so far, and the SQL of fixes.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "erasure/catalog/plan.hpp"
#include "erasure/insight/lint.hpp"
#include "erasure/insight/schema.hpp"
#include "erasure/pg/names.hpp"

namespace erasure::insight {

// How many rows of a table tell how its addresses are spelled.
constexpr int kSpellingSampleRows = 1000;

// In a path, the steps into an array, and into an object whose keys are ids.
constexpr const char* kEachElement = "[*]";
constexpr const char* kEachMember = ".*";

inline bool is_wildcard(const std::string& step) {
  return step == kEachElement || step == kEachMember;
}

constexpr const char* kHoldsOthersRows = "Other people's rows may hang below these.";

// A link that the schema seems to lack.
struct Candidate {
  const Relation* child = nullptr;
  const Column* column = nullptr;
  const Relation* parent = nullptr;
  const Column* key = nullptr;
  std::string condition{};
  std::vector<std::string> path{};  // in the column's JSON
};

class Linter {
 public:
  explicit Linter(bool sample);

  // Of two findings with one name, the first stays.
  void add(Finding finding);
  // Reports the link, with the rules that suit it. `reason` completes "it may refer to the parent: ...".
  void suggest(const Candidate& link, const char* code, const std::string& reason);

  const Relation* find(Oid table) const;
  // Whether a foreign key or a link reads the column.
  bool has_edge(const Relation& table, const Column& column) const;
  // Whether a link to the parent would reach rows that nothing else takes.
  bool would_matter(const Relation& child, Oid parent) const;
  // A workspace's table in which every row names its workspace: lower edges add nothing to it.
  bool is_covered(const catalog::Plan& plan, Oid table) const;
  // Whether the parent goes only as an orphan, and the child is one of those that keep it in use.
  bool shares_orphan(const catalog::Plan& plan, Oid child, Oid parent) const;
  // What to do with rows that refer to the parent through this column; null for a key of several.
  catalog::Action suitable_action(const catalog::Plan& plan, Oid child, const Column* column,
                                  Oid parent) const;

  std::vector<catalog::PlanPtr> plans;  // of the scopes with a usable root
  std::map<Oid, Relation> schema;
  std::map<std::string, Finding> findings;
  bool reads_rows;

 private:
  std::set<Oid> about_to_be_covered_;
};

// The edge's column, if its key is one plain column.
const Column* only_column(const Linter& linter, const catalog::Edge& edge);

// An expression that the column can take in any number of rows; empty if there is no sure one.
std::string blank_for(const Column& column, bool holds_address = false);

// Whether the column is the id of a pair like owner_type and owner_id.
bool has_type_column(const Relation& table, const Column& id);

// "author" for author_id; the whole name if it is not like a reference.
std::string stem_of(const Column& column);

// The condition for rows that only mention an address, since another column says whose they are.
// It is empty for all rows, and absent for none.
std::optional<std::string> rows_with_another_owner(const Linter& linter, const catalog::Plan& plan,
                                                   const Candidate& link);

// Whether another address may say whose the row is, as email does beside referrer_email.
bool has_owners_address(const Candidate& link);

// Whether the key names a person who may only be in charge of a row, such as a team or a bucket, that
// holds other people's rows.
bool may_be_shared(const Linter& linter, const catalog::Plan& plan, const Relation& table, const Column& key,
                   Oid parent);

// Turns a fix that keeps the rows into a comment, which offers it and the one that deletes them.
void ask_whose(Finding& finding, const std::string& doubt, const std::string& deleting);

// "subject public.posts (author_id) -> public.users"
std::string in_scope(const catalog::Plan& plan, const std::string& about);

// A set_rule call. An empty key means the root's own rule.
std::string rule_call(const catalog::Plan& plan, Oid child, const std::string& key, Oid parent,
                      const catalog::Step& step);

// The checks. Sampling comes before names, because values are the better evidence.
void check_setup(Linter& linter);
void check_edges(Linter& linter);
void check_sampled_values(Linter& linter);
void check_column_names(Linter& linter);
void check_type_pairs(Linter& linter);
void check_kept_rows(Linter& linter);
void check_orphans(Linter& linter);
void check_materialized_views(Linter& linter);

// Rows of a query on a user's table, read as the caller. None if that fails.
std::vector<std::vector<std::optional<std::string>>> sample_rows(const std::string& sql,
                                                                 const std::vector<std::string>& values = {});
bool may_read(const Relation& table, const Column& column);

}  // namespace erasure::insight
