#include "erasure/fence/root_rows.hpp"

#include <initializer_list>

#include "erasure/catalog/edges.hpp"
#include "erasure/catalog/relations.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"

extern "C" {
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/typcache.h"
}

namespace erasure::fence {
namespace {

std::string placeholder(size_t position) {
  return "$" + std::to_string(position + 1);
}

// By the type's own operator, which the search_path need not reach.
std::string equals(const catalog::Term& term, const std::string& value) {
  return pg::guard([&] {
    StringInfoData sql;
    initStringInfo(&sql);
    const Oid equality = lookup_type_cache(term.type, TYPECACHE_EQ_OPR)->eq_opr;
    generate_operator_clause(&sql, psprintf("(%s)", term.sql.c_str()), term.type, equality, value.c_str(),
                             term.type);
    return sql.data;
  });
}

pg::Result select(const catalog::Key& what, const std::string& condition, const pg::Row& values,
                  std::initializer_list<std::string> search_paths, bool with_heirs = false) {
  std::string search_path;
  for (const std::string& path : search_paths) {
    if (!path.empty()) search_path = path;
  }
  std::vector<std::string> terms;
  terms.reserve(what.terms.size());
  for (const catalog::Term& term : what.terms) terms.push_back(term.sql);
  const std::string from = with_heirs ? pg::table_name(what.table) : catalog::from_item(what.table);
  const catalog::FragmentSettings settings(search_path);
  return pg::query_as(catalog::owner_of(what.table), search_path.empty() ? pg::kSafeSearchPath : search_path,
                      "SELECT " + pg::join(terms) + " FROM " + from + " WHERE " + condition, values,
                      SECURITY_NOFORCE_RLS);
}

std::string spell(const pg::Value& value) {
  return Form(value.type()).spell(value.datum());
}

}  // namespace

RootRow::RootRow(const Layout& layout, const catalog::Key& columns, const Datum* values, const bool* nulls)
    : layout_(&layout) {
  for (const catalog::Term& term : columns.terms)
    values_.push_back(pg::Value::copy(term.type, *values++, *nulls++));
}

catalog::Key RootRow::columns(const Layout& layout) {
  catalog::Key key = layout.root->key;
  const auto append = [&](const catalog::Key& more) {
    key.terms.insert(key.terms.end(), more.terms.begin(), more.terms.end());
    key.columns.insert(key.columns.end(), more.columns.begin(), more.columns.end());
    key.text += ", " + more.text;
    key.search_path = more.search_path;
  };
  append(layout.primary_key);
  if (layout.subject_edge != nullptr) append(layout.subject_edge->parent);
  return key;
}

std::vector<RootRow> RootRow::find(const Layout& layout, const catalog::Key& by, const pg::Row& values,
                                   bool with_heirs) {
  std::vector<std::string> conditions;
  for (size_t i = 0; i < by.terms.size(); ++i) conditions.push_back(equals(by.terms[i], placeholder(i)));
  const catalog::Key what = columns(layout);
  std::vector<RootRow> rows;
  for (const pg::Row& row :
       select(what, pg::join(conditions, " AND "), values, {what.search_path, by.search_path}, with_heirs)) {
    rows.emplace_back(layout, row);
  }
  return rows;
}

std::string RootRow::spell_key() const {
  const catalog::Root& root = *layout_->root;
  if (!root.subject_from.terms.empty() || root.spelled_as == key().type()) return spell(key());
  return Form(root.spelled_as).fold(Form(key().type()).print(key().datum()));
}

pg::Row RootRow::primary_key() const {
  return {values_.begin() + 1, values_.begin() + 1 + std::ssize(layout_->primary_key.terms)};
}

pg::Row RootRow::known_to_subs_by() const {
  return {values_.end() - std::ssize(layout_->subject_edge->parent.terms), values_.end()};
}

std::vector<Key> RootRow::names() const {
  const catalog::Root& root = *layout_->root;
  std::vector<Key> names;
  if (root.subject_from.terms.empty()) {
    if (!key().is_null()) names.push_back({root.scope, spell_key()});
    return names;
  }
  if (layout_->subject_edge == nullptr)
    pg::refuse(pg::kMisconfigured, catalog::problem_of_subs(*layout_->plan),
               "Put its foreign key or link back.");

  const catalog::Edge& edge = *layout_->subject_edge;
  const pg::Row parent = known_to_subs_by();
  std::vector<std::string> placeholders;
  for (size_t i = 0; i < parent.size(); ++i) placeholders.push_back(placeholder(i));
  std::string condition = catalog::refers_to(edge, placeholders);
  for (const catalog::Fragment* more : {&edge.condition, &root.subject_condition}) {
    if (!more->empty()) condition += " AND " + more->sql;
  }
  for (const pg::Row& row :
       select(root.subject_from, condition, parent,
              {edge.child.search_path, edge.condition.search_path, root.subject_condition.search_path})) {
    // A blank is nobody's sub, and its fence would refuse other people's rows.
    std::string sub = row[0].is_null() ? "" : spell(row[0]);
    if (!sub.empty()) names.push_back({root.scope, std::move(sub)});
  }
  return names;
}

std::optional<Key> RootRow::anchor() const {
  if (key().is_null()) return std::nullopt;
  const catalog::Root& root = *layout_->root;
  return Key{root.scope, spell_key(), root.subject_from.terms.empty() ? Kind::name : Kind::value};
}

Key RootRow::tombstone() const {
  Key mark{layout_->root->scope, key().is_null() ? "" : spell_key(), Kind::tombstone};
  for (const pg::Value& value : primary_key()) {
    mark.text += kTermSeparator;
    if (!value.is_null()) mark.text += spell(value);
  }
  return mark;
}

std::vector<RootRow> find_by_key(const Layout& layout, const std::string& text) {
  const catalog::Key& key = layout.root->key;
  const Oid type = key.terms.front().type;
  return RootRow::find(layout, key, {pg::Value(type, Form(type).parse(text))});
}

}  // namespace erasure::fence
