#include "erasure/catalog/plan.hpp"

#include <array>

#include "erasure/catalog/edges.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/pg/names.hpp"

namespace erasure::catalog {
namespace {

void list_tables(Plan& plan) {
  plan.tables.clear();
  const auto table = [&](Oid oid) -> Table& {
    watch_constraints(oid);
    Table& entry = plan.tables[oid];
    entry.oid = oid;
    return entry;
  };
  int id = 0;
  for (Edge& edge : plan.edges) {
    edge.id = id++;
    table(edge.parent.table).referrers.push_back(edge.id);
    table(edge.child.table).references.push_back(edge.id);
  }
  if (OidIsValid(plan.start)) table(plan.start);
  for (const Scope scope : {Scope::workspace, Scope::subject}) {
    const auto root = find_root(scope);
    if (!root || !OidIsValid(root->table)) continue;
    table(root->table).root_of = scope;
    for (const Oid heir : heirs_of(root->table)) table(heir).inherits_from_root = true;
  }
  if (plan.root && OidIsValid(plan.start)) table(plan.start).root_of = plan.root->scope;
}

void mark_reach(Plan& plan) {
  for (auto& [oid, table] : plan.tables) table.reached = table.deletable = false;
  std::vector<Oid> pending;
  const auto reach = [&](Oid oid, bool deletable) {
    Table& table = plan.tables.at(oid);
    if ((deletable && !table.deletable) || !table.reached) pending.push_back(oid);
    table.reached = true;
    table.deletable = table.deletable || deletable;
  };
  if (OidIsValid(plan.start)) reach(plan.start, true);
  while (!pending.empty()) {
    const Table& table = plan.tables.at(pending.back());
    pending.pop_back();
    for (const int id : table.references) {
      if (!plan.edges[id].orphan_rules.empty()) reach(plan.edges[id].parent.table, true);
    }
    if (!table.deletable) continue;
    for (const int id : table.referrers)
      reach(plan.edges[id].child.table, plan.edges[id].may(Action::remove));
  }
}

// Depth first, with its own stack: a table is listed once all that refer to it are.
void order_tables(Plan& plan) {
  plan.children_first.clear();
  plan.protecting_edges.clear();
  std::unordered_set<Oid> seen{plan.start};
  const auto visit = [&](Oid first) {
    std::vector<std::pair<Oid, size_t>> stack{{first, 0}};
    while (!stack.empty()) {
      auto& [oid, next] = stack.back();
      const Table& table = plan.table(oid);
      if (table.deletable && next < table.referrers.size()) {
        const Oid child = plan.edges[table.referrers[next++]].child.table;
        if (seen.insert(child).second) stack.emplace_back(child, 0);
      } else {
        if (oid != plan.start) plan.children_first.push_back(oid);
        stack.pop_back();
      }
    }
  };
  if (!OidIsValid(plan.start)) return;
  visit(plan.start);
  for (const Edge& edge : plan.edges) {
    if (plan.table(edge.parent.table).reached && seen.insert(edge.parent.table).second)
      visit(edge.parent.table);
    if (plan.table(edge.parent.table).deletable && (edge.may(Action::block) || edge.may(Action::retain)))
      plan.protecting_edges.push_back(edge.id);
  }
  plan.children_first.push_back(plan.start);
  int position = 0;
  for (const Oid table : plan.children_first) plan.tables.at(table).position = position++;
}

size_t fingerprint_of(const Plan& plan) {
  std::string text;
  const auto add_key = [&](const Key& key) {
    text += std::to_string(key.table) + key.text;
    for (const Term& term : key.terms)
      text += std::to_string(term.type) + "/" + std::to_string(term.collation);
  };
  const auto add_step = [&](const Step& step) {
    text += name_of(step.action) + step.rule + step.condition.sql + step.assignments.sql + step.legal_basis;
  };
  if (plan.root) add_key(plan.root->key);
  if (plan.tombstone) add_step(*plan.tombstone);
  for (const Edge& edge : plan.edges) {
    if (!plan.table(edge.parent.table).reached) continue;
    add_key(edge.child);
    add_key(edge.parent);
    text += edge.constraint + edge.on_delete + edge.condition.sql + (edge.skips_blanks ? "+" : "");
    std::ranges::for_each(edge.steps, add_step);
    std::ranges::for_each(edge.orphan_rules, add_step);
  }
  return std::hash<std::string>{}(text + pg::join(plan.problems));
}

// Rows that an erasure would keep when their link's parent goes are kept by any other deletion too.
void adopt_rules_of_links(Plan& plan) {
  mark_reach(plan);
  const auto is_reached_link = [&](const Edge& edge) {
    return !edge.is_foreign_key() && plan.table(edge.parent.table).deletable;
  };
  if (std::ranges::none_of(plan.edges, is_reached_link)) return;
  for (const Scope scope : {Scope::workspace, Scope::subject}) {
    if (!find_root(scope)) continue;
    const PlanPtr ruled = usable_plan(scope);
    for (const Edge& link : ruled->edges) {
      if (link.is_foreign_key() || std::ranges::all_of(link.steps, &Step::deletes)) continue;
      for (const int id : plan.table(link.child.table).references) {
        Edge& edge = plan.edges[id];
        if (edge.origin == link.origin && edge.parent.table == link.parent.table &&
            edge.child.text == link.child.text)
          edge.steps = link.steps;
      }
    }
  }
}

PlanPtr build(Plan plan, const std::vector<RuleEntry>& rules, bool with_fragments) {
  const pg::ScratchMemory scratch;
  add_foreign_keys(plan);
  add_links(plan, !with_fragments);
  add_inheritors_of_root(plan);
  list_tables(plan);
  add_default_steps(plan);
  add_rules(plan, rules, with_fragments);
  if (!plan.root && OidIsValid(plan.start)) adopt_rules_of_links(plan);
  if (!with_fragments) keep_stale_tombstone(plan, rules);
  mark_reach(plan);
  const std::vector<Claim> claims = plan.root ? read_claims(plan.root->scope) : std::vector<Claim>();
  while (decide_claimed_keys(plan, claims)) mark_reach(plan);
  if (with_fragments) check_kept_references(plan, rules);
  order_tables(plan);
  plan.fingerprint = fingerprint_of(plan);
  return std::make_shared<const Plan>(std::move(plan));
}

Plan empty_plan(Scope scope) {
  Plan plan;
  plan.generation = generation();
  plan.root = find_root(scope);
  if (plan.root) {
    plan.start = plan.root->table;
    plan.search_path = plan.root->search_path;
  }
  return plan;
}

PlanPtr usable(PlanPtr plan) {
  if (const std::string problem = problem_of_subs(*plan); !problem.empty())
    pg::refuse(pg::kMisconfigured, problem, "Put its foreign key or link back.");
  if (!plan->problems.empty()) {
    pg::refuse(pg::kMisconfigured, pg::join(plan->problems, "\n"),
               "Set each of these again to fit the schema, or remove them with erasure.drop_stale_rules().");
  }
  return plan;
}

}  // namespace

bool Edge::may(Action action) const {
  return std::ranges::find(steps, action, &Step::action) != steps.end();
}

bool Edge::may_read_tables() const {
  return condition.may_read_tables ||
         std::ranges::any_of(steps, [](const Step& step) { return step.condition.may_read_tables; });
}

std::string Edge::describe() const {
  return pg::table_name(child.table) + " (" + child.text + (is_foreign_key() ? ") -> " : ") ~> ") +
         pg::table_name(parent.table);
}

const Table& Plan::table(Oid oid) const {
  static const Table kUnconnected;
  const auto found = tables.find(oid);
  return found != tables.end() ? found->second : kUnconnected;
}

void add_problem(Plan& plan, const std::string& entry_id, const std::string& problem) {
  if (problem.empty()) return;
  plan.problems.push_back(problem);
  plan.problem_by_entry[entry_id] = problem;
}

bool may_orphan(const Plan& plan, const Edge& edge) {
  return !edge.orphan_rules.empty() && plan.table(edge.child.table).reached;
}

bool reaches_further_rows(const Plan& plan, Oid root) {
  const Table& table = plan.table(root);
  const auto deletes = [&](int id) {
    return plan.edges[id].may(Action::remove) && plan.table(plan.edges[id].parent.table).deletable;
  };
  const auto orphans = [&](int id) { return may_orphan(plan, plan.edges[id]); };
  return std::ranges::any_of(table.references, deletes) || std::ranges::any_of(table.referrers, orphans);
}

void index_plan(Plan& plan) {
  list_tables(plan);
  mark_reach(plan);
  order_tables(plan);
}

PlanPtr build_plan(Scope scope) {
  Plan plan = empty_plan(scope);
  return build(std::move(plan), read_rules(scope), true);
}

PlanPtr find_outline(Scope scope) {
  Plan plan = empty_plan(scope);
  if (!plan.root) return nullptr;
  std::vector<RuleEntry> rules = read_rules(scope);
  const auto has_fragments = [](const RuleEntry& rule) {
    return !rule.child_key.empty() && !(rule.condition.empty() && rule.assignments.empty());
  };
  if (std::ranges::none_of(rules, has_fragments)) {
    PlanPtr whole = find_plan(scope);
    if (!whole || whole->problems.empty()) return whole;
  }
  return build(std::move(plan), rules, false);
}

PlanPtr find_plan(Scope scope) {
  static std::array<PlanPtr, 2> cache;
  PlanPtr& cached = cache.at(static_cast<size_t>(scope));
  if (!cached || cached->generation != generation()) cached = find_root(scope) ? build_plan(scope) : nullptr;
  return cached;
}

PlanPtr usable_plan(Scope scope) {
  usable_root(scope);
  PlanPtr plan = find_plan(scope);
  // The registration went between the two look-ups.
  return plan ? usable(std::move(plan)) : usable_plan(scope);
}

PlanPtr plan_from(Oid table, const std::string& search_path) {
  static PlanPtr last;
  const uint64_t now = generation();
  if (!last || last->generation != now || last->start != table || last->search_path != search_path) {
    Plan plan;
    plan.generation = now;
    plan.start = table;
    plan.search_path = search_path;
    last = build(std::move(plan), {}, true);
  }
  return usable(last);
}

std::string set_rule_call(const Plan& plan, const Edge& edge, Action action) {
  const bool is_ambiguous = std::ranges::any_of(edges_on(plan, edge.child, InvalidOid), [&](int id) {
    return plan.edges[id].declared_parent != edge.declared_parent;
  });
  return "SELECT erasure.set_rule(" + pg::literal(name_of(plan.root ? plan.root->scope : Scope::workspace)) +
         ", " + pg::literal(pg::table_name(edge.declared_on)) + ", " + pg::literal(edge.child.text) + ", " +
         pg::literal(name_of(action)) +
         (is_ambiguous ? ", parent => " + pg::literal(pg::table_name(edge.declared_parent)) : "") + ");";
}

}  // namespace erasure::catalog
