#include <set>

#include "erasure/catalog/edges.hpp"
#include "erasure/catalog/match.hpp"
#include "erasure/pg/compat.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "access/stratnum.h"
#include "catalog/pg_collation_d.h"
#include "catalog/pg_operator_d.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace erasure::catalog {
namespace {

bool is_string(Oid type) {
  return pg::call(TypeCategory, type) == TYPCATEGORY_STRING;
}

bool casts_implicitly(Oid from, Oid to) {
  return pg::call(can_coerce_type, 1, &from, &to, COERCION_IMPLICIT);
}

// The operator that a foreign key would choose, or else the child's own if the parent converts to it.
Oid find_equality(Oid parent, Oid child) {
  const TypeCacheEntry* type =
      pg::call(lookup_type_cache, parent, TYPECACHE_EQ_OPR | TYPECACHE_BTREE_OPFAMILY);
  if (parent == child) return type->eq_opr;
  if (OidIsValid(type->btree_opf)) {
    const Oid across =
        pg::call(get_opfamily_member, type->btree_opf, type->btree_opintype, child, BTEqualStrategyNumber);
    if (OidIsValid(across)) return across;
  }
  if (casts_implicitly(child, parent) || (is_string(parent) && is_string(child))) return type->eq_opr;
  if (casts_implicitly(parent, child)) return pg::call(lookup_type_cache, child, TYPECACHE_EQ_OPR)->eq_opr;
  return InvalidOid;
}

Comparison compare(const Term& child, const Term& parent) {
  Comparison comparison;
  const Oid element = pg::call(get_element_type, child.type);
  comparison.child_is_array = OidIsValid(element) && !OidIsValid(pg::call(get_element_type, parent.type));
  const Oid child_type = comparison.child_is_array ? pg::call(getBaseType, element) : child.type;
  comparison.parent_as_text = is_string(child_type) && !is_string(parent.type);
  comparison.child_as_text = is_string(parent.type) && !is_string(child_type);
  const bool is_document = child_type == JSONBOID || child_type == JSONOID;
  comparison.equality = comparison.parent_as_text || comparison.child_as_text
                            ? TextEqualOperator
                            : find_equality(parent.type, child_type);
  // A JSON string's text form has its quotes, so it would quietly match nothing.
  if (!OidIsValid(comparison.equality) || (is_document && comparison.child_as_text)) {
    pg::raise(ERRCODE_DATATYPE_MISMATCH,
              child.text + " of type " + pg::call(format_type_be, child.type) + " cannot be compared with " +
                  parent.text + " of type " + pg::call(format_type_be, parent.type),
              {}, is_document ? "Use ->> to read the value as text." : "Cast one of the keys.");
  }
  comparison.collation = comparison_collation(child.collation, parent.collation);
  return comparison;
}

Key parent_key_of(const LinkEntry& link) {
  return parse_key(link.parent.resolve(), link.parent_key, link.search_path);
}

// A query on an inheritance parent reads its children too, so a link on it covers them.
std::vector<Edge> resolve_link(const LinkEntry& link) {
  const Oid declared_on = link.child.resolve();
  std::vector<Oid> tables;
  if (!is_partitioned(declared_on)) tables = descendants(declared_on, NoLock);
  std::erase_if(tables, [](Oid table) { return !is_users_table(table); });
  tables.insert(tables.begin(), declared_on);

  const Key parent = parent_key_of(link);
  std::vector<Edge> edges;
  for (const Oid table : tables) {
    Edge& edge = edges.emplace_back(make_link(parse_key(table, link.child_key, link.search_path), parent));
    edge.condition = parse_condition(table, link.condition, link.search_path);
    edge.declared_on = declared_on;
    if (table != declared_on && !(edge.child.is_plain() && edge.condition.empty()))
      check_heir(declared_on, table);
  }
  return edges;
}

}  // namespace

std::vector<Edge> resolve_link_by_name(const LinkEntry& link, const Plan& plan) {
  if (pg::role_name(link.set_by).empty()) pg::bad_argument("the role that set it was dropped");
  const Key parent = parent_key_of(link);
  std::set<Oid> linked;
  for (const Edge& edge : plan.edges) {
    if (contains(edge.child.columns, link.child_key) &&
        (edge.child.terms.size() == 1 || edge.parent.table == parent.table)) {
      linked.insert(edge.child.table);
    }
  }
  if (parent.columns == std::vector{link.child_key}) linked.insert(parent.table);

  std::vector<Edge> edges;
  for (const pg::Row& row :
       pg::query("SELECT attrelid FROM pg_attribute WHERE attname = $1::name AND attnum > 0 ORDER BY 1",
                 {link.child_key})) {
    const Oid table = row[0].oid();
    if (linked.contains(table) || !may_link_by_name(link, table)) continue;
    try {
      edges.push_back(make_link(column_key(table, std::vector{link.child_key}), parent));
      edges.back().origin = Origin::link_by_name;
    } catch (const pg::Error& error) {
      // A column that cannot hold the parent's key merely shares its name.
      if (error.from_server) throw;
    }
  }
  return edges;
}

bool may_link_by_name(const LinkEntry& link, Oid table) {
  return is_users_table(table) && whole_table(table) == table &&
         pg::call(pg::compat::owns_table, link.set_by, table);
}

void check_heir(Oid declared_on, Oid heir) {
  if (!pg::call(pg::compat::owns_table, owner_of(declared_on), heir)) {
    pg::bad_argument("inheritance child " + pg::table_name(heir) + " has another owner");
  }
}

Edge make_link(Key child, Key parent) {
  if (child.terms.size() != parent.terms.size()) {
    pg::raise(ERRCODE_INVALID_FOREIGN_KEY,
              "keys (" + child.text + ") and (" + parent.text + ") differ in length");
  }
  Edge edge;
  edge.origin = Origin::link;
  for (size_t i = 0; i < child.terms.size(); ++i) {
    edge.comparisons.push_back(compare(child.terms[i], parent.terms[i]));
    if (edge.comparisons.back().child_is_array && child.terms.size() > 1) {
      pg::raise(ERRCODE_INVALID_FOREIGN_KEY, "array " + child.terms[i].text + " must be the whole key");
    }
  }
  edge.declared_on = child.table;
  if (child.is_plain()) edge.cleared_columns = child.columns;
  edge.child = std::move(child);
  edge.parent = std::move(parent);
  return edge;
}

void add_links(Plan& plan) {
  for (const LinkEntry& link : read_links()) {
    add_problem(plan, link.id, try_resolving(link.describe(), link.stale, [&] {
                  std::vector<Edge> edges =
                      link.by_name ? resolve_link_by_name(link, plan) : resolve_link(link);
                  if (edges.empty()) return;
                  const Key parent = edges.front().parent;
                  const bool is_unique_key = parent.is_plain() && is_unique(parent.table, parent.columns);
                  for (Edge& edge : edges) {
                    edge.parent_is_unique = is_unique_key;
                    plan.edges.push_back(std::move(edge));
                  }
                }));
  }
}

void add_inheritors_of_root(Plan& plan) {
  if (!plan.root || !plan.root->problem.empty() || is_partitioned(plan.start)) return;
  for (const Oid table : descendants(plan.start, NoLock)) {
    if (!is_users_table(table)) continue;
    plan.edges.push_back(make_link(column_key(table, plan.root->key.columns), plan.root->key));
    plan.edges.back().origin = Origin::inheritance;
  }
}

}  // namespace erasure::catalog
