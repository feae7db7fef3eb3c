#include "erasure/catalog/entries.hpp"

#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::catalog {

Oid StoredTable::resolve() const {
  const std::string now = pg::table_name(oid);
  if (now.empty()) pg::bad_argument("table " + name + " was dropped");
  if (now != name) {
    const auto taken = pg::query(R"(
        SELECT name FROM (SELECT $1 UNION SELECT name FROM erasure.former_names WHERE relation::oid = $2) AS given_up (name)
        WHERE to_regclass(name)::oid <> $2 LIMIT 1)",
                                 {name, oid});
    if (!taken.empty())
      pg::bad_argument("table " + taken.scalar().text() + " was renamed to " + now +
                       ", and another table has its name");
  }
  if (whole_table(oid) != oid) pg::bad_argument("table " + now + " has become a partition");
  return oid;
}

std::string StoredTable::current_name() const {
  const std::string now = pg::table_name(oid);
  return now.empty() ? name : now;
}

StoredTable StoredTable::as_it_is() const {
  return is_users_table(oid) ? StoredTable{whole_table(oid), pg::table_name(whole_table(oid))} : *this;
}

std::string LinkEntry::describe() const {
  const std::string from =
      by_name ? "by name \"" + child_key + "\"" : child.current_name() + " (" + child_key + ")";
  return "Link " + from + " ~> " + parent.current_name();
}

std::string RuleEntry::describe() const {
  return "Rule \"" + name + "\" on " + child.current_name() +
         (child_key.empty() ? "" : " (" + child_key + ")");
}

std::vector<LinkEntry> read_links() {
  std::vector<LinkEntry> links;
  for (const pg::Row& row : pg::query(R"(
      SELECT id, by_name, child, child_name, child_key, parent, parent_name, parent_key, condition,
             set_by, search_path, stale
      FROM erasure.link_entries ORDER BY by_name, child_name, child_key, parent_name)")) {
    links.push_back({row[0].text(),
                     row[1].boolean(),
                     {row[2].oid(), row[3].text()},
                     row[4].text(),
                     {row[5].oid(), row[6].text()},
                     row[7].text(),
                     row[8].text(),
                     row[9].oid(),
                     row[10].text(),
                     row[11].text(),
                     {},
                     {}});
  }
  if (links.empty()) return links;
  for (const pg::Row& row :
       pg::query("SELECT DISTINCT link_id, relation::oid, is_parent FROM erasure.link_tables ORDER BY 2")) {
    const auto link = std::ranges::find(links, row[0].text(), &LinkEntry::id);
    if (link != links.end())
      (row[2].boolean() ? link->detached_parents : link->reached).push_back(row[1].oid());
  }
  return links;
}

std::vector<RuleEntry> read_rules(Scope scope) {
  std::vector<RuleEntry> rules;
  for (const pg::Row& row : pg::query(R"(
      SELECT id, child, child_name, child_key, parent, parent_name, name, action, assignments, condition,
             legal_basis, search_path, stale
      FROM erasure.rule_entries WHERE scope = $1 ORDER BY name COLLATE "C", child_name, child_key)",
                                      {name_of(scope)})) {
    rules.push_back({row[0].text(),
                     {row[1].oid(), row[2].text()},
                     row[3].text(),
                     {row[4].oid(), row[5].text()},
                     row[6].text(),
                     row[7].text(),
                     row[8].text(),
                     row[9].text(),
                     row[10].text(),
                     row[11].text(),
                     row[12].text()});
  }
  return rules;
}

std::vector<Claim> read_claims(Scope scope) {
  std::vector<Claim> claims;
  for (const pg::Row& row : pg::query("SELECT * FROM erasure.claimed_tables($1)", {name_of(scope)})) {
    claims.push_back({row[0].oid(), row[1].text(), row[2].text()});
  }
  return claims;
}

std::string try_resolving(const std::string& what, const std::string& stale,
                          const std::function<void()>& resolve) {
  std::string reason = stale;
  if (reason.empty()) {
    if (const std::optional<pg::Error> error = pg::trial(resolve)) reason = error->message;
  }
  return reason.empty() ? "" : what + " cannot work: " + reason + ".";
}

}  // namespace erasure::catalog
