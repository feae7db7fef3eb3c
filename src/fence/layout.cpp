#include "erasure/fence/layout.hpp"

#include <algorithm>

#include "erasure/catalog/relations.hpp"
#include "erasure/fence/cached.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::fence {
namespace {

bool same_key(const catalog::Key& one, const catalog::Key& other) {
  return one.table == other.table && one.text == other.text;
}

void add_linked_value(Layout& layout, const catalog::Key& key) {
  const auto is_it = [&](const Source& known) { return same_key(known.key, key); };
  if (!same_key(key, layout.root->name_key()) && std::ranges::none_of(layout.linked_values, is_it)) {
    layout.linked_values.emplace_back(key);
  }
}

void add_edge(Layout& layout, const catalog::Edge& edge) {
  const catalog::Root& root = *layout.root;
  const bool by_name = same_key(edge.parent, root.name_key());
  const bool to_root = edge.parent.table == root.table;
  if (!by_name && !to_root) return;
  // A foreign key stops the write once its parent is gone. A tombstone never goes, and a workspace's
  // row stays through a reset and until the end of a deletion.
  const bool parent_stays = root.scope == Scope::workspace || (to_root && layout.plan->tombstone);
  const bool needs_parent = edge.is_foreign_key() && edge.enforced;
  if (needs_parent && !parent_stays) return;

  layout.references[edge.child.table].push_back({root.scope, by_name ? Kind::name : Kind::value, edge.child,
                                                 edge.condition, edge.comparisons, Source(edge.parent),
                                                 needs_parent});
  add_linked_value(layout, edge.parent);
}

// A link by name may have no table yet. The values must be fenced all the same, for the tables to come.
void add_future_links(Layout& layout) {
  for (const pg::Row& link : pg::query("SELECT parent_key, search_path FROM erasure.link_entries "
                                       "WHERE by_name AND parent::oid = $1 AND stale IS NULL",
                                       {layout.root->table})) {
    // One that no longer parses is among the plan's problems, and stops erasures.
    pg::trial([&] {
      add_linked_value(layout, catalog::parse_key(layout.root->table, link[0].text(), link[1].text()));
    });
  }
}

void find_further_roots(Layout& layout) {
  const catalog::Plan& plan = *layout.plan;
  for (const auto& [oid, table] : plan.tables) {
    if (!table.root_of) continue;
    const auto deletes_referrers = [&](int id) { return plan.edges[id].may(catalog::Action::remove); };
    const auto deletes_orphans = [&](int id) { return !plan.edges[id].orphan_rules.empty(); };
    if (std::ranges::any_of(table.references, deletes_referrers) ||
        std::ranges::any_of(table.referrers, deletes_orphans)) {
      layout.further_roots.push_back(*table.root_of);
    }
  }
}

Layout build(Scope scope) {
  Layout layout;
  layout.plan = catalog::find_outline(scope);
  if (layout.plan == nullptr) return layout;
  const catalog::Root& root = *layout.plan->root;
  if (root.key.terms.empty() || root.name_key().terms.empty()) return layout;
  layout.root = layout.plan->root;

  const catalog::Key& name = root.name_key();
  layout.references[name.table].push_back(
      {scope, Kind::name, name, root.subject_condition, {catalog::Comparison{}}, Source(name)});
  for (const catalog::Edge& edge : layout.plan->edges) add_edge(layout, edge);
  if (!root.subject_from.terms.empty()) layout.subject_edge = catalog::edge_of_subs(*layout.plan);
  add_future_links(layout);
  find_further_roots(layout);

  // With subject_from, this is what marks a row whose subs a purge has deleted already.
  add_linked_value(layout, root.key);
  layout.anchor_columns = root.key.columns;
  for (const Source& source : layout.linked_values) {
    layout.anchor_columns.insert(layout.anchor_columns.end(), source.key.columns.begin(),
                                 source.key.columns.end());
  }

  const std::vector<std::string> primary_key = catalog::primary_key(root.table);
  layout.primary_key = primary_key.empty() ? root.key : catalog::column_key(root.table, primary_key);
  if (layout.plan->tombstone) {
    layout.frozen_columns = layout.plan->tombstone->assignments.columns;
    layout.frozen_columns.push_back(root.key.terms.front().column);
    layout.frozen_columns.insert(layout.frozen_columns.end(), primary_key.begin(), primary_key.end());
  }
  return layout;
}

}  // namespace

Source::Source(catalog::Key key) : key(std::move(key)) {
  for (const catalog::Term& term : this->key.terms) forms.emplace_back(term.type);
}

std::optional<std::string> Source::spell(const Datum* values, const bool* nulls) const {
  std::string text;
  for (size_t i = 0; i < forms.size(); ++i) {
    if (nulls[i]) return std::nullopt;
    if (i > 0) text += kTermSeparator;
    text += forms[i].spell(values[i]);
  }
  return text;
}

std::shared_ptr<const Layout> layout_of(Scope scope) {
  static std::array<Cached<Layout>, kScopes.size()> layouts;
  return layouts.at(static_cast<size_t>(scope)).get([&] { return build(scope); });
}

}  // namespace erasure::fence
