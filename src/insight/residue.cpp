#include "erasure/insight/residue.hpp"

#include <map>

#include "erasure/catalog/fragments.hpp"
#include "erasure/core/needles.hpp"
#include "erasure/core/text.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "catalog/pg_statistic_d.h"
#include "catalog/pg_statistic_ext_data_d.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
}

namespace erasure::insight {
namespace {

constexpr size_t kNamesInWarning = 10;

// A domain has its base type's category and output function.
constexpr const char* kSearchable = R"(
  (t.typcategory IN ('S', 'A', 'C', 'I')
   OR (SELECT proname FROM pg_proc WHERE oid = t.typoutput)
      IN ('json_out', 'jsonb_out', 'uuid_out', 'xml_out', 'hstore_out', 'tsvectorout', 'macaddr_out')))";

// A partition is read through the highest ancestor that the caller may read in full, if there is one.
const std::string& tables_query() {
  static const std::string sql = std::string(R"(
    SELECT c.oid, row_security_active(c.oid), count(*) > count(*) FILTER (WHERE readable),
           array_agg(a.attname::text ORDER BY a.attnum) FILTER (WHERE readable)
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_type t ON t.oid = a.atttypid,
    LATERAL (SELECT has_schema_privilege(n.oid, 'USAGE')
                    AND has_column_privilege(c.oid, a.attnum, 'SELECT')) access(readable)
    WHERE c.relkind IN ('r', 'p', 'm', 'f') AND c.relispopulated AND NOT pg_is_other_temp_schema(n.oid)
      AND n.nspname NOT IN ('pg_catalog', 'information_schema')
      AND NOT (c.relispartition AND EXISTS (
        SELECT FROM pg_partition_ancestors(c.oid) p JOIN pg_class above ON above.oid = p.relid
        WHERE above.oid <> c.oid AND has_schema_privilege(above.relnamespace, 'USAGE')
          AND has_table_privilege(above.oid, 'SELECT')))
      AND )") + kSearchable + " GROUP BY c.oid, n.nspname, c.relname ORDER BY n.nspname, c.relname";
  return sql;
}

// The views show a role only the statistics of what it may read.
const std::string& statistics_query() {
  static const std::string sql = std::string(R"(
    SELECT format('%I.%I.%I', s.schemaname, s.tablename, s.attname),
           concat(s.most_common_vals, s.histogram_bounds, s.most_common_elems)
    FROM pg_stats s
    JOIN pg_namespace n ON n.nspname = s.schemaname
    JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = s.tablename
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = s.attname
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE s.schemaname NOT IN ('pg_catalog', 'information_schema') AND )") +
                                 kSearchable;
  return sql;
}

constexpr const char* kExtendedStatistics = R"(
  SELECT format('%I.%I', statistics_schemaname, statistics_name), concat(most_common_vals) FROM pg_stats_ext
  UNION ALL
  SELECT format('%I.%I', statistics_schemaname, statistics_name),
         concat(most_common_vals, histogram_bounds, most_common_elems)
  FROM pg_stats_ext_exprs)";

using Visit = std::function<void(const Datum* values)>;

struct RowReceiver {
  DestReceiver receiver;
  const Visit* visit;
};

// Runs a query as the caller, and holds only one of its rows at a time.
void for_each_row(const std::string& sql, const Visit& visit) {
  RowReceiver rows = {{}, &visit};
  rows.receiver.mydest = DestTuplestore;  // any that is not the client's, and not SPI's own
  rows.receiver.rStartup = [](DestReceiver*, int, TupleDesc) {};
  rows.receiver.rShutdown = rows.receiver.rDestroy = [](DestReceiver*) {};
  rows.receiver.receiveSlot = [](TupleTableSlot* row, DestReceiver* self) {
    slot_getallattrs(row);
    pg::entry([&] { (*reinterpret_cast<RowReceiver*>(self)->visit)(row->tts_values); });
    return true;
  };
  const pg::LatestSnapshot snapshot;
  pg::guard([&] {
    SPIExecuteOptions options{};
    options.read_only = true;
    options.dest = &rows.receiver;
    SPI_connect();
    SPI_execute_extended(sql.c_str(), &options);
    SPI_finish();
  });
}

// A database with no declared encoding most likely holds UTF-8 already.
std::string_view as_utf8(std::string_view text, std::string& converted) {
  if (GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII) return text;
  const pg::ScratchMemory scratch;
  const char* result = pg::call(pg_server_to_any, text.data(), static_cast<int>(text.size()), PG_UTF8);
  return result == text.data() ? text : converted = result;
}

bool holds_needle(core::Needles& needles, Datum text) {
  std::string converted;
  return needles.found_in(as_utf8(pg::bytes_of(text), converted));
}

// The database's own collation may be "C", which knows the letter case of ASCII alone.
std::string case_aware_collation() {
  const pg::Result found = pg::query(R"(
    SELECT collname::text FROM pg_collation
    JOIN unnest('{pg_c_utf8,und-x-icu,C.utf8}'::name[]) WITH ORDINALITY wanted(collname, rank) USING (collname)
    WHERE pg_collation_is_visible(oid) ORDER BY rank LIMIT 1)");
  return pg::quote(found.empty() ? "default" : found.scalar().text());
}

core::Needles prepare(const std::vector<std::string>& given) {
  if (given.empty() || given.size() > kMaxNeedles) {
    pg::bad_argument("needles must hold 1 to " + std::to_string(kMaxNeedles) + " values");
  }
  std::vector<std::string> needles;
  std::string converted;
  for (const std::string& text : given) {
    const std::string_view needle = core::without_padding(text);
    if (needle.empty() || needle.size() > kMaxNeedleBytes) {
      pg::bad_argument("a needle must have 1 to " + std::to_string(kMaxNeedleBytes) + " bytes");
    }
    needles.emplace_back(as_utf8(needle, converted));
  }
  core::Needles::Folding folding;
  const std::string cases =
      "SELECT convert_to(form, 'UTF8'), convert_to(lower(upper(c)), 'UTF8') "
      "FROM (SELECT DISTINCT string_to_table($1, NULL) COLLATE " +
      case_aware_collation() + ") characters(c), unnest(ARRAY[c, lower(c), upper(c)]) form";
  if (GetDatabaseEncoding() != PG_SQL_ASCII) {
    for (const pg::Row& row : pg::query(cases, {pg::join(given)})) folding[row[0].text()] = row[1].text();
  }
  return {needles, std::move(folding)};
}

// Returns the error's SQLSTATE, if the table could not be read.
std::optional<std::string> search_table(Oid table, const std::vector<pg::Value>& columns,
                                        core::Needles& needles, std::vector<Residue>& found) {
  std::vector<std::string> texts;
  texts.reserve(columns.size());
  // concat uses the type's output function. A cast could run code that the type's owner wrote.
  for (const pg::Value& column : columns) texts.push_back("concat(" + pg::quote(column.text()) + ")");
  std::vector<int64_t> rows(columns.size());
  try {
    // The rollback frees the table's lock, so that thousands of tables do not fill the lock table.
    const auto error = pg::trial([&] {
      for_each_row("SELECT " + pg::join(texts) + " FROM " + catalog::from_item(table),
                   [&](const Datum* values) {
                     for (size_t i = 0; i < rows.size(); ++i)
                       rows[i] += holds_needle(needles, values[i]) ? 1 : 0;
                   });
    });
    if (error) return error->sqlstate();
  } catch (const pg::Error& error) {
    if (ERRCODE_TO_CATEGORY(error.code) != ERRCODE_CONNECTION_EXCEPTION) throw;
    return error.sqlstate();
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    if (rows[i] > 0) found.push_back({table, columns[i].text(), rows[i]});
  }
  return std::nullopt;
}

void search_statistics(Oid catalog, const std::string& sql, core::Needles& needles,
                       std::vector<Residue>& found) {
  std::map<std::string, int64_t> rows;
  for_each_row(sql, [&](const Datum* values) {
    if (holds_needle(needles, values[1])) ++rows[std::string(pg::bytes_of(values[0]))];
  });
  for (const auto& [name, count] : rows) found.push_back({catalog, name, count});
}

void warn_of(std::vector<std::string> tables, const std::string& message) {
  if (tables.empty()) return;
  if (tables.size() > kNamesInWarning) {
    tables[kNamesInWarning] = "and " + std::to_string(tables.size() - kNamesInWarning) + " more";
    tables.resize(kNamesInWarning + 1);
  }
  pg::report(WARNING, message, "Tables: " + pg::join(tables) + ".");
}

}  // namespace

std::vector<Residue> find_residue(const std::vector<std::string>& strings) {
  core::Needles needles = prepare(strings);
  pg::Settings settings(pg::kSafeSearchPath);
  // Compiling a wide table's statement takes longer than most scans.
  settings.set("jit", "off");

  std::vector<Residue> found;
  std::vector<std::string> hidden;
  std::vector<std::string> failed;
  for (const pg::Row& row : pg::query_as(GetUserId(), pg::kSafeSearchPath, tables_query())) {
    const std::string name = pg::table_name(row[0].oid());
    if (name.empty()) continue;
    if ((row[1].boolean() || row[2].boolean()) && !name.starts_with("erasure.")) hidden.push_back(name);
    if (row[3].is_null()) continue;
    if (const auto state = search_table(row[0].oid(), row[3].elements(), needles, found)) {
      failed.push_back(name + " (SQLSTATE " + *state + ")");
    }
  }
  search_statistics(StatisticRelationId, statistics_query(), needles, found);
  search_statistics(StatisticExtDataRelationId, kExtendedStatistics, needles, found);
  warn_of(hidden, "privileges or row security kept some data from the search");
  warn_of(failed, "some tables could not be read, and were not searched");
  return found;
}

}  // namespace erasure::insight
