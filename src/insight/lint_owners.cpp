// Whose a row may be, judged by names and keys, so that a fix takes nobody else's.
#include <algorithm>

#include "erasure/core/naming.hpp"
#include "erasure/core/text.hpp"
#include "erasure/insight/export.hpp"
#include "erasure/insight/linter.hpp"

namespace erasure::insight {
namespace {

using catalog::Plan;

bool is_person(const Plan& plan, Oid table) {
  return table == plan.start ||
         (plan.root->scope == catalog::Scope::subject && stands_for_person(plan, table));
}

bool names_owner(const Linter& linter, const Plan& plan, const Relation& table, const Column& column) {
  const std::string stem = stem_of(column);
  if (column.is_array || core::means_participant(stem)) return false;
  const Relation* root = linter.find(plan.start);
  // A bare "author" of type text is a name to show.
  const bool holds_key = stem != column.words || column.family < Family::text;
  return (holds_key && (core::means_owner(stem) || (root != nullptr && stem == root->noun))) ||
         has_type_column(table, column) || std::ranges::any_of(plan.table(table.oid).references, [&](int id) {
           const catalog::Edge& edge = plan.edges[id];
           return only_column(linter, edge) == &column && is_person(plan, edge.parent.table);
         });
}

// The tables that refer to this one by a key or a column's name, and all that have keys to those.
std::vector<const Relation*> tables_below(const Linter& linter, const Plan& plan, const Relation& top) {
  std::vector<const Relation*> below;
  std::set<const Relation*> seen = {nullptr};
  const auto add = [&](const Relation* table) {
    if (seen.insert(table).second) below.push_back(table);
  };
  const auto add_referrers = [&](Oid table) {
    for (const int id : plan.table(table).referrers) add(linter.find(plan.edges[id].child.table));
  };
  add_referrers(top.oid);
  const std::string reference = top.noun + "_id";
  for (const auto& [oid, table] : linter.schema) {
    if (oid != top.oid && std::ranges::count(table.columns, reference, &Column::words) > 0) add(&table);
  }
  for (size_t done = 0; done < below.size();) add_referrers(below[done++]->oid);
  return below;
}

// "billing" for billing_email.
std::string_view role_of(const Column& address) {
  const std::string_view words = address.words;
  return words.ends_with("_email") ? words.substr(0, words.rfind('_')) : words;
}

bool is_owners_address(const Column& column) {
  return column.family == Family::text && !column.is_array &&
         (column.words == "email" || column.words == "email_address" ||
          (core::looks_like_email(column.words) && core::means_owner(role_of(column))));
}

bool lists_members(const Relation* table) {
  return core::contains(" member membership user ",
                        " " + table->noun.substr(table->noun.rfind('_') + 1) + " ");
}

}  // namespace

std::string stem_of(const Column& column) {
  return core::reference_stem(column.words).value_or(column.words);
}

std::optional<std::string> rows_with_another_owner(const Linter& linter, const Plan& plan,
                                                   const Candidate& link) {
  if (core::means_participant(role_of(*link.column))) return "";
  std::vector<std::string> tests;
  for (const Column& column : link.child->columns) {
    if (&column == link.column || !names_owner(linter, plan, *link.child, column)) continue;
    // A guest's row holds the default, 0.
    const bool has_sentinel = column.family == Family::integer && column.has_default && !column.is_unique;
    if (column.not_null && !has_sentinel) return "";
    tests.push_back(pg::quote(column.name) + (has_sentinel ? " > 0" : " IS NOT NULL"));
  }
  return tests.empty() ? std::nullopt : std::optional(pg::join(tests, " OR "));
}

bool has_owners_address(const Candidate& link) {
  return !is_owners_address(*link.column) && !core::means_owner(link.column->words) &&
         std::ranges::any_of(link.child->columns, is_owners_address);
}

bool may_be_shared(const Linter& linter, const Plan& plan, const Relation& table, const Column& key,
                   Oid parent) {
  const Relation* person = linter.find(parent);
  // A profile is the person, whatever refers to it.
  if (plan.root->scope != catalog::Scope::subject || person == nullptr || !is_person(plan, parent) ||
      key.in_primary_key || is_person(plan, table.oid)) {
    return false;
  }
  const std::vector<const Relation*> below = tables_below(linter, plan, table);
  const auto has_owner = [&](const Relation* lower) {
    return std::ranges::any_of(lower->columns, [&](const Column& column) {
      return names_owner(linter, plan, *lower, column) || core::means_maker(stem_of(column));
    });
  };
  // A post is its author's, whoever replies. An owner may only be in charge, as a team's user_id is.
  const std::string stem = stem_of(key);
  const bool is_authors =
      (core::means_owner(stem) && stem != "owner") || ("_" + person->noun).ends_with("_" + stem);
  return std::ranges::any_of(below, [&](const Relation* lower) {
    return (!is_authors || lists_members(lower)) && has_owner(lower);
  });
}

}  // namespace erasure::insight
