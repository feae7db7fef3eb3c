// Checks of the edges that a plan walks.
#include <algorithm>
#include <utility>

#include "erasure/catalog/match.hpp"
#include "erasure/catalog/relations.hpp"
#include "erasure/core/text.hpp"
#include "erasure/insight/linter.hpp"
#include "erasure/insight/preview.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::insight {
namespace {

using catalog::Action;
using catalog::Edge;
using catalog::Plan;

struct Check {
  std::string name;
  std::string expression;
};
using Checks = std::multimap<Oid, Check>;

Checks read_null_checks() {
  Checks checks;
  for (const pg::Row& row : pg::query(R"(
         SELECT conrelid, conname::text, expression FROM pg_constraint, pg_get_expr(conbin, conrelid) expression
         WHERE contype = 'c' AND conrelid <> 0 AND expression ~ 'NULL|nulls|COALESCE')")) {
    checks.emplace(row[0].oid(), Check{row[1].text(), row[2].text()});
  }
  return checks;
}

// A check passes when it gives NULL, so only one that tests for NULL can fail. "x IS NULL OR ..." is how
// a check allows it.
bool may_refuse_null(const std::string& check, const std::string& column) {
  const std::string name = pg::quote(column);
  if (check.starts_with("((" + name + " IS NULL) OR ")) return false;
  const bool counts = core::contains(check, "nulls(") && !check.ends_with(" <= 1)") &&
                      std::ranges::any_of(std::vector{"(" + name + ",", " " + name + ",", " " + name + ")"},
                                          [&](const std::string& use) { return core::contains(check, use); });
  return counts || core::contains(check, "(" + name + " IS NOT NULL)") ||
         core::contains(check, "(" + name + " IS NULL)") || core::contains(check, "COALESCE(" + name + ",");
}

// Reports the finding with a rule for the step's rows, as if the edge had this key.
void add_with_rule(Linter& linter, const Plan& plan, const Edge& edge, const Column* key, catalog::Step step,
                   Finding finding) {
  const auto call = [&] {
    return rule_call(plan, edge.declared_on, edge.child.text, edge.declared_parent, step);
  };
  step.action = linter.suitable_action(plan, edge.child.table, key, edge.parent.table);
  finding.fix = call();
  if (step.deletes() && key != nullptr &&
      may_be_shared(linter, plan, *linter.find(edge.child.table), *key, edge.parent.table)) {
    step.action = key->not_null ? Action::block : Action::detach;
    ask_whose(finding, kHoldsOthersRows, std::exchange(finding.fix, call()));
  }
  linter.add(std::move(finding));
}

void check_undecided(Linter& linter, const Plan& plan, const Edge& edge) {
  if (edge.fallback().action != Action::undecided) return;
  // Such rows keep the parent, and block nothing.
  if (linter.shares_orphan(plan, edge.child.table, edge.parent.table)) return;
  // Such rows go with their own workspace. Only a reference across workspaces blocks, as it should.
  if (edge.parent.table != plan.start && linter.is_covered(plan, edge.child.table)) return;
  add_with_rule(linter, plan, edge, only_column(linter, edge), {},
                {Severity::error, "undecided_key", edge.child.table, in_scope(plan, edge.describe()),
                 "No rule for the " + std::string(name_of(plan.root->scope)) + " decides " + edge.describe() +
                     ", so a row that refers through it blocks the erasure.",
                 ""});
}

void check_detach(Linter& linter, const Plan& plan, const Edge& edge, const catalog::Step& step,
                  const Checks& checks) {
  const Relation* child = linter.find(edge.child.table);
  if (step.action != Action::detach || child == nullptr) return;
  for (const std::string& name : catalog::cleared_by(edge, step)) {
    const Column* column = child->find(name);
    if (column == nullptr || column->is_array) continue;
    if (step.rule.empty() && edge.on_delete == 'd' && column->has_default) continue;

    Column required = *column;
    required.not_null = true;
    catalog::Step instead;
    instead.rule = step.rule;
    instead.condition = step.condition;
    Finding finding = {Severity::error,
                       "detach_fails",
                       child->oid,
                       in_scope(plan, edge.describe()),
                       edge.describe() + " sets " + pg::quote(name) + " to NULL, which ",
                       ""};
    if (column->not_null) {
      finding.message += "the column does not allow.";
      add_with_rule(linter, plan, edge, &required, instead, finding);
      return;
    }
    for (auto [entry, end] = checks.equal_range(child->oid); entry != end && step.assignments.empty();
         ++entry) {
      if (!may_refuse_null(entry->second.expression, name)) continue;
      finding.severity = Severity::warning;
      finding.message += "check constraint " + pg::quote(entry->second.name) + " may refuse.";
      add_with_rule(linter, plan, edge, &required, instead, finding);
      return;
    }
  }
}

void check_index(Linter& linter, const catalog::Match& match) {
  const Relation* table = linter.find(match.table());
  if (table == nullptr) return;
  const bool is_array = match.tests[0].term_is_array;
  // No index can hold the text form of an array, or of its elements.
  const Column* source = is_array ? table->find(match.key->columns[0]) : nullptr;
  if (source != nullptr && (match.tests[0].term_as_text || (source->is_array && !match.key->is_plain())))
    return;
  bool is_indexed = true;
  // The rollback frees the table's locks, so that thousands of tables do not fill the lock table.
  pg::trial([&] { is_indexed = catalog::is_indexed(match); });
  if (is_indexed) return;
  std::vector<std::string> terms;
  for (const catalog::Test& test : match.tests) {
    const std::string cast = test.term_as_text ? "::text" : "";
    terms.push_back(test.term->column.empty() || !cast.empty() ? "((" + test.term->text + ")" + cast + ")"
                                                               : pg::quote(test.term->column));
  }
  const std::string name = pg::table_name(table->oid);
  const std::string key = name + " (" + match.key->text + ")";
  linter.add({Severity::notice, "unindexed_edge", table->oid, key,
              key + " has no index, so an erasure that reaches it scans the table.",
              "CREATE INDEX ON " + name + (is_array ? " USING gin (" : " (") + pg::join(terms) + ");"});
}

bool can_be_foreign_key(const Linter& linter, const Plan& plan, const Edge& edge) {
  // A foreign key would refuse the rows that refer to the parent's heirs.
  for (const int id : plan.table(edge.child.table).references) {
    const Edge& other = plan.edges[id];
    if (other.declared_parent == edge.parent.table && other.parent.table != edge.parent.table) return false;
  }
  const Relation* child = linter.find(edge.child.table);
  const Relation* parent = linter.find(edge.parent.table);
  const bool compares_plainly = std::ranges::none_of(edge.comparisons, [](const auto& term) {
    return term.child_is_array || term.parent_as_text || term.child_as_text;
  });
  // Before PostgreSQL 18, a partitioned table cannot take a key that is NOT VALID.
  return child != nullptr && parent != nullptr && !child->is_foreign && !parent->is_foreign &&
         compares_plainly && edge.child.is_plain() && edge.parent.is_plain() && edge.condition.empty() &&
         edge.child.terms.size() == 1 && parent->find(edge.parent.terms[0].column)->is_unique &&
         !catalog::is_partitioned(child->oid) && edge.steps.size() == 1 && edge.fallback().rule.empty();
}

void check_guard(Linter& linter, const Plan& plan, const Edge& edge) {
  if (edge.is_foreign_key() || edge.parent.table != edge.declared_parent || edge.parent.table == plan.start ||
      edge.parent.table == plan.root->name_key().table || linter.is_covered(plan, edge.child.table)) {
    return;
  }
  const auto& siblings = plan.table(edge.child.table).references;
  if (std::ranges::any_of(siblings, [&](int id) {
        const Edge& other = plan.edges[id];
        return other.enforced && other.child.text == edge.child.text &&
               other.parent.table == edge.parent.table;
      })) {
    return;
  }
  Finding finding = {Severity::notice,
                     "unguarded_link",
                     edge.child.table,
                     in_scope(plan, edge.describe()),
                     edge.describe() +
                         " is a link below the root: nothing refuses a row that is written to it "
                         "during or after the erasure.",
                     ""};
  if (can_be_foreign_key(linter, plan, edge)) {
    finding.fix = "ALTER TABLE " + pg::table_name(edge.child.table) + " ADD FOREIGN KEY (" +
                  pg::quote(edge.child.terms[0].column) + ") REFERENCES " +
                  pg::table_name(edge.parent.table) + " (" + pg::quote(edge.parent.terms[0].column) +
                  ") ON DELETE CASCADE NOT VALID;";
  } else {
    finding.message += " No foreign key can stand in, so its writers must call the guard.";
    finding.fix = "SELECT erasure.accept_finding(" + pg::literal(finding.name()) +
                  ", 'Its writers must call guard_" + name_of(plan.root->scope) + "');";
  }
  linter.add(finding);
}

}  // namespace

void check_edges(Linter& linter) {
  const Checks checks = read_null_checks();
  for (const catalog::PlanPtr& plan : linter.plans) {
    for (const Edge* edge : walked_edges(*plan)) {
      check_undecided(linter, *plan, *edge);
      for (const catalog::Step& step : edge->steps) check_detach(linter, *plan, *edge, step, checks);
      check_index(linter, catalog::children_of(*edge));
      // An erasure looks for other parents that hold the same value.
      if (!edge->parent_is_unique) check_index(linter, catalog::holders_of(edge->parent));
      check_guard(linter, *plan, *edge);
    }
  }
}

}  // namespace erasure::insight
