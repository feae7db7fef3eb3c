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

namespace {

// Whether the key's text, as `value`, passes the test in one of the table's first rows.
bool has_spelling(const Relation* table, const std::string& key, const std::string& test) {
  return !sample_rows("SELECT FROM (SELECT concat(" + key + ") FROM " + catalog::from_item(table->oid) +
                      " LIMIT " + std::to_string(kSpellingSampleRows) + ") sample(value) WHERE " + test +
                      " LIMIT 1")
              .empty();
}

// People type an address in any letter case. The keys ignore what the tables' first rows vary in, and
// otherwise stay as they are, so that their indexes serve.
void use_one_spelling(Candidate& link) {
  for (const std::string function : {"btrim", "lower"}) {
    const std::string differs = "value <> " + function + "(value)";
    if (!has_spelling(link.child, link.child_key, differs) &&
        !has_spelling(link.parent, link.parent_key, differs))
      continue;
    link.child_key = function + "(" + link.child_key + ")";
    link.parent_key = function + "(" + link.parent_key + ")";
  }
}

// Some clients write a UUID in capitals, and a root that keeps its own as text would not match those.
void use_small_uuids(Candidate& link) {
  const std::string in_capitals = "value ~ '^[0-9A-F]{8}-[0-9A-F-]{27}$' AND value <> lower(value)";
  if (has_spelling(link.child, link.child_key, in_capitals) &&
      !has_spelling(link.parent, link.parent_key, in_capitals))
    link.child_key = "lower(" + link.child_key + ")";
}

// The condition for rows that only mention an address, since another column says whose they are.
// It is empty for all rows, and absent for none.
std::optional<std::string> rows_with_another_owner(const Candidate& link) {
  std::string_view role = link.column->words;
  if (role.ends_with("_email")) role = role.substr(0, role.rfind('_'));
  if (core::means_participant(role)) return "";
  std::vector<std::string> tests;
  for (const Column& column : link.child->columns) {
    const std::string stem = core::reference_stem(column.words).value_or(column.words);
    const bool is_owner = core::means_owner(stem) || stem == link.parent->noun;
    if (!is_owner || stem == column.words || column.is_array || &column == link.column) continue;
    // A guest's row holds the default, 0.
    const bool has_sentinel = column.family == Family::integer && column.has_default && !column.is_unique;
    if (column.not_null && !has_sentinel) return "";
    tests.push_back(pg::quote(column.name) + (has_sentinel ? " > 0" : " IS NOT NULL"));
  }
  return tests.empty() ? std::nullopt : std::optional(pg::join(tests, " OR "));
}

// Such rows lose the address and stay. The subject's own still go by their owner key.
std::string spare_other_owners(const Plan& plan, const Candidate& link) {
  const auto condition = rows_with_another_owner(link);
  if (!condition) return {};
  const std::string blank = blank_for(*link.column);
  catalog::Step step;
  step.action = blank.empty() ? Action::block : Action::anonymize;
  if (!blank.empty()) step.assignments.sql = pg::quote(link.column->name) + " = " + blank;
  step.condition.sql = *condition;
  if (!condition->empty()) step.rule = "owned";
  return "\n" + rule_call(plan, link.child->oid, link.child_key, link.parent->oid, step);
}

}  // namespace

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

  const std::string stem = core::reference_stem(column->words).value_or(column->words);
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
  const bool has_owner = std::ranges::any_of(plan.table(child).references, [&](int id) {
    return plan.table(plan.edges[id].parent.table).root_of.has_value();
  });
  return named_plainly && !has_owner && child != parent ? Action::remove : Action::detach;
}

void Linter::suggest(const Candidate& found, const char* code, const std::string& reason) {
  const bool is_address = core::looks_like_email(found.key->words);
  Candidate link = found;
  if (reads_rows && found.key->family == Family::text && !found.column->is_array &&
      found.column->family >= Family::text && may_read(*found.child, *found.column) &&
      may_read(*found.parent, *found.key)) {
    (is_address ? use_one_spelling : use_small_uuids)(link);
  }
  const Oid child = link.child->oid;
  const Oid parent = link.parent->oid;
  std::string fix = "SELECT erasure.link(" + pg::literal(pg::table_name(child)) + ", " +
                    pg::literal(link.child_key) + ", " + pg::literal(pg::table_name(parent)) + ", " +
                    pg::literal(link.parent_key) +
                    (link.condition.empty() ? "" : ", " + pg::literal(link.condition)) + ");";
  bool leaves_data = false;
  for (const catalog::PlanPtr& plan : plans) {
    if (parent != plan->start && !plan->table(parent).deletable) continue;
    // A row that holds an address, or that a type column or a document gives to the parent, is about it.
    const bool is_about = !link.condition.empty() || link.column->family == Family::json || is_address;
    const bool may_go = !shares_orphan(*plan, child, parent) && !link.column->is_array &&
                        !plan->table(child).root_of && child != parent;
    Action action = is_about && may_go ? Action::remove : suitable_action(*plan, child, link.column, parent);
    // Only a plain column can be detached. One that is read in another spelling is blanked instead.
    const std::string column = pg::quote(link.column->name);
    if (action == Action::detach && link.child_key != column)
      action = found.child_key == column ? Action::anonymize : Action::block;

    leaves_data = leaves_data || parent == plan->start || action == Action::remove;
    if (action != Action::remove) {
      catalog::Step step;
      step.action = action;
      if (action == Action::anonymize) step.assignments.sql = column + " = NULL";
      fix += "\n" + rule_call(*plan, child, link.child_key, parent, step);
    } else if (is_address && plan->root->scope == Scope::subject && link.column->family == Family::text) {
      fix += spare_other_owners(*plan, link);
    } else if (parent == plan->start && plan->root->scope == Scope::workspace && link.column->not_null &&
               link.condition.empty()) {
      about_to_be_covered_.insert(child);
    }
  }
  if (!leaves_data) return;
  const std::string key = pg::table_name(child) + " (" + found.child_key + ")";
  add({Severity::warning, code, child, key + (found.condition.empty() ? "" : " where " + found.condition),
       key + " has no edge, but may refer to " + pg::table_name(parent) + ": " + reason + ".", fix});
}

const Column* only_column(const Linter& linter, const catalog::Edge& edge) {
  const Relation* child = linter.find(edge.child.table);
  return child != nullptr && edge.child.terms.size() == 1 ? child->find(edge.child.terms[0].column) : nullptr;
}

std::string blank_for(const Column& column) {
  if (!column.not_null) return "NULL";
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
