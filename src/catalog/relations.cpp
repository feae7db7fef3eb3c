#include "erasure/catalog/relations.hpp"

#include <algorithm>

#include "erasure/pg/compat.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/table.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace erasure::catalog {
namespace {

template <typename Form>
std::optional<Form> copy_form(HeapTuple tuple) {
  if (tuple == nullptr) return std::nullopt;
  const Form form = *reinterpret_cast<Form*>(GETSTRUCT(tuple));
  pg::call(ReleaseSysCache, tuple);
  return form;
}

std::optional<FormData_pg_class> class_of(Oid table) {
  return copy_form<FormData_pg_class>(pg::call(SearchSysCache1, RELOID, ObjectIdGetDatum(table)));
}

std::vector<Oid> to_vector(const List* oids) {
  std::vector<Oid> result(list_length(oids));
  for (size_t i = 0; i < result.size(); ++i) result[i] = list_nth_oid(oids, static_cast<int>(i));
  return result;
}

// The columns of each unique index that holds for every row.
std::vector<std::vector<std::string>> unique_keys(Oid table, bool primary_only) {
  std::vector<std::vector<std::string>> keys;
  const pg::OpenRelation relation(table, AccessShareLock);
  for (const Index& index : indexes_of(relation.get())) {
    if (!index.unique || index.partial || (primary_only && !index.primary)) continue;
    std::vector<std::string>& names = keys.emplace_back();
    for (const AttrNumber column : index.columns) {
      names.emplace_back(column > 0 ? pg::call(get_attname, table, column, false) : "");
    }
  }
  return keys;
}

}  // namespace

Oid whole_table(Oid table) {
  if (!pg::call(get_rel_relispartition, table)) return table;
  const std::vector<Oid> ancestors = to_vector(pg::call(get_partition_ancestors, table));
  return ancestors.empty() ? table : ancestors.back();
}

Oid owner_of(Oid table) {
  const auto form = class_of(table);
  return form ? form->relowner : InvalidOid;
}

bool is_partitioned(Oid table) {
  return pg::call(get_rel_relkind, table) == RELKIND_PARTITIONED_TABLE;
}

bool is_partitioned_by(Oid table, const std::vector<std::string>& any_of_columns) {
  if (!is_partitioned(table)) return false;
  const pg::OpenRelation relation(table, AccessShareLock);
  return pg::guard([&] {
    Bitmapset* numbers = nullptr;
    for (const std::string& column : any_of_columns) {
      numbers =
          bms_add_member(numbers, get_attnum(table, column.c_str()) - FirstLowInvalidHeapAttributeNumber);
    }
    return has_partition_attrs(relation.get(), numbers, nullptr);
  });
}

bool is_users_table(Oid table) {
  const auto form = class_of(table);
  return form && table >= FirstNormalObjectId && form->relpersistence != RELPERSISTENCE_TEMP &&
         (form->relkind == RELKIND_RELATION || form->relkind == RELKIND_PARTITIONED_TABLE ||
          form->relkind == RELKIND_FOREIGN_TABLE) &&
         form->relnamespace != pg::call(get_namespace_oid, "erasure", true);
}

Oid users_table(Oid table) {
  if (!class_of(table))
    pg::raise(ERRCODE_UNDEFINED_TABLE, "table " + std::to_string(table) + " does not exist");
  if (!is_users_table(table)) {
    pg::raise(ERRCODE_WRONG_OBJECT_TYPE, pg::table_name(table) + " is not a table of the application",
              "Views, temporary tables, catalogs and the extension's own tables cannot be used.");
  }
  return whole_table(table);
}

Oid owned_table(Oid table) {
  const Oid whole = users_table(table);
  if (!pg::call(pg::compat::owns_table, GetUserId(), whole)) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "must be owner of table " + pg::table_name(whole));
  }
  return whole;
}

std::vector<Oid> descendants(Oid table, LOCKMODE lock) {
  if (!pg::call(has_subclass, table)) return {};
  std::vector<Oid> all = to_vector(pg::call(find_all_inheritors, table, lock, nullptr));
  std::erase(all, table);
  return all;
}

std::vector<Oid> leaves_of(Oid table, LOCKMODE lock) {
  if (!is_partitioned(table)) return {table};
  std::vector<Oid> leaves = descendants(table, lock);
  std::erase_if(leaves, is_partitioned);
  return leaves;
}

bool is_within(Oid table, Oid ancestor) {
  return table == ancestor || list_member_oid(pg::call(get_partition_ancestors, table), ancestor);
}

std::optional<Column> find_column(Oid table, AttrNumber number) {
  HeapTuple tuple = number > 0 ? pg::call(SearchSysCacheAttNum, table, number) : nullptr;
  if (tuple == nullptr) return std::nullopt;
  const auto* form = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(tuple));
  Column column{NameStr(form->attname), form->atttypid, form->attcollation, form->attnotnull,
                form->attgenerated};
  pg::call(ReleaseSysCache, tuple);
  while (const auto type =
             copy_form<FormData_pg_type>(pg::call(SearchSysCache1, TYPEOID, ObjectIdGetDatum(column.type)))) {
    if (type->typtype != TYPTYPE_DOMAIN) break;
    column.not_null = column.not_null || type->typnotnull;
    column.type = type->typbasetype;
  }
  return column;
}

std::optional<Column> find_column(Oid table, const std::string& name) {
  return name.size() < NAMEDATALEN ? find_column(table, pg::call(get_attnum, table, name.c_str()))
                                   : std::nullopt;
}

bool is_not_null(Oid table, const std::string& column) {
  const std::optional<Column> found = find_column(table, column);
  return found && found->not_null;
}

void require_stored(Oid table, const std::vector<std::string>& columns) {
  for (const std::string& name : columns) {
    const std::optional<Column> column = find_column(table, name);
    if (!column || column->generated != 'v') continue;
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
              "column " + pg::quote(name) + " of " + pg::table_name(table) + " is virtual",
              "A guard trigger cannot read it.", "Write its expression instead, or make it STORED.");
  }
}

std::vector<Index> indexes_of(Relation table) {
  std::vector<Index> indexes;
  for (const Oid oid : to_vector(pg::call(RelationGetIndexList, table))) {
    HeapTuple tuple = pg::call(SearchSysCache1, INDEXRELID, ObjectIdGetDatum(oid));
    if (tuple == nullptr) continue;
    const auto* form = reinterpret_cast<Form_pg_index>(GETSTRUCT(tuple));
    if (form->indisvalid) {
      const int16* columns = form->indkey.values;
      indexes.push_back({oid, std::vector<AttrNumber>(columns, columns + form->indnkeyatts),
                         form->indisunique, form->indisprimary,
                         !heap_attisnull(tuple, Anum_pg_index_indpred, nullptr)});
    }
    pg::call(ReleaseSysCache, tuple);
  }
  return indexes;
}

std::vector<std::string> primary_key(Oid table) {
  const auto keys = unique_keys(table, true);
  return keys.empty() ? std::vector<std::string>{} : keys.front();
}

bool is_unique(Oid table, const std::vector<std::string>& columns) {
  return std::ranges::any_of(unique_keys(table, false), [&](const std::vector<std::string>& key) {
    return std::ranges::all_of(key, [&](const std::string& name) { return contains(columns, name); });
  });
}

}  // namespace erasure::catalog
