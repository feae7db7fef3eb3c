#include "erasure/catalog/edges.hpp"
#include "erasure/pg/compat.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"

extern "C" {
#include "nodes/parsenodes.h"
#include "parser/parser.h"
}

namespace erasure::catalog {
namespace {

bool leads_to_heir_of_root(const Plan& plan, const Edge& edge) {
  return plan.table(edge.child.table).inherits_from_root && edge.origin != Origin::inheritance;
}

Action default_action(const Plan& plan, const Edge& edge) {
  // A root row goes only by its own erasure, or by a rule that says so.
  const bool holds_roots = plan.table(edge.child.table).root_of || leads_to_heir_of_root(plan, edge);
  if (!holds_roots && edge.parent.table == plan.start && &edge == edge_of_subs(plan)) return Action::remove;
  switch (edge.on_delete) {
    case FKCONSTR_ACTION_SETNULL:
    case FKCONSTR_ACTION_SETDEFAULT:
      return Action::detach;
    case FKCONSTR_ACTION_NOACTION:
    case FKCONSTR_ACTION_RESTRICT:
      // The setting stands for a rule on each such key, so it goes no further than its author's rules could.
      return plan.root && plan.root->delete_undecided && !holds_roots &&
                     pg::call(pg::compat::owns_table, plan.root->registered_by, edge.child.table)
                 ? Action::remove
                 : Action::undecided;
    default:
      return holds_roots ? Action::undecided : Action::remove;
  }
}

Step make_step(const RuleEntry& rule, Oid table) {
  if (table != rule.child.oid && !(rule.condition.empty() && rule.assignments.empty()))
    check_heir(rule.child.oid, table);
  Step step{parse_action(rule.action), rule.name, parse_condition(table, rule.condition, rule.search_path),
            parse_assignments(table, rule.assignments, rule.search_path), rule.legal_basis};
  if (step.action == Action::anonymize && step.assignments.empty())
    pg::bad_argument("anonymize needs assignments");
  if (!step.updates() && !step.assignments.empty()) pg::bad_argument(rule.action + " takes no assignments");
  return step;
}

void check_detach(const Edge& edge, const Step& step) {
  if (edge.cleared_columns.empty()) {
    pg::bad_argument("detach cannot clear an expression; use anonymize, with assignments that do");
  }
  for (const std::string& name : cleared_by(edge, step)) {
    const Column column = find_column(edge.child.table, name).value_or(Column{});
    if (column.generated != '\0') pg::bad_argument("detach cannot clear generated column \"" + name + "\"");
    if (column.not_null && !edge.is_array())
      pg::bad_argument("detach would set column \"" + name + "\" to NULL, and it is NOT NULL");
  }
}

void add_tombstone(Plan& plan, const RuleEntry& rule) {
  if (rule.child.resolve() != plan.start)
    pg::bad_argument("only the registered root can have a rule with no key");
  Step step = make_step(rule, plan.start);
  if (step.action != Action::anonymize || !step.condition.empty()) {
    pg::bad_argument("a rule on the root itself must be anonymize, with no condition");
  }
  if (plan.tombstone) pg::bad_argument("the root already has rule \"" + plan.tombstone->rule + "\"");
  plan.tombstone = std::move(step);
}

std::vector<int> edges_of(const Plan& plan, const RuleEntry& rule) {
  return edges_on(plan, parse_key(rule.child.resolve(), rule.child_key, rule.search_path),
                  rule.parent.resolve());
}

void add_rule(Plan& plan, const RuleEntry& rule, bool with_fragments) {
  const std::vector<int> ids = edges_of(plan, rule);
  if (ids.empty())
    pg::bad_argument("no foreign key or link leads from that key to " + rule.parent.current_name());
  for (const int id : ids) {
    Edge& edge = plan.edges[id];
    Step step = with_fragments ? make_step(rule, edge.child.table)
                               : Step{parse_action(rule.action), rule.name, {}, {}, {}};
    if (with_fragments && step.action == Action::detach) check_detach(edge, step);
    // Further root rows are fenced as they leave the root's own table, which these never were in.
    if (step.deletes() && leads_to_heir_of_root(plan, edge)) step.action = Action::block;
    if (step.action == Action::remove_orphan) {
      edge.orphan_rules.push_back(std::move(step));
    } else if (!rule.condition.empty()) {
      edge.steps.insert(edge.steps.end() - 1, std::move(step));
    } else if (edge.fallback().rule.empty()) {
      edge.steps.back() = std::move(step);
    } else {
      pg::bad_argument("rules \"" + edge.fallback().rule + "\" and \"" + rule.name +
                       "\" both have no condition");
    }
  }
}

// An orphan goes only once nothing refers to it, and a tombstone does not go at all.
bool loses_referenced_rows(const Plan& plan, Oid table) {
  if (table == plan.start) return !plan.tombstone;
  return std::ranges::any_of(plan.table(table).references, [&](int id) {
    return plan.edges[id].may(Action::remove) && plan.table(plan.edges[id].parent.table).deletable;
  });
}

// The undecided edge that can only mean ownership: the one to the root, the only one, or the only
// required one. Where several could, a rule has to choose.
Edge* owning_edge(Plan& plan, Oid table) {
  std::vector<Edge*> edges;
  for (const int id : plan.table(table).references) {
    Edge& edge = plan.edges[id];
    if (edge.parent.table == table || !plan.table(edge.parent.table).deletable) continue;
    if (edge.may(Action::remove) && edge.parent.table == plan.start) return nullptr;
    if (edge.may(Action::remove) || edge.may(Action::undecided)) edges.push_back(&edge);
  }
  const auto prefer = [&](auto test) {
    if (std::ranges::any_of(edges, test)) std::erase_if(edges, std::not_fn(test));
  };
  prefer([&](const Edge* edge) { return edge->parent.table == plan.start; });
  prefer([&](const Edge* edge) { return is_not_null(table, edge->child.terms.back().column); });
  return edges.size() == 1 && !edges[0]->may(Action::remove) ? edges[0] : nullptr;
}

}  // namespace

bool decide_claimed_keys(Plan& plan, const std::vector<Claim>& claims) {
  std::vector<std::pair<Edge*, Step>> decisions;
  for (const Claim& claim : claims) {
    Edge* edge = plan.table(claim.table).root_of ? nullptr : owning_edge(plan, claim.table);
    Step step;
    // A stale claim is its participant's to report.
    if (edge != nullptr && !pg::trial([&] {
          step.condition = parse_condition(claim.table, claim.condition, claim.search_path);
        })) {
      decisions.emplace_back(edge, std::move(step));
    }
  }
  for (auto& [edge, step] : decisions) {
    if (step.condition.empty()) {
      edge->steps.back() = std::move(step);
    } else {
      edge->steps.insert(edge->steps.end() - 1, std::move(step));
    }
  }
  return !decisions.empty();
}

const char* name_of(Action action) {
  switch (action) {
    case Action::remove:
      return "delete";
    case Action::detach:
      return "detach";
    case Action::anonymize:
      return "anonymize";
    case Action::retain:
      return "retain";
    case Action::block:
      return "restrict";
    case Action::remove_orphan:
      return "delete_orphaned_parent";
    default:
      return "undecided";
  }
}

Action parse_action(const std::string& name) {
  for (const Action action : {Action::remove, Action::detach, Action::anonymize, Action::retain,
                              Action::block, Action::remove_orphan}) {
    if (name == name_of(action)) return action;
  }
  pg::bad_argument("unknown action \"" + name + "\"", {},
                   "Use delete, detach, anonymize, retain, restrict or delete_orphaned_parent.");
}

std::vector<std::string> cleared_by(const Edge& edge, const Step& step) {
  if (step.action != Action::detach) return {};
  std::vector<std::string> columns = edge.cleared_columns;
  if (!step.rule.empty() && columns.size() > 1) {
    // One NULL is enough to end a composite reference, so a rule leaves a tenant column alone.
    std::vector<std::string> nullable = columns;
    std::erase_if(nullable, [&](const std::string& column) { return is_not_null(edge.child.table, column); });
    if (!nullable.empty()) columns = nullable;
  }
  std::erase_if(columns,
                [&](const std::string& column) { return contains(step.assignments.columns, column); });
  return columns;
}

std::vector<std::string> assigned_by(const Edge& edge, const Step& step) {
  std::vector<std::string> columns = cleared_by(edge, step);
  columns.insert(columns.end(), step.assignments.columns.begin(), step.assignments.columns.end());
  return columns;
}

bool nulls_required_column(const Edge& edge, const Step& step) {
  return step.rule.empty() && edge.on_delete == FKCONSTR_ACTION_SETNULL &&
         std::ranges::any_of(edge.cleared_columns, [&](const std::string& column) {
           return is_not_null(edge.child.table, column);
         });
}

const Edge* edge_of_subs(const Plan& plan) {
  if (!plan.root) return nullptr;
  std::vector<const Edge*> edges;
  for (const int id : plan.table(plan.root->subject_from.table).references) {
    if (plan.edges[id].parent.table == plan.start) edges.push_back(&plan.edges[id]);
  }
  // Of several, an optional one (approved_by) cannot be what ties a sub to its person.
  if (edges.size() > 1) {
    std::erase_if(
        edges, [](const Edge* edge) { return !is_not_null(edge->child.table, edge->child.terms[0].column); });
  }
  // If a migration drops that key, another one must not take its place.
  const std::string& registered = plan.root->subject_key;
  return edges.size() == 1 && (registered.empty() || registered == edges[0]->child.text) ? edges[0] : nullptr;
}

std::string problem_of_subs(const Plan& plan) {
  if (!plan.root || plan.root->subject_from.terms.empty() || edge_of_subs(plan) != nullptr) return {};
  return "Key " + pg::table_name(plan.root->subject_from.table) + " (" + plan.root->subject_key +
         ") is no longer the one that ties a sub to its row of " + pg::table_name(plan.start) + ".";
}

std::vector<int> edges_on(const Plan& plan, const Key& child, Oid parent) {
  std::vector<int> ids;
  for (const Edge& edge : plan.edges) {
    if (edge.declared_on == child.table && (!OidIsValid(parent) || edge.declared_parent == parent) &&
        same_terms(edge.child, child)) {
      ids.push_back(edge.id);
    }
  }
  return ids;
}

void add_default_steps(Plan& plan) {
  for (Edge& edge : plan.edges) edge.steps.emplace_back().action = default_action(plan, edge);
}

void add_rules(Plan& plan, const std::vector<RuleEntry>& rules, bool with_fragments) {
  for (const RuleEntry& rule : rules) {
    add_problem(plan, rule.id, try_resolving(rule.describe(), rule.stale, [&] {
                  rule.child_key.empty() ? add_tombstone(plan, rule) : add_rule(plan, rule, with_fragments);
                }));
  }
}

void keep_stale_tombstone(Plan& plan, const std::vector<RuleEntry>& rules) {
  for (const RuleEntry& rule : rules) {
    if (plan.tombstone || !rule.child_key.empty() || rule.child.as_it_is().oid != plan.start) continue;
    Step& step = plan.tombstone.emplace(Step{Action::anonymize, rule.name, {}, {}, {}});
    const FragmentSettings settings(rule.search_path);
    const List* parsed =
        pg::call(raw_parser, ("UPDATE t SET " + rule.assignments).c_str(), RAW_PARSE_DEFAULT);
    const List* targets =
        reinterpret_cast<UpdateStmt*>(static_cast<RawStmt*>(linitial(parsed))->stmt)->targetList;
    for (int i = 0; i < list_length(targets); ++i) {
      const std::string column = static_cast<ResTarget*>(list_nth(targets, i))->name;
      if (find_column(plan.start, column)) step.assignments.columns.push_back(column);
    }
  }
}

void check_kept_references(Plan& plan, const std::vector<RuleEntry>& rules) {
  for (const RuleEntry& rule : rules) {
    if (rule.child_key.empty() || plan.problem_by_entry.contains(rule.id)) continue;
    if (rule.action != name_of(Action::retain) && rule.action != name_of(Action::anonymize)) continue;
    add_problem(plan, rule.id, try_resolving(rule.describe(), {}, [&] {
                  for (const int id : edges_of(plan, rule)) {
                    const Edge& edge = plan.edges[id];
                    const auto step = std::ranges::find(edge.steps, rule.name, &Step::rule);
                    if (edge.is_foreign_key() && loses_referenced_rows(plan, edge.parent.table) &&
                        !overlap(step->assignments.columns, edge.child.columns)) {
                      pg::bad_argument("its rows would keep a foreign key to a deleted row of " +
                                       pg::table_name(edge.parent.table));
                    }
                  }
                }));
  }
}

}  // namespace erasure::catalog
