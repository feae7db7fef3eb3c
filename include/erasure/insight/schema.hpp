// Users' tables and their columns, read from the catalogs in one pass.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "erasure/pg/boundary.hpp"

namespace erasure::insight {

// Types that can stand for one another. Those up to text are the ones that keys have.
enum class Family : uint8_t { integer, uuid, text, json, address, date, bytes, enumeration, other };

struct Column {
  std::string name;
  std::string words;  // the name in snake case
  int16_t number = 0;
  Oid type = InvalidOid;  // the base type; for an array, its element's
  Family family = Family::other;
  int length = -1;  // of a varchar or a char, if limited
  bool is_array = false;
  bool not_null = false;  // by the column or by its domain
  bool has_default = false;
  bool is_generated = false;
  bool is_unique = false;  // by itself
  bool in_unique_key = false;
  bool in_primary_key = false;
};

struct Relation {
  Oid oid = InvalidOid;
  Oid schema = InvalidOid;
  std::string noun;  // the singular of the name, in snake case
  bool is_foreign = false;
  std::vector<Column> columns{};

  const Column* find(const std::string& name) const;
  // Null unless the primary key is one column.
  const Column* primary_key() const;
};

// Leaves out partitions, temporary tables, and the server's and extensions' own tables.
std::map<Oid, Relation> read_schema();

// One table, of any kind.
Relation read_relation(Oid table);

}  // namespace erasure::insight
