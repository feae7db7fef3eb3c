#include "erasure/fence/layout.hpp"

#include <algorithm>

#include "erasure/catalog/relations.hpp"
#include "erasure/fence/cached.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "utils/lsyscache.h"
}

namespace erasure::fence {
namespace {

bool same_key(const catalog::Key& one, const catalog::Key& other) {
  return one.table == other.table && one.text == other.text;
}

void add_linked_value(Layout& layout, const Source& source) {
  const auto is_it = [&](const Source& known) {
    return same_key(known.key, source.key) &&
           std::ranges::equal(known.forms, source.forms, {}, &Form::ignores_case, &Form::ignores_case);
  };
  const catalog::Key& name = layout.root->name_key();
  const bool is_name =
      source.key.text == name.text && (source.key.table == name.table || name.table == layout.root->table);
  if (!is_name && std::ranges::none_of(layout.linked_values, is_it)) layout.linked_values.push_back(source);
}

Source names_of(const catalog::Root& root) {
  Source source(root.name_key());
  source.forms = {Form(root.spelled_as)};
  return source;
}

// The parent's key in the type that the edge compares it as.
catalog::Key compared_key(const catalog::Edge& edge) {
  catalog::Key key = edge.parent;
  for (size_t i = 0; i < key.terms.size(); ++i) {
    if (!edge.comparisons[i].is_looser_than_parent) continue;
    const Oid child = edge.child.terms[i].type;
    catalog::Term& term = key.terms[i];
    term.type = edge.comparisons[i].child_is_array
                    ? pg::guard([&] { return getBaseType(get_element_type(child)); })
                    : child;
    term.text = term.sql = "((" + term.sql + ")::" + pg::type_name(term.type) + ")";
    term.column.clear();
    key.text += " as " + term.text;
    if (key.is_plain()) key.search_path = pg::kSafeSearchPath;
  }
  return key;
}

// A value whose letter case does not matter is fenced as it is stored too, so that its fence outlasts a
// change of either column to or from citext.
std::vector<Source> spellings_of(const catalog::Key& key) {
  std::vector<Source> sources{Source(key)};
  if (std::ranges::any_of(sources[0].forms, &Form::ignores_case)) {
    std::ranges::replace_if(sources.emplace_back(key).forms, &Form::ignores_case, Form(TEXTOID));
  }
  return sources;
}

void add_edge(Layout& layout, const catalog::Edge& edge) {
  const catalog::Root& root = *layout.root;
  const bool by_name = same_key(edge.parent, root.name_key());
  const bool to_root = edge.declared_parent == root.table;
  if (!by_name && !to_root) return;
  // A foreign key stops the write once its parent is gone. A tombstone never goes, and a workspace's
  // row stays through a reset and until the end of a deletion.
  const bool parent_stays = root.scope == Scope::workspace || (to_root && layout.plan->tombstone);
  const bool needs_parent = edge.is_foreign_key() && edge.enforced;
  if (needs_parent && !parent_stays) return;

  const auto refer = [&](Kind kind, const Source& source) {
    layout.references[edge.child.table].push_back(
        {root.scope, kind, edge.child, edge.condition, edge.comparisons, source, needs_parent});
  };
  const catalog::Key key = compared_key(edge);
  if (by_name) refer(Kind::name, names_of(root));
  if (by_name && same_key(key, edge.parent)) return;
  for (const Source& source : spellings_of(key)) {
    // An heir's values are fenced like the root's own, whose edge looks them all up.
    if (edge.parent.table == edge.declared_parent) refer(Kind::value, source);
    add_linked_value(layout, source);
  }
}

// A purge in batches fences an account's subs when it starts, so the account must get no other.
void add_new_subs(Layout& layout, const catalog::Edge& edge) {
  const catalog::Root& root = *layout.root;
  Reference reference{root.scope,     Kind::value,      edge.child,
                      edge.condition, edge.comparisons, Source(edge.parent)};
  reference.gives_sub = true;
  reference.child.terms.push_back(root.subject_from.terms.front());
  reference.comparisons.emplace_back();
  reference.parent.forms.emplace_back(root.subject_from.terms.front().type);
  if (!root.subject_condition.empty()) {
    reference.condition = root.subject_condition;
    if (!edge.condition.empty())
      reference.condition.sql = "(" + edge.condition.sql + " AND " + root.subject_condition.sql + ")";
  }
  layout.references[edge.child.table].push_back(std::move(reference));
  add_linked_value(layout, Source(edge.parent));
}

// A link by name may have no table yet. The values must be fenced all the same, for the tables to come.
void add_future_links(Layout& layout) {
  for (const pg::Row& link : pg::query("SELECT parent_key, search_path FROM erasure.link_entries "
                                       "WHERE by_name AND parent::oid = $1 AND stale IS NULL",
                                       {layout.root->table})) {
    // One that no longer parses is among the plan's problems, and stops erasures.
    pg::trial([&] {
      for (const Source& source :
           spellings_of(catalog::parse_key(layout.root->table, link[0].text(), link[1].text())))
        add_linked_value(layout, source);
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
      {scope, Kind::name, name, root.subject_condition, {catalog::Comparison{}}, names_of(root)});
  for (const catalog::Edge& edge : layout.plan->edges) add_edge(layout, edge);
  if (!root.subject_from.terms.empty()) layout.subject_edge = catalog::edge_of_subs(*layout.plan);
  if (layout.subject_edge != nullptr) add_new_subs(layout, *layout.subject_edge);
  add_future_links(layout);
  find_further_roots(layout);

  // With subject_from, this is what marks a row whose subs a purge has deleted already.
  add_linked_value(layout, Source(root.key));
  layout.anchor_columns = root.key.columns;
  for (const Source& source : layout.linked_values) {
    if (source.key.table != root.table) continue;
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
