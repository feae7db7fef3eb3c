#include "erasure/catalog/migrations.hpp"

#include <array>

#include "erasure/catalog/edges.hpp"
#include "erasure/catalog/link_tables.hpp"
#include "erasure/core/text.hpp"
#include "erasure/pg/compat.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "parser/scanner.h"
}

namespace erasure::catalog {
namespace {

// A place where the registry keeps a table, and perhaps names of its columns.
struct Mention {
  enum class Kind : uint8_t { column, sql };
  const char* entries;
  const char* table;
  const char* text;
  Kind kind;
  bool can_be_stale;
};

constexpr std::array kMentions{
    Mention{"root_entries", "root", "key_column", Mention::Kind::column, true},
    Mention{"root_entries", "subject_table", "subject_column", Mention::Kind::column, true},
    Mention{"root_entries", "subject_table", "subject_condition", Mention::Kind::sql, true},
    Mention{"root_entries", "subject_table", "subject_key", Mention::Kind::sql, true},
    Mention{"link_entries", "child", "child_key", Mention::Kind::sql, true},
    Mention{"link_entries", "child", "condition", Mention::Kind::sql, true},
    Mention{"link_entries", "parent", "parent_key", Mention::Kind::sql, true},
    Mention{"rule_entries", "child", "child_key", Mention::Kind::sql, true},
    Mention{"rule_entries", "child", "condition", Mention::Kind::sql, true},
    Mention{"rule_entries", "child", "assignments", Mention::Kind::sql, true},
    Mention{"rule_entries", "parent", nullptr, Mention::Kind::sql, true},
    Mention{"table_resource_entries", "relation", "condition", Mention::Kind::sql, false},
    Mention{"store_resource_entries", "relation", "key_expression", Mention::Kind::sql, false},
    Mention{"retention_entries", "relation", "condition", Mention::Kind::sql, false},
    Mention{"export_entries", "relation", "column_name", Mention::Kind::column, false},
};

// These keep a list of the tables that have left theirs.
constexpr std::array kCoveringEntries{"table_resource_entries", "store_resource_entries",
                                      "retention_entries"};

std::string entries_of(const Mention& mention) {
  return std::string("erasure.") + mention.entries;
}

// The words of some SQL, by the server's own scanner, which knows its strings and comments.
class Words {
 public:
  explicit Words(std::string sql) : sql_(std::move(sql)), starts_(sql_.size() + 1) {
    const FragmentSettings settings(pg::kSafeSearchPath);
    size_t count = 0;
    pg::guard([&] {
      core_yy_extra_type extra;
      core_YYSTYPE value;
      YYLTYPE location = 0;
      core_yyscan_t scanner = scanner_init(sql_.c_str(), &extra, &ScanKeywords, ScanKeywordTokens);
      while (core_yylex(&value, &location, scanner) != 0) starts_[count++] = location;
      scanner_finish(scanner);
    });
    starts_.resize(count);
  }

  bool has(const std::string& name) const {
    return std::ranges::any_of(starts_, [&](size_t start) { return length_at(start, name) > 0; });
  }

  bool has_subquery() const { return has("select") || has("table") || has("values"); }

  // Leaves alone a function, a type or a qualifier of that name.
  std::string with_column_renamed(const std::string& old_name, const std::string& new_name) const {
    std::string renamed = sql_;
    for (size_t i = starts_.size(); i-- > 0;) {
      const size_t length = length_at(starts_[i], old_name);
      const char next = i + 1 < starts_.size() ? sql_[starts_[i + 1]] : ' ';
      if (length > 0 && next != '(' && next != '.' &&
          (i == 0 || sql_.compare(starts_[i - 1], 2, "::") != 0)) {
        renamed.replace(starts_[i], length, pg::quote(new_name));
      }
    }
    return renamed;
  }

 private:
  size_t length_at(size_t start, const std::string& name) const {
    const std::string quoted = pg::quote(name).starts_with('"') ? pg::quote(name) : '"' + name + '"';
    if (sql_.compare(start, quoted.size(), quoted) == 0) return quoted.size();
    const auto next =
        static_cast<unsigned char>(start + name.size() < sql_.size() ? sql_[start + name.size()] : ' ');
    const bool goes_on =
        isalnum(next) != 0 || next == '_' || next == '$' || next == '\'' || IS_HIGHBIT_SET(next);
    return !goes_on && core::to_lower(std::string_view(sql_).substr(start, name.size())) == name ? name.size()
                                                                                                 : 0;
  }

  std::string sql_;
  std::vector<size_t> starts_;
};

std::string lost_column(Oid table, const std::string& name) {
  return "column \"" + name + "\" of " + pg::table_name(table) + " was renamed or dropped";
}

// An empty `new_name` means that the column was dropped.
void follow_column(const Mention& mention, Oid table, const std::string& old_name,
                   const std::string& new_name) {
  const std::string text = mention.text;
  const std::string this_entry = std::string(" WHERE ") + mention.table + " = $1 AND " + text + " = $2";
  for (const pg::Row& row : pg::query("SELECT DISTINCT " + std::string(mention.table) + "::oid, " + text +
                                      " FROM " + entries_of(mention) + " WHERE " + mention.table +
                                      " IS NOT NULL AND " + text + " IS NOT NULL")) {
    const bool is_on_table = row[0].oid() == table;
    std::string carried = new_name;
    if (mention.kind == Mention::Kind::column) {
      if (!is_on_table || row[1].text() != old_name) continue;
    } else {
      const Words words(row[1].text());
      const bool has_subquery = words.has_subquery();
      if (!words.has(old_name) || !(is_on_table || (has_subquery && words.has(pg::bare_table_name(table)))))
        continue;
      // In a subquery the same word may be another table's column.
      carried = has_subquery || new_name.empty() ? "" : words.with_column_renamed(old_name, new_name);
    }
    if (!carried.empty()) {
      pg::query("UPDATE " + entries_of(mention) + " SET " + text + " = $3" + this_entry,
                {row[0], row[1], carried});
    } else if (mention.can_be_stale) {
      pg::query("UPDATE " + entries_of(mention) + " SET stale = coalesce(stale, $3)" + this_entry,
                {row[0], row[1], lost_column(table, old_name)});
    }
  }
}

void follow_column(Oid table, const std::string& old_name, const std::string& new_name) {
  for (const Mention& mention : kMentions) {
    if (mention.text != nullptr && OidIsValid(pg::extension_relation(mention.entries)))
      follow_column(mention, table, old_name, new_name);
  }
}

// The column leaves a link by name, and so becomes a link of its own.
void keep_link_by_name(Oid table, const std::string& old_name, const std::string& new_name) {
  for (const LinkEntry& link : read_links()) {
    if (!link.by_name || core::to_lower(link.child_key) != core::to_lower(old_name) ||
        core::to_lower(new_name) == core::to_lower(old_name) || pg::role_name(link.set_by).empty() ||
        !may_link_by_name(link, table))
      continue;
    const pg::LatestSnapshot makes_it_visible;
    bool is_covered = false;
    pg::trial([&] {
      LinkEntry renamed = link;
      renamed.child_key = new_name;
      is_covered = std::ranges::any_of(resolve_link(renamed, *build_plan(Scope::subject)).edges,
                                       [&](const Edge& edge) { return edge.child.table == table; });
    });
    if (!is_covered) continue;
    const pg::Result added = pg::query(R"(
        INSERT INTO erasure.link_entries (by_name, child, child_name, child_key, parent, parent_name, parent_key,
                                          set_by, search_path)
        SELECT false, $2, $3, $4, parent, parent_name, parent_key, set_by, search_path
        FROM erasure.link_entries WHERE id = $1::uuid RETURNING id)",
                                       {link.id, table, pg::table_name(table), pg::quote(new_name)});
    hand_over_tables(link.id, added.scalar().text(), true);
  }
}

void drop_copies(const std::vector<Oid>& tables) {
  pg::query("DELETE FROM erasure.link_entries WHERE is_copy AND child::oid = ANY ($1)", {tables});
  pg::query("DELETE FROM erasure.rule_entries WHERE is_copy AND child::oid = ANY ($1)", {tables});
}

// Fragments run as their table's owner, who must be no more than their author.
void copy_entries(Oid ancestor, Oid table) {
  const bool has_same_owner = pg::call(pg::compat::owns_table, owner_of(ancestor), table);
  pg::Parameters parameters{ancestor, table, pg::table_name(table),
                            pg::Value::text_or_null(has_same_owner ? "" : kFromAnotherOwner)};
  for (const pg::Row& copy : pg::query(R"(
      WITH links AS (SELECT gen_random_uuid() AS copy, * FROM erasure.link_entries WHERE child = $1),
      copies AS (
        INSERT INTO erasure.link_entries (id, by_name, child, child_name, child_key, parent, parent_name,
                                          parent_key, condition, set_by, search_path, stale, is_copy)
        SELECT copy, false, $2, $3, child_key, parent, parent_name, parent_key, condition, set_by, search_path,
               coalesce($4, stale), true
        FROM links)
      SELECT id, copy FROM links)",
                                       parameters)) {
    hand_over_tables(copy[0].text(), copy[1].text(), true);
  }
  pg::query(R"(
      INSERT INTO erasure.rule_entries (scope, child, child_name, child_key, parent, parent_name, name, action,
                                        assignments, condition, legal_basis, search_path, stale, is_copy)
      SELECT scope, $2, $3, child_key, parent, parent_name, name, action, assignments, condition, legal_basis,
             search_path, coalesce($4, stale), true
      FROM erasure.rule_entries WHERE child = $1 AND child_key IS NOT NULL)",
            parameters);
  parameters.pop_back();
  // Root rows that leave the root are still their subjects' or workspaces' rows.
  pg::query(R"(
      INSERT INTO erasure.link_entries (by_name, child, child_name, child_key, parent, parent_name, parent_key,
                                        set_by, search_path, stale, is_copy)
      SELECT false, $2, $3, quote_ident(key_column), root, root_name, quote_ident(key_column), registered_by,
             search_path, stale, true
      FROM erasure.root_entries WHERE root = $1)",
            parameters);
  pg::query(R"(
      INSERT INTO erasure.export_entries (relation, relation_name, column_name, setting)
      SELECT $2, $3, coalesce(name, ''), setting FROM erasure.export_settings s
      WHERE relation = $1 AND NOT EXISTS (
        SELECT FROM erasure.export_settings own
        WHERE own.relation = $2 AND (own.setting = 'owner') = (s.setting = 'owner')
          AND (s.setting = 'owner' OR own.name IS NOT DISTINCT FROM s.name)))",
            parameters);
}

void keep_covering(Oid table, const std::vector<Oid>& ancestors) {
  for (const char* entries : kCoveringEntries) {
    pg::query(std::string("UPDATE erasure.") + entries +
                  " SET detached = detached::oid[] || $1 "
                  "WHERE (relation::oid || detached::oid[]) && $2 AND $1 <> ALL (detached::oid[])",
              {table, ancestors});
  }
}

void stop_covering(const std::vector<Oid>& tables) {
  for (const char* entries : kCoveringEntries) {
    if (!OidIsValid(pg::extension_relation(entries))) continue;
    pg::query(std::string("UPDATE erasure.") + entries +
                  " SET detached = ARRAY(SELECT unnest(detached::oid[]) EXCEPT SELECT unnest($1)) "
                  "WHERE detached::oid[] && $1",
              {tables});
  }
}

// A table and all that it inherits from, nearest first.
std::vector<Oid> lineage_of(Oid table) {
  std::vector<Oid> tables{table};
  for (size_t i = 0; i < tables.size(); ++i) {
    for (const pg::Row& row :
         pg::query("SELECT inhparent FROM pg_inherits WHERE inhrelid = $1", {tables[i]})) {
      if (!contains(tables, row[0].oid())) tables.push_back(row[0].oid());
    }
  }
  return tables;
}

void forget_former_names(const std::vector<Oid>& tables) {
  if (OidIsValid(pg::extension_relation("former_names")))
    pg::query("DELETE FROM erasure.former_names WHERE relation::oid = ANY ($1)", {tables});
}

}  // namespace

void before_table_renamed(Oid table) {
  const std::string name = pg::table_name(table);
  const bool was_renamed_before = std::ranges::any_of(kMentions, [&](const Mention& mention) {
    return !pg::query("SELECT FROM " + entries_of(mention) + " WHERE " + mention.table + " = $1 AND " +
                          mention.table + "_name <> $2",
                      {table, name})
                .empty();
  });
  if (!was_renamed_before) return forget_former_names({table});
  pg::query("INSERT INTO erasure.former_names (relation, name) VALUES ($1, $2)", {table, name});
}

void after_column_renamed(Oid table, const std::string& old_name, const std::string& new_name) {
  std::vector<Oid> tables = is_partitioned(table) ? std::vector<Oid>() : descendants(table, NoLock);
  tables.insert(tables.begin(), table);
  for (const Oid renamed : tables) {
    // A migration that is rolled back by hand mends what it broke.
    for (const char* entries : {"root_entries", "link_entries", "rule_entries"}) {
      pg::query(std::string("UPDATE erasure.") + entries + " SET stale = NULL WHERE stale = $1",
                {lost_column(renamed, new_name)});
    }
    follow_column(renamed, old_name, new_name);
    keep_link_by_name(renamed, old_name, new_name);
  }
}

void after_column_dropped(Oid table, const std::string& name) {
  follow_column(table, name, {});
}

// A foreign key stays on a table that leaves its parent, and so do links, rules, resources and policies.
// The copies go quietly with the table, which is most often dropped next.
void after_table_detached(Oid table, Oid former_parent) {
  const std::vector<Oid> ancestors = lineage_of(former_parent);
  drop_copies({table});
  for (const Oid ancestor : ancestors) copy_entries(ancestor, table);
  record_detached_table(table, ancestors);
  keep_covering(table, ancestors);
}

void cover_detached(Oid table, Oid former_parent, const std::string& label) {
  // The owner of both could as well attach the table and detach it.
  owned_table(table);
  const Oid parent = owned_table(former_parent);
  const pg::Result found = pg::query(
      "SELECT entries, id, $3 = ANY (detached) FROM erasure.covering_entries WHERE relation = $1 AND label = "
      "$2",
      {parent, label, table});
  if (found.empty()) {
    pg::raise(ERRCODE_UNDEFINED_OBJECT, "table " + pg::table_name(parent) + " has no entry \"" + label + "\"",
              {}, "Run the statements of erasure.dump_config in their order.");
  }
  for (const pg::Row& row : found) {
    if (row[2].boolean()) continue;
    const std::string entries = row[0].text();
    pg::query(
        entries == "link_entries"
            ? "INSERT INTO erasure.link_tables (link_id, relation, is_parent) VALUES ($1::uuid, $2, true)"
            : "UPDATE erasure." + entries + " SET detached = detached::oid[] || $2 WHERE " +
                  (entries == "retention_entries" ? "name" : "id::text") + " = $1",
        {row[1], table});
  }
}

// A copy gives way to the same link or rule of the new parent. Any other goes stale.
void after_table_attached(Oid table) {
  const pg::Parameters tables{table, whole_table(table)};
  pg::query(R"(
      DELETE FROM erasure.link_entries c WHERE is_copy AND child = $1 AND (
        EXISTS (SELECT FROM erasure.link_entries w WHERE w.child = $2 AND w.child_key = c.child_key AND w.parent = c.parent)
        OR (parent = $2 AND child_key = parent_key)))",
            tables);
  pg::query(R"(
      DELETE FROM erasure.rule_entries c WHERE is_copy AND child = $1 AND EXISTS (
        SELECT FROM erasure.rule_entries w
        WHERE w.child = $2 AND (w.scope, w.child_key, w.name) = (c.scope, c.child_key, c.name) AND w.parent = c.parent))",
            tables);
}

// A dump would write a dangling regclass as a number, which may be another table's after the restore.
void after_tables_dropped(const std::vector<Oid>& tables) {
  drop_copies(tables);
  forget_tables(tables);
  stop_covering(tables);
  forget_former_names(tables);
  for (const Mention& mention : kMentions) {
    if (!OidIsValid(pg::extension_relation(mention.entries))) continue;
    const std::string column = mention.table;
    pg::query(
        "UPDATE " + entries_of(mention) + " SET " + column + " = NULL WHERE " + column + "::oid = ANY ($1)",
        {tables});
  }
}

}  // namespace erasure::catalog
