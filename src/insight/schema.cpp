#include "erasure/insight/schema.hpp"

#include <algorithm>

#include "erasure/core/naming.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
}

namespace erasure::insight {
namespace {

constexpr const char* kColumns = R"(
  SELECT c.oid, c.relnamespace, c.relname::text, c.relkind = 'f', a.attname::text, a.attnum, a.atttypid,
         a.atttypmod, a.attnotnull OR t.typnotnull, a.atthasdef OR t.typdefault IS NOT NULL, a.attgenerated <> '',
         a.attnum = ANY (k.alone), a.attnum = ANY (k.any_key), a.attnum = ANY (k.primary_key)
  FROM pg_class c
  CROSS JOIN LATERAL (
    SELECT array_agg(n) FILTER (WHERE indnkeyatts = 1 AND indpred IS NULL), array_agg(n),
           array_agg(n) FILTER (WHERE indisprimary)
    FROM pg_index, unnest(indkey[0:indnkeyatts - 1]) n WHERE indrelid = c.oid AND indisunique AND indisvalid
  ) k(alone, any_key, primary_key)
  JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
  JOIN pg_type t ON t.oid = a.atttypid
  WHERE )";

constexpr const char* kUsersTables = R"(
  c.relkind IN ('r', 'p', 'f') AND NOT c.relispartition AND c.relpersistence <> 't'
  AND c.relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
  AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e'))";

Family family_of(Oid type) {
  switch (type) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case NUMERICOID:  // how unsigned ids arrive from MySQL
      return Family::integer;
    case UUIDOID:
      return Family::uuid;
    case JSONOID:
    case JSONBOID:
      return Family::json;
    case INETOID:
    case CIDROID:
      return Family::address;
    case DATEOID:
      return Family::date;
    case BYTEAOID:
      return Family::bytes;
    default:
      break;
  }
  char category = 0;
  bool preferred = false;
  pg::call(get_type_category_preferred, type, &category, &preferred);
  if (category == TYPCATEGORY_ENUM) return Family::enumeration;
  return category == TYPCATEGORY_STRING ? Family::text : Family::other;
}

Column column_of(const pg::Row& row) {
  auto modifier = static_cast<int32_t>(row[7].integer());
  const Oid base = pg::call(getBaseTypeAndTypmod, row[6].oid(), &modifier);
  const Oid element = pg::call(get_element_type, base);
  const Oid type = OidIsValid(element) ? pg::call(getBaseType, element) : base;
  const Family family = family_of(type);
  return {.name = row[4].text(),
          .words = core::snake_case(row[4].text()),
          .number = static_cast<int16_t>(row[5].integer()),
          .type = type,
          .family = family,
          .length = family == Family::text && modifier > 0 ? modifier - VARHDRSZ : -1,
          .is_array = OidIsValid(element),
          .not_null = row[8].boolean(),
          .has_default = row[9].boolean(),
          .is_generated = row[10].boolean(),
          .is_unique = row[11].boolean(),
          .in_unique_key = row[12].boolean(),
          .in_primary_key = row[13].boolean()};
}

std::map<Oid, Relation> read(const std::string& condition, const pg::Parameters& parameters) {
  std::map<Oid, Relation> relations;
  for (const pg::Row& row : pg::query(kColumns + condition, parameters)) {
    Relation& relation = relations[row[0].oid()];
    if (relation.columns.empty()) {
      relation = {row[0].oid(), row[1].oid(), core::singular(core::snake_case(row[2].text())),
                  row[3].boolean()};
    }
    relation.columns.push_back(column_of(row));
  }
  for (auto& [oid, relation] : relations) std::ranges::sort(relation.columns, {}, &Column::number);
  return relations;
}

}  // namespace

const Column* Relation::find(const std::string& name) const {
  const auto found = std::ranges::find(columns, name, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

const Column* Relation::primary_key() const {
  if (std::ranges::count(columns, true, &Column::in_primary_key) != 1) return nullptr;
  return &*std::ranges::find(columns, true, &Column::in_primary_key);
}

std::map<Oid, Relation> read_schema() {
  return read(kUsersTables, {});
}

Relation read_relation(Oid table) {
  return read("c.oid = $1", {table})[table];
}

}  // namespace erasure::insight
