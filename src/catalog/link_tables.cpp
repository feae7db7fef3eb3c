#include "erasure/catalog/link_tables.hpp"

#include "erasure/pg/sql.hpp"

namespace erasure::catalog {

// Migrations that run side by side must not wait for each other here, so a table may be listed twice.
void record_reached_tables() {
  if (pg::query("SELECT FROM erasure.link_entries WHERE by_name LIMIT 1").empty()) return;
  pg::query(R"(
      WITH named AS (
        SELECT l.id AS link_id, c.oid, pg_has_role(l.set_by::oid, c.relowner, 'USAGE') AS is_owned
        FROM erasure.link_entries l
        JOIN pg_attribute a ON lower(a.attname) = lower(l.child_key COLLATE "C") AND a.attrelid >= 16384
        JOIN pg_class c ON c.oid = a.attrelid
        WHERE l.by_name AND c.relkind IN ('r', 'p', 'f') AND c.relpersistence <> 't' AND NOT c.relispartition
          AND c.relnamespace <> 'erasure'::regnamespace
      ), gone AS (
        DELETE FROM erasure.link_tables WHERE id IN (
          SELECT id FROM erasure.link_tables t
          WHERE NOT is_parent AND NOT EXISTS (SELECT FROM named n WHERE (n.link_id, n.oid) = (t.link_id, t.relation::oid))
          FOR UPDATE SKIP LOCKED)
      )
      INSERT INTO erasure.link_tables (link_id, relation, is_parent)
      SELECT link_id, oid, false FROM (
        SELECT link_id, oid FROM named WHERE is_owned
        EXCEPT SELECT link_id, relation::oid FROM erasure.link_tables WHERE NOT is_parent) added)");
}

void record_detached_table(Oid table, const std::vector<Oid>& ancestors) {
  pg::query(R"(
      INSERT INTO erasure.link_tables (link_id, relation, is_parent)
      SELECT link_id, $1, is_parent FROM (
        SELECT id AS link_id, true AS is_parent FROM erasure.link_entries WHERE parent::oid = ANY ($2)
        UNION SELECT link_id, is_parent FROM erasure.link_tables WHERE relation::oid = ANY ($2)
        EXCEPT SELECT link_id, is_parent FROM erasure.link_tables WHERE relation::oid = $1) added)",
            {table, ancestors});
}

void hand_over_tables(const std::string& from_link, const std::string& to_link, bool with_parents) {
  pg::query(R"(
      INSERT INTO erasure.link_tables (link_id, relation, is_parent)
      SELECT $2::uuid, relation, is_parent FROM erasure.link_tables
      WHERE link_id = $1::uuid AND ($3 OR NOT is_parent))",
            {from_link, to_link, with_parents});
}

void forget_parents(const std::string& link, const std::vector<Oid>& tables) {
  pg::query(
      "DELETE FROM erasure.link_tables WHERE link_id = $1::uuid AND is_parent AND relation::oid = ANY ($2)",
      {link, tables});
}

void forget_tables(const std::vector<Oid>& tables) {
  pg::query("DELETE FROM erasure.link_tables WHERE relation::oid = ANY ($1)", {tables});
}

}  // namespace erasure::catalog
