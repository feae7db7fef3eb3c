#include "erasure/catalog/plan.hpp"
#include "erasure/catalog/setup.hpp"
#include "erasure/catalog/spelling.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::catalog {
namespace {

// Moving a scope to another table ends the old root's protection, so it is its owner's to do.
void check_may_replace(Scope scope) {
  const auto old = find_root(scope);
  if (old && is_users_table(old->table)) owned_table(old->table);
}

// Each scope's erasure would delete the other's root row, past its holds and with no fence.
void check_not_both_roots(const Root& root) {
  const auto other = find_root(root.scope == Scope::subject ? Scope::workspace : Scope::subject);
  if (other && other->table == root.table) {
    pg::bad_argument(pg::table_name(root.table) + " is already the " + name_of(other->scope) + " root", {},
                     "Where each person is their own tenant, register the subject alone.");
  }
}

}  // namespace

std::unordered_map<std::string, std::string> find_problems() {
  std::unordered_map<std::string, std::string> problems;
  for (const Scope scope : {Scope::subject, Scope::workspace}) {
    const PlanPtr plan = find_root(scope) ? find_plan(scope) : build_plan(scope);
    problems.insert(plan->problem_by_entry.begin(), plan->problem_by_entry.end());
  }
  return problems;
}

void change_setup(const std::function<void()>& change) {
  pg::query("LOCK TABLE erasure.root_entries IN SHARE ROW EXCLUSIVE MODE");
  const auto before = find_problems();
  change();
  const pg::LatestSnapshot makes_it_visible;
  for (const auto& [id, problem] : find_problems()) {
    if (!before.contains(id)) pg::bad_argument(problem.substr(0, problem.size() - 1));
  }
}

void register_root(const Root& root, const std::string& subject_condition) {
  check_root(root);
  const bool is_subject = root.scope == Scope::subject;
  const Oid holder = root.subject_from.table;
  const auto subject_only = [&](pg::Value value) {
    return is_subject ? value : pg::Value::null(value.type());
  };
  change_setup([&] {
    check_may_replace(root.scope);
    check_not_both_roots(root);
    check_spelling(root);
    pg::query("DELETE FROM erasure.root_entries WHERE scope = $1", {name_of(root.scope)});
    pg::query(R"(
        INSERT INTO erasure.root_entries (
          scope, root, root_name, key_column, undecided, max_attempts, identity, provider, inline_timeout, callback,
          subject_table, subject_table_name, subject_column, subject_condition, registered_by, search_path,
          name_type)
        VALUES ($1, $2, $3, $4, $5, $6, $7, nullif($8, ''), $9 * interval '1 microsecond', nullif($10, ''),
                nullif($11, 0), nullif($12, ''), nullif($13, ''), nullif($14, ''), $15, $16, $17))",
              {name_of(root.scope), root.table, pg::table_name(root.table), root.key.columns[0],
               root.delete_undecided ? "delete" : "block", root.max_attempts,
               subject_only(root.delete_identity ? "delete" : "retain"), root.provider,
               subject_only(root.inline_timeout_micros), root.callback, holder, pg::table_name(holder),
               OidIsValid(holder) ? root.subject_from.columns[0] : "", subject_condition, root.registered_by,
               root.search_path, name_type_of(root)});
  });
  if (!OidIsValid(holder)) return;
  const PlanPtr plan = find_plan(root.scope);
  const Edge* edge = edge_of_subs(*plan);
  if (edge == nullptr) {
    pg::raise(ERRCODE_INVALID_FOREIGN_KEY,
              "no single key leads from " + pg::table_name(holder) + " to " + pg::table_name(root.table), {},
              "subject_from needs one foreign key or link from its table to the root.");
  }
  pg::query("UPDATE erasure.root_entries SET subject_key = $2 WHERE scope = $1",
            {name_of(root.scope), edge->child.text});
}

bool unregister_root(Scope scope) {
  check_may_replace(scope);
  return pg::query("DELETE FROM erasure.root_entries WHERE scope = $1", {name_of(scope)}).processed > 0;
}

}  // namespace erasure::catalog
