#include <set>

#include "erasure/catalog/edges.hpp"
#include "erasure/catalog/link_tables.hpp"
#include "erasure/catalog/setup.hpp"
#include "erasure/core/text.hpp"
#include "erasure/pg/compat.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "utils/lsyscache.h"
#include "utils/rls.h"
}

namespace erasure::catalog {
namespace {

bool owns(Oid table) {
  return pg::call(pg::compat::owns_table, GetUserId(), table);
}

// A link shows the parent's values to the child's owner, and can hold up erasures as a foreign key can.
void check_may_refer_to(const Key& parent) {
  const auto may = [&](const std::string& column, AclMode right) {
    return pg::guard([&] {
      return pg_class_aclcheck(parent.table, GetUserId(), right) == ACLCHECK_OK ||
             pg_attribute_aclcheck(parent.table, get_attnum(parent.table, column.c_str()), GetUserId(),
                                   right) == ACLCHECK_OK;
    });
  };
  if (owns(parent.table) || (pg::call(check_enable_rls, parent.table, InvalidOid, true) != RLS_ENABLED &&
                             std::ranges::all_of(parent.columns, [&](const std::string& column) {
                               return may(column, ACL_SELECT) && may(column, ACL_REFERENCES);
                             }))) {
    return;
  }
  pg::raise(
      ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for table " + pg::table_name(parent.table),
      "A link needs its parent's owner, or SELECT and REFERENCES on the parent's key and no row security.");
}

Key parse_parent_key(const LinkEntry& link) {
  const Oid parent = users_table(link.parent.oid);
  if (link.parent_key.empty()) {
    const std::vector<std::string> columns = primary_key(parent);
    if (columns.empty()) {
      pg::raise(ERRCODE_INVALID_FOREIGN_KEY, "table " + pg::table_name(parent) + " has no primary key", {},
                "Give parent_key.");
    }
    return column_key(parent, columns);
  }
  // An expression runs as the parent's owner, even while it is parsed.
  if (!are_columns(parent, link.parent_key)) owned_table(parent);
  return parse_key(parent, link.parent_key, link.search_path);
}

// Planning a statement also checks the rights on whatever its subqueries read.
void rehearse(Oid table, const Fragment& condition, const Fragment& assignments) {
  const auto explain = [&](const std::string& start, const Fragment& fragment) {
    if (fragment.empty()) return;
    const FragmentSettings settings(fragment.search_path);
    pg::query_as(owner_of(table), fragment.search_path, "EXPLAIN " + start + fragment.sql);
  };
  explain("SELECT FROM " + from_item(table) + " WHERE ", condition);
  explain("UPDATE " + from_item(table) + " SET ", assignments);
}

// Letter case does not matter, since the tables to come may spell the name either way.
std::string column_name_anywhere(const std::string& written) {
  if (written.starts_with('"')) return pg::query("SELECT (parse_ident($1))[1]", {written}).scalar().text();
  if (written.size() >= NAMEDATALEN || written.find_first_of(",().%*") != std::string::npos) {
    pg::bad_argument("column_name must be one column's name, not \"" + written + "\"");
  }
  return written;
}

// A key that no longer parses is compared as it was written, so that its entry can still be dropped.
bool names_key(Oid table, const std::string& stored, const std::string& written,
               const std::string& search_path) {
  bool is_same = stored == written;
  if (!is_same && !stored.empty() && !written.empty()) {
    pg::trial([&] {
      is_same = same_terms(parse_key(table, stored, search_path), parse_key(table, written, search_path));
    });
  }
  return is_same;
}

// An entry of a dropped table gives way to one for the table that has its name now.
bool names_table(const StoredTable& stored, Oid table) {
  return stored.oid == table || (pg::table_name(stored.oid).empty() && stored.name == pg::table_name(table));
}

bool is_callers(const LinkEntry& link) {
  if (link.by_name)
    return pg::role_name(link.set_by).empty() || pg::call(has_privs_of_role, GetUserId(), link.set_by);
  return !is_users_table(link.child.oid) || owns(link.child.oid);
}

void delete_link(const std::string& id) {
  pg::query("DELETE FROM erasure.link_entries WHERE id = $1::uuid", {id});
  pg::query("DELETE FROM erasure.link_tables WHERE link_id = $1::uuid", {id});
}

void delete_rule(const std::string& id) {
  pg::query("DELETE FROM erasure.rule_entries WHERE id = $1::uuid", {id});
}

std::vector<LinkEntry> links_like(const LinkEntry& link) {
  std::vector<LinkEntry> links = read_links();
  std::erase_if(links, [&](const LinkEntry& old) {
    if (old.by_name != link.by_name ||
        (OidIsValid(link.parent.oid) && !names_table(old.parent, link.parent.oid)))
      return true;
    return !(link.by_name ? core::to_lower(old.child_key) == core::to_lower(link.child_key) && is_callers(old)
                          : names_table(old.child, link.child.oid) &&
                                names_key(link.child.oid, old.child_key, link.child_key, link.search_path));
  });
  return links;
}

bool delete_rules_like(Scope scope, const RuleEntry& rule) {
  bool found = false;
  for (const RuleEntry& old : read_rules(scope)) {
    if (old.name == rule.name && names_table(old.child, rule.child.oid) &&
        (!OidIsValid(rule.parent.oid) || names_table(old.parent, rule.parent.oid)) &&
        names_key(rule.child.oid, old.child_key, rule.child_key, rule.search_path)) {
      delete_rule(old.id);
      found = true;
    }
  }
  return found;
}

// Fills in the rule's parent, and its key as the edge spells it.
void find_edge(Scope scope, RuleEntry& rule) {
  const PlanPtr plan = find_root(scope) ? find_plan(scope) : build_plan(scope);
  const Key key = parse_key(rule.child.oid, rule.child_key, rule.search_path);
  std::set<Oid> parents;
  std::vector<std::string> names;
  for (const int id : edges_on(*plan, key, rule.parent.oid)) {
    const Edge& edge = plan->edges[id];
    if (parents.insert(edge.declared_parent).second) names.push_back(pg::table_name(edge.declared_parent));
    rule.child_key = edge.child.text;
  }
  const std::string what = pg::table_name(key.table) + " (" + key.text + ")";
  if (parents.empty()) {
    pg::raise(ERRCODE_UNDEFINED_OBJECT,
              "no foreign key or link leads from " + what +
                  (OidIsValid(rule.parent.oid) ? " to " + pg::table_name(rule.parent.oid) : ""),
              {}, "Declare it with erasure.link first.");
  }
  if (parents.size() > 1) {
    pg::raise(ERRCODE_AMBIGUOUS_PARAMETER, "key " + what + " has several edges",
              "They lead to " + pg::join(names) + ".", "Name one with the parent argument.");
  }
  rule.parent.oid = *parents.begin();
}

}  // namespace

void set_link(LinkEntry link) {
  if (!link.by_name) link.child.oid = owned_table(link.child.oid);
  const Key parent = parse_parent_key(link);
  check_may_refer_to(parent);
  link.parent.oid = parent.table;
  if (link.by_name) {
    link.child_key = column_name_anywhere(link.child_key);
    if (parent.terms.size() != 1)
      pg::raise(ERRCODE_INVALID_FOREIGN_KEY, "a link by name needs a parent key of one column");
  } else {
    link.child_key =
        make_link(parse_key(link.child.oid, link.child_key, link.search_path), parent).child.text;
    const Fragment condition = parse_condition(link.child.oid, link.condition, link.search_path);
    require_stored(link.child.oid, condition.columns);
    rehearse(link.child.oid, condition, {});
  }
  change_setup([&] {
    const std::vector<LinkEntry> replaced = links_like(link);
    const pg::Result added =
        pg::query(R"(
        INSERT INTO erasure.link_entries (by_name, child, child_name, child_key, parent, parent_name, parent_key,
                                          condition, set_by, search_path)
        VALUES ($1, nullif($2, 0), nullif($3, ''), $4, $5, $6, $7, nullif($8, ''), $9, $10)
        RETURNING id)",
                  {link.by_name, link.child.oid, pg::table_name(link.child.oid), link.child_key, parent.table,
                   pg::table_name(parent.table), parent.text, link.condition, GetUserId(), link.search_path});
    for (const LinkEntry& old : replaced) {
      // The right to one key of the parent is no right to another in its detached tables.
      hand_over_tables(old.id, added.scalar().text(), old.parent_key == parent.text);
      delete_link(old.id);
    }
    if (link.by_name) record_reached_tables();
  });
}

bool drop_link(LinkEntry link) {
  if (link.by_name) {
    link.child_key = column_name_anywhere(link.child_key);
  } else {
    link.child.oid = owned_table(link.child.oid);
  }
  if (OidIsValid(link.parent.oid)) link.parent.oid = whole_table(link.parent.oid);
  bool found = false;
  change_setup([&] {
    const auto before = find_problems();
    for (const LinkEntry& old : links_like(link)) {
      delete_link(old.id);
      found = true;
    }
    const pg::LatestSnapshot makes_it_visible;
    // The edge's rules go with it. A link by name that cannot take the column over refuses the change.
    for (const auto& [id, problem] : find_problems()) {
      if (!before.contains(id)) delete_rule(id);
    }
  });
  return found;
}

void set_rule(Scope scope, RuleEntry rule) {
  const Oid table = rule.child.oid = owned_table(rule.child.oid);
  if (OidIsValid(rule.parent.oid)) rule.parent.oid = whole_table(rule.parent.oid);
  const Action action = parse_action(rule.action);
  if (rule.name.empty()) pg::bad_argument("a rule's name must not be empty");
  if (!rule.child_key.empty()) find_edge(scope, rule);
  if (action == Action::remove_orphan && OidIsValid(rule.parent.oid)) owned_table(rule.parent.oid);
  rehearse(table, parse_condition(table, rule.condition, rule.search_path),
           parse_assignments(table, rule.assignments, rule.search_path));
  if (rule.child_key.empty()) rule.parent.oid = InvalidOid;
  change_setup([&] {
    delete_rules_like(scope, rule);
    pg::query(R"(
        INSERT INTO erasure.rule_entries (scope, child, child_name, child_key, parent, parent_name, name, action,
                                          assignments, condition, legal_basis, search_path)
        VALUES ($1, $2, $3, nullif($4, ''), nullif($5, 0), nullif($6, ''), $7, $8, nullif($9, ''), nullif($10, ''),
                nullif($11, ''), $12))",
              {name_of(scope), table, pg::table_name(table), rule.child_key, rule.parent.oid,
               pg::table_name(rule.parent.oid), rule.name, rule.action, rule.assignments, rule.condition,
               rule.legal_basis, rule.search_path});
  });
}

bool drop_rule(Scope scope, const RuleEntry& rule) {
  RuleEntry whole = rule;
  whole.child.oid = owned_table(rule.child.oid);
  if (OidIsValid(rule.parent.oid)) whole.parent.oid = whole_table(rule.parent.oid);
  return delete_rules_like(scope, whole);
}

std::vector<std::string> drop_stale_entries() {
  const auto problems = find_problems();
  std::vector<std::string> dropped;
  for (const LinkEntry& link : read_links()) {
    if (!problems.contains(link.id) || !is_callers(link)) continue;
    // One table that does not fit is no reason to stop erasing from the others.
    const std::optional<Resolved> rest = resolve_unless_stale(link);
    if (rest && rest->lost_parents.empty()) continue;
    rest ? forget_parents(link.id, rest->lost_parents) : delete_link(link.id);
    dropped.push_back(problems.at(link.id));
  }
  for (const Scope scope : {Scope::subject, Scope::workspace}) {
    for (const RuleEntry& rule : read_rules(scope)) {
      if (!problems.contains(rule.id) || (is_users_table(rule.child.oid) && !owns(rule.child.oid))) continue;
      delete_rule(rule.id);
      dropped.push_back(problems.at(rule.id));
    }
  }
  return dropped;
}

}  // namespace erasure::catalog
