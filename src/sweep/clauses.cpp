#include "erasure/sweep/clauses.hpp"

#include "erasure/pg/names.hpp"

extern "C" {
#include "utils/array.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
}

namespace erasure::sweep {
namespace {

// By value, because the server writes back the elements that it expands.
Datum make_array(Oid element_type, std::vector<Datum> values) {
  return pg::guard([&] {
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(element_type, &length, &by_value, &alignment);
    return PointerGetDatum(construct_array(values.data(), static_cast<int>(values.size()), element_type,
                                           length, by_value, alignment));
  });
}

std::vector<Datum> as_text(Oid type, const std::vector<Datum>& values) {
  std::optional<catalog::FragmentSettings> settings;
  if (type != INT4OID && type != INT8OID && type != UUIDOID) settings.emplace(pg::kSafeSearchPath);
  std::vector<Datum> texts;
  texts.reserve(values.size());
  for (const Datum value : values) texts.push_back(pg::Value(pg::to_text(type, value)).datum());
  return texts;
}

Datum recased(Datum value, char* (*recase)(const char*, size_t)) {
  const std::string original = pg::to_text(TEXTOID, value);
  return pg::Value(pg::call(recase, original.c_str(), original.size())).datum();
}

// Repeats every key, with this term in capitals.
void add_capitals(Keys& keys, size_t term) {
  const size_t count = keys.size();
  for (size_t i = 0; i < keys.columns.size(); ++i) {
    std::vector<Datum>& column = keys.columns[i];
    for (size_t row = 0; row < count; ++row)
      column.push_back(i == term ? recased(column[row], asc_toupper) : Datum{column[row]});
  }
}

// An array of arrays does not exist, and unnest would spread a composite over several columns.
bool travels_as_text(const catalog::Test& test) {
  return !test.value_as_text && (!OidIsValid(pg::call(get_array_type, test.value_type)) ||
                                 pg::call(type_is_rowtype, test.value_type));
}

std::string array_match_sql(const catalog::Test& test, const std::string& values) {
  const Oid value_type = test.value_as_text ? TEXTOID : test.value_type;
  const Oid element = pg::call(get_element_type, test.term->type);
  // Overlap is what a GIN index serves, but it needs one type on both sides.
  if (element == value_type || (element == VARCHAROID && value_type == TEXTOID)) {
    return test.term->sql + " OPERATOR(pg_catalog.&&) " + values + "::" + pg::type_name(test.term->type);
  }
  return "EXISTS (SELECT FROM pg_catalog.unnest(" + test.term->sql + ") AS erasure_element WHERE " +
         catalog::test_sql(test, values, true, "erasure_element") + ")";
}

}  // namespace

std::string address_sql(const RowIds& ids, Statement& statement) {
  std::vector<ItemPointerData> pointers(ids.size());
  std::vector<Datum> addresses(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    pointers[i] = item_pointer(ids[i]);
    addresses[i] = PointerGetDatum(&pointers[i]);
  }
  return "ctid OPERATOR(pg_catalog.=) ANY (" +
         statement.add({TIDARRAYOID, make_array(TIDOID, std::move(addresses))}) + ")";
}

Selection select_rows(const Rows& rows, bool through_parent) {
  const OpenTable& table = *rows.table;
  if (rows.is_remote()) return {catalog::from_item(table.oid), rows.where};

  Selection selection;
  Statement& where = selection.where;
  where.access = Access::by_address;
  where.role = table.owner();
  where.sql = address_sql(rows.ids, where);

  const Oid leaf = RelationGetRelid(rows.leaf);
  // The table's owner wrote the fragments, and reaches another's partition only through the table.
  if (leaf != table.oid && (through_parent || rows.leaf->rd_rel->relowner != table.owner() ||
                            RelationGetNamespace(rows.leaf) != RelationGetNamespace(table.relation.get()))) {
    selection.from = catalog::from_item(table.oid);
    where.sql += " AND tableoid OPERATOR(pg_catalog.=) " + where.add(leaf);
  } else {
    selection.from =
        "ONLY " + pg::table_name(leaf) + " AS " + pg::quote(RelationGetRelationName(table.relation.get()));
  }
  return selection;
}

Keys convert_keys(const catalog::Match& match, const Keys& keys) {
  Keys converted;
  for (const catalog::Test& test : match.tests) {
    const std::vector<Datum>& values = keys.columns[converted.columns.size()];
    converted.columns.push_back(test.value_as_text ? as_text(test.value_type, values) : values);
    if (!test.lowers_value) continue;
    for (Datum& value : converted.columns.back()) value = recased(value, asc_tolower);
  }
  for (size_t term = 0; term < match.tests.size(); ++term) {
    if (match.tests[term].adds_capitals) add_capitals(converted, term);
  }
  return converted;
}

pg::Value key_array(const catalog::Test& test, const std::vector<Datum>& values) {
  if (test.value_as_text) return {TEXTARRAYOID, make_array(TEXTOID, values)};
  if (travels_as_text(test)) return {TEXTARRAYOID, make_array(TEXTOID, as_text(test.value_type, values))};
  return {pg::call(get_array_type, test.value_type), make_array(test.value_type, values)};
}

std::string match_sql(const catalog::Match& match, const Keys& keys, Form form, Statement& statement) {
  const Keys converted = convert_keys(match, keys);
  std::vector<std::string> sources;
  std::vector<std::string> names;
  std::vector<std::string> tests;
  std::vector<std::string> lists;
  for (const catalog::Test& test : match.tests) {
    const std::string values = statement.add(key_array(test, converted.columns[names.size()]));
    if (test.term_is_array) return array_match_sql(test, values);
    names.push_back("erasure_key_" + std::to_string(names.size()));
    sources.push_back("pg_catalog.unnest(" + values + ")");
    const bool is_text = travels_as_text(test);
    tests.push_back(
        catalog::test_sql(test, names.back() + (is_text ? "::" + pg::type_name(test.value_type) : "")));
    if (form == Form::list && !is_text) lists.push_back(catalog::test_sql(test, values, true));
  }
  // A list for each term narrows a composite key's rows, and only the join decides them.
  if (match.tests.size() > 1 || lists.empty()) {
    lists.push_back("EXISTS (SELECT FROM ROWS FROM (" + pg::join(sources) + ") AS erasure_keys (" +
                    pg::join(names) + ") WHERE " + pg::join(tests, " AND ") + ")");
  }
  return pg::join(lists, " AND ");
}

}  // namespace erasure::sweep
