#include "erasure/catalog/registry.hpp"

#include <array>

#include "erasure/catalog/entries.hpp"
#include "erasure/catalog/spelling.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "utils/lsyscache.h"
}

namespace erasure::catalog {
namespace {

std::shared_ptr<const Root> read_root(Scope scope) {
  const pg::Result result = pg::query(R"(
      SELECT root, root_name, key_column, undecided = 'delete', max_attempts, registered_by, search_path,
             identity = 'delete', provider, (extract(epoch FROM inline_timeout) * 1000000)::bigint, callback,
             subject_table, subject_table_name, subject_column, subject_condition, stale, name_type,
             subject_key
      FROM erasure.root_entries WHERE scope = $1)",
                                      {name_of(scope)});
  if (result.empty()) return nullptr;
  const pg::Row& row = result.rows[0];
  const StoredTable table{row[0].oid(), row[1].text()};
  auto root = std::make_shared<Root>();
  root->scope = scope;
  root->table = table.as_it_is().oid;
  root->delete_undecided = row[3].boolean();
  root->max_attempts = static_cast<int>(row[4].integer());
  root->registered_by = row[5].oid();
  root->search_path = row[6].text();
  root->delete_identity = row[7].boolean();
  root->provider = row[8].text();
  root->inline_timeout_micros = row[9].integer();
  root->callback = row[10].text();
  root->subject_key = row[17].text();
  watch_constraints(root->table);

  // The keys come first, and apart: guards need them even if the rest is unusable.
  const StoredTable holder{row[11].oid(), row[12].text()};
  const bool has_holder = !row[13].is_null();
  const auto read_keys = [&] {
    Key key = column_key(table.as_it_is().resolve(), std::vector{row[2].text()});
    if (has_holder) root->subject_from = column_key(holder.as_it_is().resolve(), std::vector{row[13].text()});
    root->key = std::move(key);
  };
  const auto read_condition = [&] {
    if (has_holder) root->subject_condition = parse_condition(holder.oid, row[14].text(), root->search_path);
  };
  const auto lost_key = pg::trial(read_keys);
  const std::string respelled = lost_key ? "" : settle_spelling(*root, row[16].text());
  const auto lost_condition =
      lost_key || whole_table(holder.oid) != holder.oid ? std::nullopt : pg::trial(read_condition);

  const std::string what = std::string("The ") + name_of(scope) + " registration on " + table.current_name();
  root->problem = try_resolving(what, row[15].text(), [&] {
    if (lost_key || lost_condition) pg::bad_argument((lost_key ? lost_key : lost_condition)->message);
    if (!respelled.empty()) pg::bad_argument(respelled);
    if (root->delete_undecided && pg::role_name(root->registered_by).empty())
      pg::bad_argument("the role that made it was dropped");
    if (has_holder) holder.resolve();
    table.resolve();
    check_root(*root);
  });
  return root;
}

}  // namespace

const char* name_of(Scope scope) {
  return scope == Scope::subject ? "subject" : "workspace";
}

Scope parse_scope(const std::string& name) {
  if (name == "subject") return Scope::subject;
  if (name == "workspace") return Scope::workspace;
  pg::bad_argument("unknown scope \"" + name + "\"", {}, "Use 'subject' or 'workspace'.");
}

void check_root(const Root& root) {
  const auto column_name = [](const Key& key) {
    return "column " + key.text + " of " + pg::table_name(key.table);
  };
  if (!is_unique(root.table, root.key.columns)) {
    pg::raise(ERRCODE_INVALID_COLUMN_REFERENCE, column_name(root.key) + " is not unique",
              "One key could name several rows.",
              "Add a primary key or a unique constraint on that column alone.");
  }
  if (root.subject_from.table == root.table) {
    pg::bad_argument("subject_from must name a child of the root", {},
                     "If the root holds the sub, give that column as key_column.");
  }
  require_stored(root.subject_from.table, root.subject_from.columns);
  require_stored(root.subject_from.table, root.subject_condition.columns);
  const Oid collation = root.name_key().terms[0].collation;
  if (OidIsValid(collation) && !pg::call(get_collation_isdeterministic, collation)) {
    pg::raise(ERRCODE_COLLATION_MISMATCH, column_name(root.name_key()) + " has a nondeterministic collation",
              "Values that it treats as equal cannot be given one hash.",
              "Use a deterministic collation, or citext.");
  }
}

std::shared_ptr<const Root> find_root(Scope scope) {
  struct Cached {
    uint64_t generation = 0;
    std::shared_ptr<const Root> root;
  };
  static std::array<Cached, 2> cache;
  Cached& cached = cache.at(static_cast<size_t>(scope));
  const uint64_t now = generation();
  if (cached.generation != now) cached = {now, read_root(scope)};
  return cached.root;
}

std::shared_ptr<const Root> usable_root(Scope scope) {
  std::shared_ptr<const Root> root = find_root(scope);
  if (root && root->problem.empty()) return root;
  const std::string name = name_of(scope);
  if (root) pg::refuse(pg::kMisconfigured, root->problem, "Call erasure.register_" + name + " again.");
  pg::refuse(pg::kMisconfigured, "No " + name + " is registered.",
             "Call erasure.register_" + name + " first.");
}

}  // namespace erasure::catalog
