// What users have said about exports: which columns and tables stay out, and which keys tell whose a row is.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "erasure/catalog/plan.hpp"

namespace erasure::insight {

struct TableSettings {
  bool excluded = false;
  std::map<std::string, bool> columns;  // true: export it; false: leave it out
  std::optional<std::vector<std::string>> owner_keys;
};

struct StaleSetting {
  Oid table = InvalidOid;
  std::string problem;
  std::string fix;
};

struct ExportSettings {
  std::map<Oid, TableSettings> tables;
  std::vector<StaleSetting> stale;
};

// How an owner key is stored: one column by its bare name, as in the other settings.
std::string owner_name(const catalog::Key& key);

ExportSettings read_export_settings(const catalog::Plan& plan);

// These need the table's owner. An empty column means the whole table.
void set_exported(Oid table, const std::string& column, bool exported);
void set_export_owner(Oid table, const std::vector<std::string>& keys);
// Forgets what was said of a column or an owner key, or with an empty one, of the table.
void reset_export(Oid table, const std::string& column);

}  // namespace erasure::insight
