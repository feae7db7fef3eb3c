#include "erasure/operations/participant_setup.hpp"

#include "erasure/catalog/relations.hpp"
#include "erasure/fence/guard_placement.hpp"
#include "erasure/jobs/services.hpp"
#include "erasure/jobs/wake.hpp"
#include "erasure/operations/participants.hpp"
#include "erasure/pg/encoding.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "utils/acl.h"
}

namespace erasure::operations {
namespace {

using catalog::Scope;

constexpr size_t kMaxNameBytes = 200;

// Two sessions could each add half of a contradiction.
void lock_setup() {
  pg::query("LOCK TABLE erasure.participant_entries IN SHARE ROW EXCLUSIVE MODE");
}

// The participant's scope, if it exists. Raises unless the current user may change it.
std::optional<Scope> find_own_participant(const std::string& name) {
  lock_setup();
  const pg::Result found =
      pg::query("SELECT scope, registered_by::oid FROM erasure.participant_entries WHERE name = $1", {name});
  if (found.empty()) return std::nullopt;
  if (!pg::call(has_privs_of_role, GetUserId(), found.rows[0][1].oid())) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE,
              "must have the privileges of the role that registered participant \"" + name + "\"");
  }
  return catalog::parse_scope(found.rows[0][0].text());
}

[[noreturn]] void raise_unknown(const std::string& name, Scope scope) {
  pg::raise(ERRCODE_UNDEFINED_OBJECT,
            "participant \"" + name + "\" does not exist in scope " + catalog::name_of(scope), {},
            "Call erasure.register_participant for it first.");
}

Scope own_participant(const std::string& name) {
  const std::optional<Scope> scope = find_own_participant(name);
  if (!scope) {
    pg::raise(ERRCODE_UNDEFINED_OBJECT, "participant \"" + name + "\" does not exist", {},
              "Call erasure.register_participant for it first.");
  }
  catalog::usable_root(*scope);
  return *scope;
}

void check_on_reset(const std::string& on_reset, Scope scope) {
  if (on_reset != "keep" && on_reset != "clear") {
    pg::bad_argument("invalid value for on_reset: \"" + on_reset + "\"", {}, "Use keep or clear.");
  }
  if (on_reset == "clear" && scope == Scope::subject) pg::bad_argument("only a workspace can be reset");
}

// Reads the set-up back, and raises what is wrong with the order or with the resource just written.
void check_result(Scope scope, const std::string& resource_id = {}) {
  pg::query("SELECT");  // Advances the command counter, so that the plan sees the change.
  const Participants setup = load_participants();
  const auto check = [&](const Resource& resource) {
    if (resource.id == resource_id && resource.problem) throw pg::Error(*resource.problem);
  };
  for (const Participant& participant : setup.of(scope).in_order) {
    for (const Resource& table : participant.tables) check(table);
    for (const Resource& store : participant.stores) check(store);
  }
  if (const auto& contradiction = setup.of(scope).contradiction) throw pg::Error(*contradiction);
}

pg::Value function_or_null(Oid function, const std::vector<Oid>& arguments, Oid result, const char* what) {
  return pg::Value::text_or_null(
      OidIsValid(function) ? pg::checked_function(function, arguments, result, what) : "");
}

void refuse_if_named_in_after(const std::string& name) {
  const pg::Value other =
      pg::query("SELECT min(name) FROM erasure.participant_entries WHERE $1 = ANY (after)", {name}).scalar();
  if (other.is_null()) return;
  pg::raise(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
            "participant \"" + other.text() + "\" goes after \"" + name + "\"", {},
            "Register it again without that first.");
}

// Takes the result of a DELETE that returns ids.
bool has_queued_keys(const pg::Value& store) {
  return !pg::query("SELECT FROM erasure.object_keys WHERE store = $1 LIMIT 1", {store}).empty();
}

// A wrong bucket or service is mended by adding the right resource and dropping the wrong one.
void hand_over_keys(const std::string& participant, const pg::Value& store, const pg::Value& table,
                    const pg::Value& expression) {
  if (!has_queued_keys(store)) return;
  // A deletion that takes over a reset's keys must not miss the new rows.
  pg::query("LOCK TABLE erasure.object_keys IN SHARE ROW EXCLUSIVE MODE");
  pg::query(R"(
      WITH successors AS (SELECT id FROM erasure.store_resource_entries
                          WHERE participant = $1 AND relation::oid = $3 AND key_expression = $4 FOR KEY SHARE),
           queued AS (DELETE FROM erasure.object_keys WHERE store = $2 AND EXISTS (SELECT FROM successors)
                      RETURNING run, keys)
      INSERT INTO erasure.object_keys (run, store, keys) SELECT run, id, keys FROM queued, successors)",
            {participant, store, table, expression});
}

bool check_dropped_stores(const pg::Result& dropped) {
  for (const pg::Row& row : dropped) {
    if (!has_queued_keys(row[0])) continue;
    pg::raise(ERRCODE_OBJECT_IN_USE, "the store resource still has objects to delete",
              "Their rows are gone, so nothing else knows their keys.",
              "Let the operations in erasure.operations finish, or call erasure.resolve for them. "
              "To correct the bucket or the service, first add a resource with the same keys_from.");
  }
  return !dropped.empty();
}

}  // namespace

void check_name(const std::string& name, const char* what) {
  if (name.empty() || name.size() > kMaxNameBytes || name == core::kEveryone) {
    pg::bad_argument(std::string("invalid ") + what + " name",
                     "A name has 1 to " + std::to_string(kMaxNameBytes) + " bytes, and is not \"*\".");
  }
}

void register_participant(const NewParticipant& participant) {
  check_name(participant.name, "participant");
  const Scope scope = participant.scope;
  catalog::usable_root(scope);
  if (scope == Scope::subject && (OidIsValid(participant.provision) || OidIsValid(participant.verify))) {
    pg::bad_argument("only a workspace is provisioned and verified");
  }
  const std::optional<Scope> earlier = find_own_participant(participant.name);
  if (earlier && *earlier != scope) {
    pg::raise(
        ERRCODE_DUPLICATE_OBJECT,
        "participant \"" + participant.name + "\" already exists in scope " + catalog::name_of(*earlier), {},
        "Use another name for each scope, or call erasure.drop_participant first.");
  }

  pg::query(
      "INSERT INTO erasure.participant_entries VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (name) DO "
      "UPDATE "
      "SET (after, provision, verify, purge, registered_by, search_path) = ROW($3, $4, $5, $6, $7, $8)",
      {participant.name, catalog::name_of(scope), participant.after,
       function_or_null(participant.provision, {TEXTOID}, InvalidOid, "provision"),
       function_or_null(participant.verify, {TEXTOID}, BOOLOID, "verify"),
       function_or_null(participant.purge, {TEXTOID, TEXTOID, INT4OID}, TEXTOID, "purge"), GetUserId(),
       pg::recorded_search_path()});
  const pg::Value unknown = pg::query(
                                "SELECT unnest($1) EXCEPT SELECT '*' EXCEPT "
                                "SELECT name FROM erasure.participant_entries WHERE scope = $2",
                                {participant.after, catalog::name_of(scope)})
                                .scalar();
  if (!unknown.is_null()) raise_unknown(unknown.text(), scope);
  check_result(scope);
  if (scope == Scope::subject) jobs::notice_if_nothing_runs_jobs();
}

void add_table_resource(const NewTableResource& resource) {
  const Scope scope = own_participant(resource.participant);
  check_on_reset(resource.on_reset, scope);
  if (resource.drains && scope == Scope::subject) pg::bad_argument("only a workspace's tables can drain");
  const Oid table = catalog::owned_table(resource.table);
  const std::string name = pg::table_name(table);
  const pg::Value condition = pg::Value::text_or_null(resource.condition);

  const pg::Result earlier = pg::query(
      "DELETE FROM erasure.table_resource_entries WHERE participant = $1 "
      "AND (relation::oid = $2 OR (relation IS NULL AND relation_name = $3)) RETURNING detached::oid[]",
      {resource.participant, table, name});
  const pg::Value detached = earlier.empty() ? pg::Value(std::vector<Oid>()) : earlier.rows[0][0];
  const pg::Value rival =
      pg::query(
          "SELECT min(t.participant) FROM erasure.table_resource_entries t "
          "JOIN erasure.participant_entries p ON p.name = t.participant WHERE p.scope = $1 "
          "AND t.relation::oid = $2 AND ($3 IS NULL OR t.condition IS NULL OR t.condition = $3)",
          {catalog::name_of(scope), table, condition})
          .scalar();
  if (!rival.is_null()) {
    pg::raise(ERRCODE_DUPLICATE_OBJECT,
              "table " + name + " already belongs to participant \"" + rival.text() + "\"", {},
              "To share a table, give each participant a condition of its own.");
  }
  const std::string search_path = pg::recorded_search_path();
  if (!condition.is_null()) catalog::parse_condition(table, resource.condition, search_path);
  const pg::Result added = pg::query(
      "INSERT INTO erasure.table_resource_entries (participant, relation, relation_name, on_reset, "
      "condition, drains, search_path, detached) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id",
      {resource.participant, table, name, resource.on_reset, condition, resource.drains, search_path,
       detached});
  check_result(scope, added.scalar().text());
  fence::refresh_guards();
}

void add_store_resource(const NewStoreResource& resource) {
  const Scope scope = own_participant(resource.participant);
  check_on_reset(resource.on_reset, scope);
  // Keeps the service from being dropped, or replaced by another kind, until this commits.
  pg::query("SELECT FROM erasure.service_settings WHERE name = $1 FOR KEY SHARE", {resource.service});
  const std::string kind(
      resource.service.empty() ? "" : net::kind_name(jobs::require_service(resource.service).settings.kind));
  const net::Target target = parse_target(kind, resource.target);
  if (const auto interval = target.expires_after()) {
    if (!pg::query("SELECT $1::interval > interval '0'", {*interval}).scalar().boolean()) {
      pg::bad_argument("expires_after must be longer than zero");
    }
  }
  pg::Value table = pg::Value::null(OIDOID);
  std::string expression;
  if (const auto source = target.keys_from()) {
    const catalog::TablePrefix prefix = catalog::split_table_prefix(pg::from_utf8(*source));
    table = catalog::owned_table(prefix.table);
    expression = prefix.rest;
  }

  // A repeated call keeps the id, which queued keys refer to.
  const pg::Result added = pg::query(
      "INSERT INTO erasure.store_resource_entries VALUES (coalesce((SELECT id FROM "
      "erasure.store_resource_entries "
      "WHERE participant = $1 AND service IS NOT DISTINCT FROM $2 AND (target = $3 OR (relation::oid = $5 "
      "AND key_expression = $7 AND target - 'keys_from' = $3 - 'keys_from')) LIMIT 1), gen_random_uuid()), "
      "$1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (id) DO UPDATE "
      "SET (target, on_reset, relation, relation_name, key_expression, search_path) = ROW($3, $4, $5, $6, "
      "$7, $8) "
      "RETURNING id",
      {resource.participant, pg::Value::text_or_null(resource.service), pg::Value::jsonb(resource.target),
       resource.on_reset, table, pg::Value::text_or_null(table.is_null() ? "" : pg::table_name(table.oid())),
       pg::Value::text_or_null(expression), pg::recorded_search_path()});
  check_result(scope, added.scalar().text());
  fence::refresh_guards();
}

bool drop_participant(const std::string& name) {
  if (!find_own_participant(name)) return false;
  refuse_if_named_in_after(name);
  check_dropped_stores(
      pg::query("DELETE FROM erasure.store_resource_entries WHERE participant = $1 RETURNING id", {name}));
  pg::query("DELETE FROM erasure.table_resource_entries WHERE participant = $1", {name});
  pg::query("DELETE FROM erasure.participant_entries WHERE name = $1", {name});
  fence::refresh_guards();
  return true;
}

bool drop_table_resource(const std::string& participant, const std::string& table_name) {
  if (!find_own_participant(participant)) return false;
  // A dropped table can only be named by text, which may leave out its schema.
  const pg::Value table = pg::query_as(GetUserId(), pg::recorded_search_path(),
                                       "SELECT pg_catalog.to_regclass($1)::pg_catalog.oid", {table_name})
                              .scalar();
  const pg::Result dropped = pg::query(
      "DELETE FROM erasure.table_resource_entries WHERE participant = $1 AND (relation::oid = $2 OR "
      "(relation IS NULL AND parse_ident($3) IN (parse_ident(relation_name), "
      "(parse_ident(relation_name))[2:])))",
      {participant, table.is_null() ? InvalidOid : catalog::whole_table(table.oid()), table_name});
  fence::refresh_guards();
  return dropped.processed > 0;
}

bool drop_store_resource(const std::string& participant, const std::string& service,
                         const std::string& target) {
  if (!find_own_participant(participant)) return false;
  const pg::Result dropped = pg::query(
      "DELETE FROM erasure.store_resource_entries WHERE participant = $1 "
      "AND service IS NOT DISTINCT FROM $2 AND target = $3 RETURNING id, relation::oid, key_expression",
      {participant, pg::Value::text_or_null(service), pg::Value::jsonb(target)});
  for (const pg::Row& row : dropped) hand_over_keys(participant, row[0], row[1], row[2]);
  fence::refresh_guards();
  return check_dropped_stores(dropped);
}

}  // namespace erasure::operations
