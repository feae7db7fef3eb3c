#include <map>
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

bool has_own_string_equality(Oid type) {
  return type >= FirstNormalObjectId && is_string(type);
}

// Other types' text forms, such as bytea's or jsonb's, would quietly match nothing.
bool can_hold_text_key(Oid type) {
  return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID || type == UUIDOID;
}

bool casts_implicitly(Oid from, Oid to) {
  return pg::call(can_coerce_type, 1, &from, &to, COERCION_IMPLICIT);
}

// The operator that a foreign key would choose, or else the child's own if the parent converts to it.
Oid find_equality(Oid parent, Oid child) {
  const TypeCacheEntry* type =
      pg::call(lookup_type_cache, parent, TYPECACHE_EQ_OPR | TYPECACHE_BTREE_OPFAMILY);
  if (parent == child) return type->eq_opr;
  // Such a comparison may depend on the time zone, and a fence would spell the two sides differently.
  if (pg::call(TypeCategory, parent) == TYPCATEGORY_DATETIME) return InvalidOid;
  // A child of type citext was declared so that its letter case does not matter.
  if (has_own_string_equality(child) && !has_own_string_equality(parent))
    return pg::call(lookup_type_cache, child, TYPECACHE_EQ_OPR)->eq_opr;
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
  if (!OidIsValid(comparison.equality) || (comparison.child_as_text && !can_hold_text_key(child_type))) {
    pg::raise(ERRCODE_DATATYPE_MISMATCH,
              child.text + " of type " + pg::call(format_type_be, child.type) + " cannot be compared with " +
                  parent.text + " of type " + pg::call(format_type_be, parent.type),
              {}, is_document ? "Use ->> to read the value as text." : "Cast one of the keys.");
  }
  comparison.is_looser_than_parent =
      has_own_string_equality(child_type) && is_string(parent.type) && !has_own_string_equality(parent.type);
  comparison.collation = comparison_collation(child.collation, parent.collation);
  return comparison;
}

// One table that does not fit stops erasures, and leaves the others their edges and guards.
bool fits(Oid table, Resolved& found, const std::function<void()>& add, const char* advice = "") {
  try {
    add();
    return true;
  } catch (const pg::Error& error) {
    if (error.from_server) throw;
    found.misfits.push_back("in " + pg::table_name(table) + ", " + error.message + advice);
    return false;
  }
}

Resolved resolve_children(const LinkEntry& link, const Key& parent) {
  const Oid declared_on = link.child.resolve();
  Resolved found;
  const auto add = [&](Oid table) {
    Edge edge = make_link(parse_key(table, link.child_key, link.search_path), parent);
    edge.condition = parse_condition(table, link.condition, link.search_path);
    require_stored(table, edge.condition.columns);
    edge.declared_on = declared_on;
    found.edges.push_back(std::move(edge));
  };
  add(declared_on);
  const bool has_fragments = !are_columns(declared_on, link.child_key) || !link.condition.empty();
  for (const Oid heir : heirs_of(declared_on)) {
    fits(heir, found, [&] {
      if (has_fragments) check_heir(declared_on, heir);
      add(heir);
    });
  }
  return found;
}

Resolved resolve_by_name(const LinkEntry& link, const Key& parent, const Plan& plan) {
  std::set<std::pair<Oid, std::string>> linked;
  for (const Edge& edge : plan.edges) {
    if (edge.child.terms.size() > 1 && edge.parent.table != parent.table) continue;
    // A foreign key does not cover heirs, but it still tells what their column refers to.
    std::vector<Oid> tables =
        edge.parent.table != parent.table ? heirs_of(edge.child.table) : std::vector<Oid>();
    tables.push_back(edge.child.table);
    for (const Oid table : tables) {
      for (const std::string& column : edge.child.columns) linked.emplace(table, column);
    }
  }
  for (const std::string& column : parent.columns) linked.emplace(parent.table, column);

  Resolved found;
  for (const pg::Row& row : pg::query(R"(
      SELECT attrelid, attname::text FROM pg_attribute
      WHERE lower(attname) = lower($1 COLLATE "C") AND attnum > 0 AND attrelid >= 16384 ORDER BY 1, 2)",
                                      {link.child_key})) {
    const Oid table = row[0].oid();
    if (linked.contains({table, row[1].text()})) continue;
    if (!may_link_by_name(link, table)) {
      // REASSIGN OWNED can bring it within reach, and fires no event trigger.
      if (is_users_table(table) && whole_table(table) == table) watch(table);
      continue;
    }
    fits(
        table, found,
        [&] {
          found.edges.push_back(make_link(column_key(table, std::vector{row[1].text()}), parent));
          found.edges.back().origin = Origin::link_by_name;
        },
        "; give that column a link of its own");
  }
  return found;
}

// Repeats each edge for every other table that holds rows of the parent.
void add_further_parents(const LinkEntry& link, const Key& parent, Resolved& found) {
  const size_t children = found.edges.size();
  std::set<Oid> seen{parent.table};
  const auto add = [&](Oid table) {
    if (!seen.insert(table).second) return;
    if (!parent.is_plain()) check_heir(parent.table, table);
    const Key key = parent.is_plain() ? column_key(table, parent.columns)
                                      : parse_key(table, link.parent_key, link.search_path);
    for (size_t i = 0; i < children; ++i) {
      Edge edge = found.edges[i];
      if (edge.child.table == table && edge.child.text == key.text) continue;
      edge.comparisons = make_link(edge.child, key).comparisons;
      edge.parent = key;
      found.edges.push_back(std::move(edge));
    }
  };
  for (const Oid heir : heirs_of(parent.table)) fits(heir, found, [&] { add(heir); });
  for (const Oid table : link.detached_parents) {
    if (!is_users_table(table) || whole_table(table) == parent.table) continue;
    const auto error = pg::trial([&] {
      add(StoredTable{table, pg::table_name(table)}.resolve());
      std::ranges::for_each(heirs_of(table), add);
    });
    if (!error) continue;
    found.misfits.push_back("in detached table " + pg::table_name(table) + ", " + error->message);
    found.lost_parents.push_back(table);
  }
}

void check_author(const LinkEntry& link) {
  if (link.by_name && pg::role_name(link.set_by).empty())
    pg::bad_argument("the role that set it was dropped");
}

// Without its condition a link refuses more rows than it would delete, which is the safe side of a fence.
LinkEntry remains_of(LinkEntry link) {
  bool may_run = link.stale != kFromAnotherOwner;
  for (StoredTable* table : {&link.child, &link.parent}) {
    const Oid owner = owner_of(table->oid);
    *table = table->as_it_is();
    may_run = may_run && owner == owner_of(table->oid);
  }
  if (!may_run && !((link.by_name || are_columns(link.child.oid, link.child_key)) &&
                    are_columns(link.parent.oid, link.parent_key))) {
    pg::bad_argument(kFromAnotherOwner);
  }
  if (!may_run || pg::trial([&] { parse_condition(link.child.oid, link.condition, link.search_path); }))
    link.condition.clear();
  return link;
}

// Applications store a missing address as '', and a link would take everyone's who has none.
bool may_be_left_blank(const Edge& edge) {
  const Comparison& how = edge.comparisons[0];
  return edge.comparisons.size() == 1 && !how.child_as_text && is_string(edge.parent.terms[0].type) &&
         !(edge.parent.is_plain() && edge.parent.columns == primary_key(edge.declared_parent));
}

void add_link(Plan& plan, const LinkEntry& link) {
  Resolved found = resolve_link(link, plan);
  const bool has_one_parent = std::ranges::all_of(
      found.edges, [](const Edge& edge) { return edge.parent.table == edge.declared_parent; });
  for (Edge& edge : found.edges) {
    edge.parent_is_unique = has_one_parent && edge.parent.is_plain() &&
                            is_unique(edge.parent.table, edge.parent.columns) &&
                            std::ranges::none_of(edge.comparisons, &Comparison::is_looser_than_parent);
    edge.skips_blanks = may_be_left_blank(edge);
    plan.edges.push_back(std::move(edge));
  }
  if (!found.misfits.empty()) pg::bad_argument(pg::join(found.misfits, "; "));
}

}  // namespace

std::vector<Oid> heirs_of(Oid table) {
  std::vector<Oid> heirs;
  if (!is_partitioned(table)) heirs = descendants(table, NoLock);
  std::erase_if(heirs, std::not_fn(is_users_table));
  return heirs;
}

Resolved resolve_link(const LinkEntry& link, const Plan& plan) {
  const Key parent = parse_key(link.parent.resolve(), link.parent_key, link.search_path);
  Resolved found = link.by_name ? resolve_by_name(link, parent, plan) : resolve_children(link, parent);
  add_further_parents(link, parent, found);
  return found;
}

std::optional<Resolved> resolve_unless_stale(const LinkEntry& link) {
  std::optional<Resolved> found;
  try_resolving({}, link.stale, [&] {
    check_author(link);
    found = resolve_link(link, {});
  });
  return found;
}

bool may_link_by_name(const LinkEntry& link, Oid table) {
  return is_users_table(table) && whole_table(table) == table &&
         (contains(link.reached, table) || pg::call(pg::compat::owns_table, link.set_by, table));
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
  for (const Key* key : {&child, &parent}) {
    if (key->columns.empty() || !key->depends_on_row_alone) {
      pg::raise(ERRCODE_INVALID_FOREIGN_KEY,
                "key (" + key->text + ") must depend on its row's columns and on nothing else");
    }
    require_stored(key->table, key->columns);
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
  edge.declared_parent = parent.table;
  if (child.is_plain()) edge.cleared_columns = child.columns;
  edge.child = std::move(child);
  edge.parent = std::move(parent);
  return edge;
}

void add_links(Plan& plan, bool is_outline) {
  for (const LinkEntry& link : read_links()) {
    const size_t known = plan.edges.size();
    const std::string problem = try_resolving(link.describe(), link.stale, [&] {
      check_author(link);
      add_link(plan, link);
    });
    add_problem(plan, link.id, problem);
    if (is_outline && !problem.empty() && plan.edges.size() == known)
      pg::trial([&] { add_link(plan, remains_of(link)); });
  }
  std::map<Oid, std::vector<Edge*>> links_by_child;
  for (Edge& edge : plan.edges) {
    if (edge.is_foreign_key()) continue;
    for (Edge* other : links_by_child[edge.child.table]) {
      if (name_the_same_values(edge, *other)) edge.parent_is_unique = other->parent_is_unique = false;
    }
    links_by_child[edge.child.table].push_back(&edge);
  }
}

bool name_the_same_values(const Edge& link, const Edge& other) {
  if (other.is_foreign_key() || other.child.text != link.child.text) return false;
  const Oid type = link.parent.terms[0].type;
  const Oid other_type = other.parent.terms[0].type;
  if (other.declared_parent == link.declared_parent)
    return other.parent.text == link.parent.text && type == other_type;
  // Primary keys of two tables are told apart by a condition, or by their form.
  return (link.skips_blanks || other.skips_blanks) && other.condition.sql == link.condition.sql &&
         is_string(type) && is_string(other_type) && type != NAMEOID && other_type != NAMEOID;
}

void add_inheritors_of_root(Plan& plan) {
  if (!plan.root || plan.root->key.terms.empty()) return;
  for (const Oid table : heirs_of(plan.start)) {
    plan.edges.push_back(make_link(column_key(table, plan.root->key.columns), plan.root->key));
    plan.edges.back().origin = Origin::inheritance;
  }
}

}  // namespace erasure::catalog
