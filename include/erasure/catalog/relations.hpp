// Facts about users' tables, from the system caches.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "erasure/pg/boundary.hpp"

extern "C" {
#include "access/attnum.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"
}

namespace erasure::catalog {

template <typename T>
bool contains(const std::vector<T>& items, const T& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

template <typename T>
bool overlap(const std::vector<T>& some, const std::vector<T>& others) {
  return std::find_first_of(some.begin(), some.end(), others.begin(), others.end()) != some.end();
}

// The top of a partition's tree; any other table itself.
Oid whole_table(Oid table);
Oid owner_of(Oid table);
bool is_partitioned(Oid table);
bool is_partitioned_by(Oid table, const std::vector<std::string>& any_of_columns);

// Whether this is an ordinary, partitioned or foreign table of the application's.
bool is_users_table(Oid table);
// The whole table behind an argument. Raises unless it is such a table.
Oid users_table(Oid table);
// The same, and the current user must own it.
Oid owned_table(Oid table);

// Partitions or inheritance children, at any depth.
std::vector<Oid> descendants(Oid table, LOCKMODE lock);
// The partitions that hold a partitioned table's rows; any other table itself.
std::vector<Oid> leaves_of(Oid table, LOCKMODE lock);
// Whether a table is `ancestor` or one of its partitions.
bool is_within(Oid table, Oid ancestor);

struct Column {
  std::string name;
  Oid type;  // the base type, for a domain
  Oid collation;
  bool not_null;   // by itself or by its domain
  char generated;  // its attgenerated
};
std::optional<Column> find_column(Oid table, AttrNumber number);
std::optional<Column> find_column(Oid table, const std::string& name);
bool is_not_null(Oid table, const std::string& column);
// Raises for a virtual generated column, which is NULL in the rows that a guard sees.
void require_stored(Oid table, const std::vector<std::string>& columns);

struct Index {
  Oid oid;
  std::vector<AttrNumber> columns;  // 0 for an expression
  bool unique;
  bool primary;
  bool partial;
};
// The valid ones.
std::vector<Index> indexes_of(Relation table);

std::vector<std::string> primary_key(Oid table);
// Whether a valid unique index without a predicate covers these columns or some of them.
bool is_unique(Oid table, const std::vector<std::string>& columns);

}  // namespace erasure::catalog
