#include "erasure/catalog/match.hpp"

#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/table.hpp"

extern "C" {
#include "catalog/pg_collation_d.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
}

namespace erasure::catalog {
namespace {

struct Operator {
  std::string sql;
  Oid left;
  Oid right;
};

Operator describe_operator(Oid oid) {
  HeapTuple tuple = pg::call(SearchSysCache1, OPEROID, ObjectIdGetDatum(oid));
  if (tuple == nullptr) pg::refuse(pg::kMisconfigured, "A key's equality operator does not exist.");
  const auto* form = reinterpret_cast<Form_pg_operator>(GETSTRUCT(tuple));
  Operator described{"OPERATOR(" + pg::quote(pg::call(get_namespace_name, form->oprnamespace)) + "." +
                         NameStr(form->oprname) + ")",
                     form->oprleft, form->oprright};
  pg::call(ReleaseSysCache, tuple);
  return described;
}

// Operands get the operator's exact types, so that no other operator of that name can be chosen.
std::string cast(const std::string& sql, Oid from, Oid to, bool as_array) {
  if (from == to || pg::call(get_typtype, to) == TYPTYPE_PSEUDO) return sql;
  return "(" + sql + ")::" + pg::type_name(to) + (as_array ? "[]" : "");
}

bool is_deterministic(Oid collation) {
  return !OidIsValid(collation) || pg::call(get_collation_isdeterministic, collation);
}

bool names_uuid_in_text(const Edge& edge, size_t term) {
  return edge.comparisons[term].parent_as_text && edge.parent.terms[term].type == UUIDOID;
}

bool indexes_expression(const Index& index, const Match& match) {
  const pg::OpenRelation relation(index.oid, AccessShareLock);
  const List* expressions = pg::call(RelationGetIndexExpressions, relation.get());
  const FragmentSettings settings(match.key->search_path);
  const std::string text =
      expression_text(relation->rd_index->indrelid, static_cast<Node*>(linitial(expressions)));
  return std::ranges::any_of(match.tests, [&](const Test& test) {
    return text == (test.term_as_text ? "(" + test.term->text + ")::text" : test.term->text);
  });
}

bool serves(const Index& index, Oid leaf, const Match& match) {
  for (const AttrNumber number : index.columns) {
    if (index.partial && !match.has_condition() && !only_skips_nulls(index, number)) return false;
    if (number == 0) return indexes_expression(index, match);
    const std::string name = pg::call(get_attname, leaf, number, false);
    for (const Test& test : match.tests) {
      if (test.term->column == name && !test.term_as_text) return true;
    }
    // Columns that the condition fixes may come first, as in (owner_type, owner_id).
    if (!match.has_condition() || !contains(match.condition->columns, name)) return false;
  }
  return false;
}

}  // namespace

bool only_skips_nulls(const Index& index, AttrNumber column) {
  const pg::OpenRelation relation(index.oid, AccessShareLock);
  const List* predicate = pg::call(RelationGetIndexPredicate, relation.get());
  if (list_length(predicate) != 1 || !IsA(linitial(predicate), NullTest)) return false;
  const auto* test = static_cast<const NullTest*>(linitial(predicate));
  return test->nulltesttype == IS_NOT_NULL && IsA(test->arg, Var) &&
         reinterpret_cast<const Var*>(test->arg)->varattno == column;
}

Oid comparison_collation(Oid child, Oid parent) {
  // Deterministic collations agree on equality, and the child's is the one that its index has.
  if (OidIsValid(child) && is_deterministic(child) && is_deterministic(parent)) return child;
  return OidIsValid(parent) || !OidIsValid(child) ? parent : DEFAULT_COLLATION_OID;
}

Match children_of(const Edge& edge) {
  Match match{&edge.child, {}, &edge.condition, InvalidOid, edge.skips_blanks};
  for (size_t i = 0; i < edge.comparisons.size(); ++i) {
    const Comparison& how = edge.comparisons[i];
    match.tests.push_back({&edge.child.terms[i], pg::call(get_commutator, how.equality), how.collation,
                           edge.parent.terms[i].type, how.child_is_array, how.child_as_text,
                           how.parent_as_text, names_uuid_in_text(edge, i)});
  }
  return match;
}

Match parents_of(const Edge& edge) {
  Match match{&edge.parent, {}, nullptr, edge.parent_partition, edge.skips_blanks};
  for (size_t i = 0; i < edge.comparisons.size(); ++i) {
    const Comparison& how = edge.comparisons[i];
    const Term& parent = edge.parent.terms[i];
    const Oid child = edge.child.terms[i].type;
    const Oid value =
        how.child_is_array ? pg::guard([&] { return getBaseType(get_element_type(child)); }) : child;
    const bool lowers = names_uuid_in_text(edge, i);
    match.tests.push_back({&parent, how.equality,
                           OidIsValid(parent.collation) ? parent.collation : how.collation, value, false,
                           how.parent_as_text, how.child_as_text || lowers, false, lowers});
  }
  return match;
}

Match holders_of(const Key& key) {
  Match match;
  match.key = &key;
  for (const Term& term : key.terms) {
    match.tests.push_back(
        {&term, pg::call(lookup_type_cache, term.type, TYPECACHE_EQ_OPR)->eq_opr, term.collation, term.type});
  }
  return match;
}

std::string test_sql(const Test& test, const std::string& value, bool any, const std::string& element) {
  const Operator equality = describe_operator(test.equality);
  std::string left = element.empty() ? cast(test.term->sql, test.term->type, equality.left, false)
                                     : cast(element, InvalidOid, equality.left, false);
  // A parameter's own default collation gives way to the term's; foreign servers refuse an explicit one.
  if (OidIsValid(test.collation) && OidIsValid(test.term->collation) &&
      test.collation != test.term->collation) {
    left = "(" + left + " COLLATE " + pg::call(generate_collation_name, test.collation) + ")";
  }
  const std::string right = cast(value, test.value_type, equality.right, any);
  return left + " " + equality.sql + (any ? " ANY (" + right + ")" : " " + right);
}

std::string refers_to(const Edge& edge, const std::vector<std::string>& parent_values) {
  const Match match = children_of(edge);
  std::vector<std::string> tests;
  for (const Test& test : match.tests) {
    const std::string value = "(" + parent_values.at(tests.size()) + ")";
    tests.push_back(test.term_is_array ? "EXISTS (SELECT FROM pg_catalog.unnest(" + test.term->sql +
                                             ") AS erasure_element WHERE " +
                                             test_sql(test, value, false, "erasure_element") + ")"
                                       : test_sql(test, value));
  }
  return "(" + pg::join(tests, " AND ") + ")";
}

bool is_indexed(const Match& match) {
  return std::ranges::all_of(leaves_of(match.table(), AccessShareLock), [&](Oid leaf) {
    const pg::OpenRelation relation(leaf, AccessShareLock);
    // A foreign table's indexes are its server's affair.
    return relation->rd_rel->relkind == RELKIND_FOREIGN_TABLE ||
           std::ranges::any_of(indexes_of(relation.get()),
                               [&](const Index& index) { return serves(index, leaf, match); });
  });
}

bool is_indexed(const Edge& edge) {
  return is_indexed(children_of(edge));
}

}  // namespace erasure::catalog
