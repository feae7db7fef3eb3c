#include "erasure/insight/export_settings.hpp"

#include <algorithm>

#include "erasure/catalog/relations.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "utils/lsyscache.h"
}

namespace erasure::insight {
namespace {

bool has_edge_on(const catalog::Plan& plan, Oid table, const std::string& key) {
  return std::ranges::any_of(plan.table(table).references,
                             [&](int id) { return owner_name(plan.edges[id].child) == key; });
}

void forget(Oid table, const std::optional<std::string>& name, const std::vector<std::string>& settings) {
  pg::query(
      "DELETE FROM erasure.export_entries WHERE (relation::oid = $1 OR relation_name = $2) "
      "AND column_name = coalesce($3, column_name) AND setting = ANY ($4)",
      {table, pg::table_name(table), name, settings});
}

void remember(Oid table, const std::string& name, const char* setting) {
  pg::query("INSERT INTO erasure.export_entries VALUES ($1::regclass, $2, $3, $4)",
            {table, pg::table_name(table), name, setting});
}

// An heir's own settings come first, and of its ancestors' an exclusion.
void pass_to_heirs(const catalog::Plan& plan, ExportSettings& settings) {
  const auto own = settings.tables;
  for (const auto& [table, said] : own) {
    if (catalog::is_partitioned(table)) continue;
    for (const Oid heir : catalog::descendants(table, NoLock)) {
      TableSettings& inherited = settings.tables[heir];
      inherited.excluded = inherited.excluded || said.excluded;
      for (const auto& [column, is_exported] : said.columns) {
        if (own.contains(heir) && own.at(heir).columns.contains(column)) continue;
        inherited.columns.try_emplace(column, true).first->second &= is_exported;
      }
      const auto has_edge = [&](const std::string& key) { return has_edge_on(plan, heir, key); };
      if (!inherited.owner_keys && said.owner_keys && std::ranges::all_of(*said.owner_keys, has_edge))
        inherited.owner_keys = said.owner_keys;
    }
  }
}

}  // namespace

std::string owner_name(const catalog::Key& key) {
  return key.terms.size() == 1 && key.is_plain() ? key.terms[0].column : key.text;
}

ExportSettings read_export_settings(const catalog::Plan& plan) {
  ExportSettings settings;
  // A rename can leave a column both included and excluded. The exclusion comes last, and wins.
  for (const pg::Row& row :
       pg::query("SELECT relation::oid, name, setting FROM erasure.export_settings ORDER BY setting DESC")) {
    const Oid table = row[0].oid();
    const std::string& name = row[1].text();
    const std::string& setting = row[2].text();
    TableSettings& entry = settings.tables[table];
    bool is_stale = false;
    if (setting == "owner") {
      if (!entry.owner_keys) entry.owner_keys.emplace();
      if (!name.empty()) entry.owner_keys->push_back(name);
      is_stale = !name.empty() && !has_edge_on(plan, table, name);
    } else if (name.empty()) {
      entry.excluded = setting == "exclude";
    } else {
      entry.columns[name] = setting == "include";
      // The column may live on under another name.
      is_stale = setting == "exclude" && pg::call(get_attnum, table, name.c_str()) == InvalidAttrNumber;
    }
    if (!is_stale) continue;
    settings.stale.push_back({table,
                              "An export setting of " + pg::table_name(table) + " names " + name +
                                  ", which it no longer has. " +
                                  "If its data lives on in another column, set that one.",
                              "SELECT erasure.reset_export(" + pg::literal(pg::table_name(table)) + ", " +
                                  pg::literal(name) + ");"});
  }
  pass_to_heirs(plan, settings);
  return settings;
}

void set_exported(Oid table, const std::string& column, bool exported) {
  table = catalog::owned_table(table);
  const std::string name = column.empty() ? "" : catalog::resolve_column(table, column);
  forget(table, name, {"include", "exclude"});
  remember(table, name, exported ? "include" : "exclude");
}

void set_export_owner(Oid table, const std::vector<std::string>& keys) {
  table = catalog::owned_table(table);
  const catalog::PlanPtr plan = catalog::usable_plan(catalog::Scope::subject);
  forget(table, std::nullopt, {"owner"});
  if (keys.empty()) remember(table, "", "owner");
  for (const std::string& text : keys) {
    const catalog::Key key = catalog::parse_key(table, text, pg::recorded_search_path());
    if (!has_edge_on(*plan, table, owner_name(key))) {
      pg::bad_argument("no foreign key or link of " + pg::table_name(table) + " has the key (" + key.text +
                       ")");
    }
    remember(table, owner_name(key), "owner");
  }
}

void reset_export(Oid table, const std::string& column) {
  table = catalog::owned_table(table);
  std::optional<std::string> name;
  if (!column.empty()) {
    // The column may be gone, and then its name counts as written.
    name = column;
    pg::trial([&] { name = catalog::resolve_column(table, column); });
  }
  forget(table, name, {"include", "exclude", "owner"});
}

}  // namespace erasure::insight
