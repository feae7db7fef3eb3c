#include "erasure/insight/linter.hpp"

#include <algorithm>

#include "erasure/core/naming.hpp"
#include "erasure/insight/export.hpp"
#include "erasure/insight/preview.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "utils/acl.h"
}

namespace erasure::insight {

using catalog::Action;
using catalog::Plan;
using catalog::Scope;

Linter::Linter(bool sample) : schema(read_schema()), reads_rows(sample) {
  for (const Scope scope : {Scope::subject, Scope::workspace}) {
    const auto root = catalog::find_root(scope);
    if (root && root->problem.empty()) plans.push_back(catalog::find_plan(scope));
  }
}

void Linter::add(Finding finding) {
  pg::check_interrupts();
  const std::string name = finding.name();
  findings.try_emplace(name, std::move(finding));
}

const Relation* Linter::find(Oid table) const {
  const auto found = schema.find(table);
  return found == schema.end() ? nullptr : &found->second;
}

bool Linter::has_edge(const Relation& table, const Column& column) const {
  const Plan& plan = *plans.front();
  return std::ranges::any_of(plan.table(table.oid).references, [&](int id) {
    return std::ranges::count(plan.edges[id].child.columns, column.name) > 0;
  });
}

bool Linter::is_covered(const Plan& plan, Oid table) const {
  if (plan.root->scope != Scope::workspace) return false;
  return about_to_be_covered_.contains(table) ||
         std::ranges::any_of(plan.table(table).references, [&](int id) {
           const catalog::Edge& edge = plan.edges[id];
           const Column* column = only_column(*this, edge);
           const bool goes = edge.fallback().deletes() || edge.fallback().action == Action::undecided;
           return edge.parent.table == plan.start && goes && edge.steps.size() == 1 &&
                  edge.condition.empty() && column != nullptr && column->not_null;
         });
}

bool Linter::would_matter(const Relation& child, Oid parent) const {
  return std::ranges::any_of(plans, [&](const catalog::PlanPtr& plan) {
    return (parent == plan->start || plan->table(parent).deletable) && !is_covered(*plan, child.oid);
  });
}

bool Linter::shares_orphan(const Plan& plan, Oid child, Oid parent) const {
  const bool goes_with_owner =
      parent == plan.start || std::ranges::any_of(plan.table(parent).references, [&](int id) {
        return plan.edges[id].may(Action::remove) && plan.table(plan.edges[id].parent.table).deletable;
      });
  if (goes_with_owner) return false;
  // address_notes is part of an address, and refers to nothing else. A warehouse merely has one.
  const Relation* above = find(parent);
  const Relation* below = find(child);
  const auto first_word = [](const std::string& noun) { return noun.substr(0, noun.find('_')); };
  const bool is_part = above != nullptr && below != nullptr &&
                       first_word(above->noun) == first_word(below->noun) &&
                       std::ranges::all_of(plan.table(child).references, [&](int id) {
                         return plan.edges[id].parent.table == parent && plan.edges[id].orphan_rules.empty();
                       });
  return !is_part;
}

Action Linter::suitable_action(const Plan& plan, Oid child, const Column* column, Oid parent) const {
  const bool is_root = std::ranges::any_of(plans, [&](const auto& other) { return other->start == child; });
  if (shares_orphan(plan, child, parent)) return Action::block;
  if (column == nullptr) return is_root ? Action::block : Action::remove;
  if (column->is_array) return Action::detach;

  const std::string stem = stem_of(*column);
  if (is_root || core::means_participant(stem)) return column->not_null ? Action::block : Action::detach;
  if (column->not_null) return Action::remove;

  // A reference that may be NULL still owns its row if it is named plainly and nothing else does.
  const Relation* above = find(parent);
  const bool named_plainly = above != nullptr && (stem == above->noun || above->noun.ends_with("_" + stem));
  if (parent == plan.start) {
    const bool owns = plan.root->scope == Scope::subject ? core::means_owner(stem) : core::means_tenant(stem);
    return named_plainly || owns ? Action::remove : Action::detach;
  }
  if (plan.root->scope == Scope::subject && core::means_owner(stem) && stands_for_person(plan, parent))
    return Action::remove;
  // A mention in an array makes nobody the owner.
  const bool has_owner = std::ranges::any_of(plan.table(child).references, [&](int id) {
    return plan.table(plan.edges[id].parent.table).root_of && !plan.edges[id].is_array();
  });
  return named_plainly && !has_owner && child != parent ? Action::remove : Action::detach;
}

const Column* only_column(const Linter& linter, const catalog::Edge& edge) {
  const Relation* child = linter.find(edge.child.table);
  return child != nullptr && edge.child.terms.size() == 1 ? child->find(edge.child.terms[0].column) : nullptr;
}

std::string blank_for(const Column& column, bool holds_address) {
  if (!column.not_null) return "NULL";
  // A check or a domain may demand the form of an address. This one has 51 characters.
  if ((holds_address || core::looks_like_email(column.words)) && column.family == Family::text &&
      !column.is_array && (column.length < 0 || column.length >= 51)) {
    return "gen_random_uuid()::text || '@erased.invalid'";
  }
  if (column.in_unique_key) {
    const bool fits_uuid =
        column.family == Family::text && !column.is_array && (column.length < 0 || column.length >= 12);
    if (!fits_uuid) return "";
    return column.length < 0 || column.length >= 36
               ? "gen_random_uuid()::text"
               : "right(gen_random_uuid()::text, " + std::to_string(column.length) + ")";
  }
  if (column.is_array || column.family == Family::json) return "'{}'";
  if (column.family == Family::address) return "'0.0.0.0'";
  return column.family == Family::date ? "'1970-01-01'" : "''";
}

void ask_whose(Finding& finding, const std::string& doubt, const std::string& deleting) {
  const auto commented = [](const std::string& sql) {
    std::string lines;
    // A name can hold a line break too.
    for (const char letter : "\n" + sql) {
      lines += letter;
      if (letter == '\n' || letter == '\r') lines += "--   ";
    }
    return lines;
  };
  finding.message += " " + doubt + " Decide whose they are.";
  finding.fix = "-- Decide whose these rows are, and run one of the two.\n-- If they must stay:" +
                commented(finding.fix) +
                "\n-- If they go, with all that hangs below them:" + commented(deleting);
}

std::string in_scope(const Plan& plan, const std::string& about) {
  return name_of(plan.root->scope) + (" " + about);
}

std::string rule_call(const Plan& plan, Oid child, const std::string& key, Oid parent,
                      const catalog::Step& step) {
  std::vector<std::string> arguments = {
      pg::literal(name_of(plan.root->scope)), pg::literal(pg::table_name(child)),
      key.empty() ? "NULL" : pg::literal(key), pg::literal(name_of(step.action))};
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) arguments.push_back(name + " => " + pg::literal(value));
  };
  add("assignments", step.assignments.sql);
  add("condition", readable(step.condition));
  add("legal_basis", step.legal_basis);
  add("parent", key.empty() ? "" : pg::table_name(parent));
  add("name", step.rule == "default" ? "" : step.rule);
  return "SELECT erasure.set_rule(" + pg::join(arguments) + ");";
}

bool may_read(const Relation& table, const Column& column) {
  return !table.is_foreign && pg::guard([&] {
    bool is_missing = false;
    return pg_class_aclcheck_ext(table.oid, GetUserId(), ACL_SELECT, &is_missing) == ACLCHECK_OK ||
           pg_attribute_aclcheck_ext(table.oid, column.number, GetUserId(), ACL_SELECT, &is_missing) ==
               ACLCHECK_OK;
  });
}

std::vector<std::vector<std::optional<std::string>>> sample_rows(const std::string& sql,
                                                                 const std::vector<std::string>& values) {
  pg::Result result;
  // The rollback frees the table's lock. A policy that errs, or a table dropped meanwhile, gives no sample.
  pg::trial([&] { result = pg::query_as(GetUserId(), pg::kSafeSearchPath, sql, {values}); });
  std::vector<std::vector<std::optional<std::string>>> rows;
  for (const pg::Row& row : result) {
    auto& cells = rows.emplace_back();
    for (const pg::Value& cell : row) cells.push_back(cell.optional_text());
  }
  return rows;
}

}  // namespace erasure::insight
