#include "erasure/insight/preview.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "erasure/core/text.hpp"
#include "erasure/fence/fences.hpp"
#include "erasure/fence/root_rows.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::insight {
namespace {

using catalog::Action;
using catalog::Scope;

std::string via(const catalog::Plan& plan, int edge) {
  return edge < 0 ? "root" : plan.edges[edge].describe();
}

std::string describe(const catalog::Edge* edge, const catalog::Step& step) {
  std::vector<std::string> parts;
  if (!step.rule.empty()) parts.push_back("rule " + step.rule);
  if (edge != nullptr && !edge->condition.empty())
    parts.push_back("linked where " + readable(edge->condition));
  if (!step.condition.empty()) parts.push_back("where " + readable(step.condition));
  if (!step.assignments.empty()) parts.push_back("set " + readable(step.assignments));
  if (!step.legal_basis.empty()) parts.push_back(step.legal_basis);
  return pg::join(parts, "; ");
}

// A hold on any root row that would go blocks the whole, whichever scope that row is of.
std::vector<sweep::Tap> taps_for_names(std::set<fence::Key>& names) {
  std::vector<sweep::Tap> taps;
  for (const Scope scope : {Scope::subject, Scope::workspace}) {
    const auto layout = fence::layout_of(scope);
    if (layout->root == nullptr || !layout->root->problem.empty()) continue;
    const catalog::Key columns = fence::RootRow::columns(*layout);
    taps.push_back(
        {.key = columns, .sink = [&names, layout, columns](const Datum* values, const bool* nulls) {
           const auto found = fence::RootRow(*layout, columns, values, nulls).names();
           names.insert(found.begin(), found.end());
         }});
  }
  return taps;
}

// Unlike an erasure's own look, this takes no lock. A hold's reason is for admins alone.
void add_holds(const std::set<fence::Key>& names, std::vector<PlanLine>& lines) {
  std::vector<pg::Value> hashes;
  for (const fence::Key& name : names) {
    for (const core::Digest& hash : fence::hashes_of(name)) {
      hashes.push_back(pg::Value::bytea(core::as_bytes(hash)));
    }
  }
  const pg::Result holds = pg::query(
      "SELECT hold_id::text, scope FROM erasure.holds WHERE key_hash = ANY ($1) AND released_at IS NULL "
      "ORDER BY placed_at",
      {pg::Value::array(BYTEAOID, hashes)});
  for (const pg::Row& hold : holds) {
    lines.push_back({.table = catalog::usable_root(catalog::parse_scope(hold[1].text()))->table,
                     .via = "root",
                     .action = "hold",
                     .detail = "Hold " + hold[0].text() + " is on the " + hold[1].text() + ".",
                     .fix = "SELECT erasure.release_hold('" + hold[0].text() + "');"});
  }
}

}  // namespace

std::string readable(const catalog::Fragment& fragment) {
  std::string sql = fragment.sql;
  if (sql.find("--") == std::string::npos && (sql.ends_with("\n") || sql.ends_with("\n)")))
    sql.erase(sql.rfind('\n'), 1);
  return sql;
}

std::vector<const catalog::Edge*> walked_edges(const catalog::Plan& plan, int depth) {
  std::vector<const catalog::Edge*> edges;
  std::unordered_set<Oid> seen = {plan.start};
  std::vector<Oid> level = {plan.start};
  for (; depth > 0 && !level.empty(); --depth) {
    std::vector<Oid> next;
    for (const Oid table : level) {
      for (const int id : plan.table(table).referrers) {
        const catalog::Edge& edge = *edges.emplace_back(&plan.edges[id]);
        if (edge.may(Action::remove) && seen.insert(edge.child.table).second)
          next.push_back(edge.child.table);
      }
      for (const int id : plan.table(table).references) {
        const catalog::Edge& edge = plan.edges[id];
        if (!edge.orphan_rules.empty() && seen.insert(edge.parent.table).second)
          next.push_back(edge.parent.table);
      }
    }
    level = std::move(next);
  }
  return edges;
}

std::vector<PlanLine> outline(Scope scope) {
  const catalog::PlanPtr plan = catalog::usable_plan(scope);
  const catalog::Step first = plan->tombstone.value_or(catalog::Step{});
  std::vector<PlanLine> lines = {{.table = plan->start,
                                  .via = "root",
                                  .action = name_of(first.action),
                                  .detail = describe(nullptr, first)}};
  for (const catalog::Edge* edge : walked_edges(*plan)) {
    for (const catalog::Step& step : edge->steps) {
      lines.push_back({.table = edge->child.table,
                       .via = edge->describe(),
                       .action = name_of(step.action),
                       .detail = describe(edge, step)});
    }
  }
  for (const catalog::Edge& edge : plan->edges) {
    if (!plan->table(edge.child.table).reached) continue;
    for (const catalog::Step& step : edge.orphan_rules) {
      lines.push_back({.table = edge.parent.table,
                       .via = edge.describe(),
                       .action = name_of(step.action),
                       .detail = describe(&edge, step)});
    }
  }
  return lines;
}

sweep::Report rehearse(const catalog::PlanPtr& plan, const std::string& name,
                       const std::vector<sweep::Tap>& taps) {
  const auto root_key =
      plan->root->subject_from.terms.empty() ? name : sweep::find_account(name, false).root_key;
  return root_key ? sweep::dry_run(plan, *root_key, taps) : sweep::dry_run_links_to_sub(plan, name, taps);
}

std::vector<PlanLine> preview(Scope scope, const std::string& key) {
  const fence::Key name = fence::canonical_key(scope, key);
  std::set<fence::Key> names = {name};
  const sweep::Report report = rehearse(catalog::usable_plan(scope), name.text, taps_for_names(names));
  std::vector<PlanLine> lines;
  lines.reserve(report.counts.size() + report.blockers.size());
  for (const sweep::Count& count : report.counts) {
    lines.push_back(
        {count.table, via(*report.plan, count.edge), name_of(count.action), count.rows, count.legal_basis});
  }
  for (const sweep::Blocker& blocker : report.blockers) {
    const Action action =
        blocker.cause == sweep::Blocker::Cause::undecided ? Action::undecided : Action::block;
    lines.push_back({blocker.table, via(*report.plan, blocker.edge), name_of(action), blocker.rows,
                     blocker.reason, blocker.fix});
  }
  add_holds(names, lines);
  return lines;
}

void refuse_misspelt_name(Scope scope, const std::string& name) {
  const std::string bare(core::without_padding(name));
  const bool is_padded = bare != name;
  const std::string meant = !is_padded && core::is_uuid(name) ? core::to_lower(name) : bare;
  if (meant == name) return;
  const fence::Key given = fence::canonical_key(scope, name);
  if (!is_padded && given.text == meant) return;
  if (fence::is_fenced(given) || preview(scope, meant).empty() || !preview(scope, name).empty()) return;
  if (!is_padded) {
    pg::bad_argument(std::string(name_of(scope)) + " is a UUID in capitals, and the key column is text",
                     "It has rows only in small letters.", "Pass it in small letters.");
  }
  pg::bad_argument(std::string(name_of(scope)) + " has spaces, a line end or a byte order mark around it",
                   "It has rows only without them.", "Remove them.");
}

}  // namespace erasure::insight
