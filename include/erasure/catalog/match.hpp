// A match finds a table's rows from a set of keys: an edge's children from their parents' keys, or the
// other way round.
#pragma once

#include <string>
#include <vector>

#include "erasure/catalog/plan.hpp"

namespace erasure::catalog {

// One term of the table against one value of the key.
struct Test {
  const Term* term = nullptr;
  Oid equality = InvalidOid;  // term = value
  Oid collation = InvalidOid;
  Oid value_type = InvalidOid;  // before value_as_text
  bool term_is_array = false;
  bool term_as_text = false;
  bool value_as_text = false;
  // Clients write a UUID in either letter case, and its text form has only one.
  bool adds_capitals = false;
  bool lowers_value = false;
};

// It points into the plan that it was made from.
struct Match {
  const Key* key = nullptr;
  std::vector<Test> tests;
  const Fragment* condition = nullptr;
  Oid partition = InvalidOid;  // if valid, only rows in it match
  bool skips_blanks = false;

  Oid table() const { return key->table; }
  bool has_condition() const { return condition != nullptr && !condition->empty(); }
  // The path on which its SQL is parsed; empty if any will do.
  const std::string& search_path() const {
    return has_condition() ? condition->search_path : key->search_path;
  }
};

Match children_of(const Edge& edge);
Match parents_of(const Edge& edge);
// The rows that hold a value of this very key.
Match holders_of(const Key& key);

// The collation under which a child's term is compared with a parent's.
Oid comparison_collation(Oid child, Oid parent);

// SQL for "the term equals `value`". With `any`, `value` is an array of candidates.
// For an array term, `element` names the element under test.
std::string test_sql(const Test& test, const std::string& value, bool any = false,
                     const std::string& element = {});

// The usual partial index of a nullable key leaves out only rows that cannot match.
bool only_skips_nulls(const Index& index, AttrNumber column);

// Whether an index can serve the match, in every partition.
bool is_indexed(const Match& match);

}  // namespace erasure::catalog
