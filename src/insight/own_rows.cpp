// Decides whose a row is. A table's owner keys are its edges to a person. A row belongs to the person
// that they name; only if they name nobody does it belong to the owner of the row above it.
#include <algorithm>
#include <set>
#include <tuple>

#include "erasure/catalog/relations.hpp"
#include "erasure/core/naming.hpp"
#include "erasure/insight/export.hpp"
#include "erasure/insight/preview.hpp"
#include "erasure/insight/schema.hpp"
#include "erasure/pg/names.hpp"

extern "C" {
#include "utils/lsyscache.h"
}

namespace erasure::insight {
namespace {

using catalog::Action;
using catalog::Edge;
using catalog::Fragment;
using catalog::Plan;

// Whether the step treats its rows as part of the row that they refer to.
bool follows(const catalog::Step& step) {
  return !step.updates();
}

bool is_strong(const Edge& edge) {
  return edge.may(Action::remove) || edge.may(Action::anonymize) || edge.may(Action::retain);
}

void narrow(Fragment& condition, const std::string& sql, const Fragment& source) {
  condition.sql = "(" + (condition.empty() ? "" : condition.sql + " AND ") + sql + ")";
  condition.columns.insert(condition.columns.end(), source.columns.begin(), source.columns.end());
  if (condition.search_path.empty()) condition.search_path = source.search_path;
}

void require_nobody_in(Fragment& condition, const Edge& owner, bool zero_is_nobody = false) {
  std::vector<std::string> tests;
  for (const catalog::Term& term : owner.child.terms) {
    tests.push_back("(" + term.sql + ") IS NULL");
    if (zero_is_nobody) tests.push_back("pg_catalog.concat(" + term.sql + ") IN ('', '0')");
  }
  if (!owner.condition.empty()) tests.push_back(owner.condition.sql + " IS NOT TRUE");
  const std::string& path = owner.child.is_plain() ? owner.condition.search_path : owner.child.search_path;
  narrow(condition, "(" + pg::join(tests, " OR ") + ")", {"", owner.child.columns, path});
}

// A guest's comment has no author_id, and names its author in author_email or guest_name.
void require_no_guest(Fragment& condition, const Edge& owner, const std::string& stem) {
  for (const Column& column : read_relation(owner.child.table).columns) {
    const bool is_of_owner = column.words.starts_with(stem + "_") || column.words.starts_with("guest_");
    if (is_of_owner && column.family == Family::text && !column.is_array &&
        !core::looks_like_trace(column.words) &&
        (column.words.ends_with("_name") || core::looks_personal(column.words))) {
      narrow(condition, "pg_catalog.concat(" + pg::quote(column.name) + ") = ''", {"", {column.name}, ""});
    }
  }
}

std::string stem_of(const Edge& edge) {
  if (edge.child.columns.empty()) return {};
  return core::reference_stem(core::snake_case(edge.child.columns.back())).value_or("");
}

// A key such as approved_by or assignee_id, whose person only had a part in the row.
bool names_participant(const Edge& edge) {
  return core::means_participant(stem_of(edge)) && !core::means_maker(stem_of(edge));
}

// orders.user_id, but not teams.owner_id.
bool is_named_after_parent(const Edge& edge) {
  const std::string noun = core::singular(core::snake_case(pg::bare_table_name(edge.declared_parent)));
  return ("_" + noun).ends_with("_" + stem_of(edge));
}

bool names_author(const Edge* edge) {
  return edge->condition.empty() && (core::means_owner(stem_of(*edge)) || is_named_after_parent(*edge));
}

bool refers_to_address(const Edge& edge) {
  return !edge.is_foreign_key() && edge.parent.columns.size() == 1 &&
         core::looks_like_email(core::snake_case(edge.parent.columns[0]));
}

// By convention the owner comes first: sender before recipient, follower before followee.
std::vector<const Edge*> assumed_owners(const Plan& plan, Oid table) {
  const auto is_direct = [&](const Edge* edge) { return edge->declared_parent == plan.start; };
  std::vector<const Edge*> edges;
  for (const int id : plan.table(table).references) {
    const Edge& edge = plan.edges[id];
    if (is_direct(&edge) || (edge.declared_parent != table && stands_for_person(plan, edge.declared_parent)))
      edges.push_back(&edge);
  }
  // Beside user_id or author_id, an address or the link of a type and id pair says only whom the row is
  // about.
  std::vector<const Edge*> topics;
  if (std::ranges::any_of(edges, names_author)) {
    std::erase_if(edges, [&](const Edge* edge) {
      const bool is_topic =
          !names_author(edge) &&
          (refers_to_address(*edge) || (!edge->condition.empty() && !core::means_owner(stem_of(*edge))));
      if (is_topic && is_strong(*edge)) topics.push_back(edge);
      return is_topic;
    });
  }
  // Where some edge passes the test, drops the others among those that `competes` selects.
  const auto prefer = [&](auto test, auto competes) {
    if (std::ranges::any_of(edges, test))
      std::erase_if(edges, [&](const Edge* edge) { return competes(edge) && !test(edge); });
  };
  const auto any = [](const Edge* /*edge*/) { return true; };
  prefer([](const Edge* edge) { return !names_participant(*edge); }, any);
  // An edge that only detaches counts where the table has no better one.
  prefer([&](const Edge* edge) { return is_direct(edge) && is_strong(*edge); }, any);
  prefer([&](const Edge* edge) { return !is_direct(edge) && is_strong(*edge); }, std::not_fn(is_direct));
  const bool has_plain_key =
      std::ranges::any_of(edges, [](const Edge* edge) { return is_named_after_parent(*edge); });
  const std::string noun = core::singular(core::snake_case(pg::bare_table_name(table)));
  const bool has_addressee = noun.ends_with("notification") ||
                             (!core::looks_like_log(noun) && std::ranges::any_of(edges, names_author));
  std::ranges::sort(edges, {}, [&](const Edge* edge) {
    const auto& columns = edge->child.columns;
    // A notification is its recipient's, and a membership its user's, whoever brought them about.
    const bool yields =
        stem_of(*edge) == "actor" ? has_addressee : has_plain_key && core::means_arranger(stem_of(*edge));
    return std::tuple(!is_direct(edge), yields,
                      columns.empty() ? 0 : pg::call(get_attnum, table, columns.back().c_str()), edge->id);
  });
  edges.insert(edges.end(), topics.begin(), topics.end());
  return edges;
}

struct Owners {
  std::vector<const Edge*> edges;
  bool declared = false;  // then each one counts, and not only the first that names someone
};

Owners owners_of(const Plan& plan, Oid table, const ExportSettings& settings) {
  const auto entry = settings.tables.find(table);
  if (entry == settings.tables.end() || !entry->second.owner_keys) return {assumed_owners(plan, table)};
  Owners owners = {{}, true};
  for (const int id : plan.table(table).references) {
    if (std::ranges::count(*entry->second.owner_keys, owner_name(plan.edges[id].child)) > 0)
      owners.edges.push_back(&plan.edges[id]);
  }
  return owners;
}

void rewrite_owner(Edge& edge, const Edge& original, const Owners& owners) {
  for (const Edge* earlier : owners.edges) {
    // A link's edges to the parent and to its heirs are one key.
    if (owners.declared ||
        (earlier->child.text == original.child.text && earlier->declared_parent == original.declared_parent))
      break;
    // With no foreign key, a guest's row often holds 0. It names the subject too, so it is no stranger's.
    require_nobody_in(edge.condition, *earlier,
                      !earlier->is_foreign_key() && earlier->child.terms.size() == 1);
  }
  // What hangs below a row that merely names the person, such as a company that they created, is not theirs.
  for (catalog::Step& step : edge.steps) {
    const bool with_children = owners.declared || step.deletes() || step.action == Action::retain ||
                               (step.action == Action::block && original.may(Action::remove)) ||
                               (!step.updates() && is_named_after_parent(original));
    step.action = with_children ? Action::remove : Action::retain;
    step.assignments = {};
  }
}

void rewrite_lower(Edge& edge, const Owners& owners) {
  for (const Edge* owner : owners.edges) {
    require_nobody_in(edge.condition, *owner);
    if (owner->condition.empty()) require_no_guest(edge.condition, *owner, stem_of(*owner));
  }
  if (!std::ranges::all_of(edge.steps, follows)) {
    Fragment cases = {"CASE", {}, {}};
    for (const catalog::Step& step : edge.steps) {
      cases.sql += " WHEN " + (step.condition.empty() ? "true" : step.condition.sql) +
                   (follows(step) ? " THEN true" : " THEN false");
      if (cases.search_path.empty()) cases.search_path = step.condition.search_path;
    }
    narrow(edge.condition, cases.sql + " END", cases);
  }
  edge.steps = {catalog::Step{Action::remove, edge.fallback().rule, {}, {}, {}}};
}

// False if the edge leads to no row of the subject's.
bool rewrite(Edge& edge, const Edge& original, const Plan& plan, const Owners& owners) {
  edge.orphan_rules.clear();
  if (edge.origin == catalog::Origin::inheritance) return true;
  const auto root_of = plan.table(edge.child.table).root_of;
  if (root_of == catalog::Scope::subject || (root_of && !edge.may(Action::remove))) return false;
  if (std::ranges::count(owners.edges, &original) > 0) {
    rewrite_owner(edge, original, owners);
    return true;
  }
  if (edge.declared_parent == plan.start || std::ranges::none_of(edge.steps, follows)) return false;
  rewrite_lower(edge, owners);
  return true;
}

}  // namespace

bool stands_for_person(const Plan& plan, Oid table) {
  if (table == plan.root->subject_from.table) return true;
  std::vector<std::string> columns;
  bool has_person = false;
  for (const int id : plan.table(table).references) {
    const Edge& edge = plan.edges[id];
    has_person = has_person || edge.parent.table == plan.start;
    columns.insert(columns.end(), edge.child.columns.begin(), edge.child.columns.end());
  }
  return has_person && catalog::is_unique(table, columns);
}

catalog::PlanPtr own_rows_plan(const Plan& plan, const ExportSettings& settings) {
  Plan own = plan;
  own.tombstone.reset();
  own.edges.clear();
  std::map<Oid, Owners> owners;
  for (const Edge& original : plan.edges) {
    pg::check_interrupts();
    const Oid child = original.child.table;
    if (!owners.contains(child)) owners[child] = owners_of(plan, child, settings);
    Edge edge = original;
    if (rewrite(edge, original, plan, owners[child])) own.edges.push_back(std::move(edge));
  }
  catalog::index_plan(own);
  return std::make_shared<const Plan>(std::move(own));
}

}  // namespace erasure::insight
