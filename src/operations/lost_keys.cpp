#include "erasure/operations/lost_keys.hpp"

#include <algorithm>

#include "erasure/catalog/edges.hpp"
#include "erasure/catalog/relations.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "catalog/pg_class_d.h"
#include "catalog/pg_inherits_d.h"
#include "catalog/pg_trigger_d.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
}

namespace erasure::operations {
namespace {

LostKeys* listener = nullptr;
// The hooks stay, because a library that is loaded later may chain to them.
bool is_hooked = false;
ExecutorEnd_hook_type next_end = nullptr;
object_access_hook_type next_hook = nullptr;

bool holds_rows(Oid relation) {
  const char kind = pg::call(get_rel_relkind, relation);
  return kind == RELKIND_RELATION || kind == RELKIND_FOREIGN_TABLE;
}

}  // namespace

LostKeys::Reader::Reader(const catalog::Key& key, Relation table) : reference{} {
  reference.child = key;
  catalog::Key element = key;
  element.terms[0].type = TEXTOID;
  reference.parent = fence::Source(element);
  reference.comparisons = {{.child_is_array = key.terms[0].type == TEXTARRAYOID}};
  const pg::InMemory in_memory(memory.get());
  keys = std::make_unique<fence::ReferenceReader>(reference, table);
  state = keys->start();
}

LostKeys::LostKeys(const Participants& setup, Sink sink, ChunkSink chunk_sink)
    : setup_(setup),
      sink_(std::move(sink)),
      chunk_sink_(std::move(chunk_sink)),
      outer_(std::exchange(listener, this)) {
  for (const ScopeParticipants& scope : setup_.scopes) {
    for_each_keys_store(scope, [](const auto&... /*store*/) {
      if (std::exchange(is_hooked, true)) return;
      next_hook = std::exchange(object_access_hook, on_access);
      next_end = std::exchange(ExecutorEnd_hook, on_statement_end);
    });
  }
}

LostKeys::~LostKeys() {
  listener = outer_;
}

void LostKeys::on_trigger(FunctionCallInfo call) {
  const auto* trigger = reinterpret_cast<const TriggerData*>(call->context);
  if (listener == nullptr || TRIGGER_FIRED_BY_INSERT(trigger->tg_event)) return;
  listener->read(trigger->tg_relation, trigger->tg_trigslot,
                 TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newslot : nullptr);
}

// Both hooks are called by the server, and left by its errors: nothing in them has a destructor.
void LostKeys::on_statement_end(QueryDesc* query) {
  EState* state = query->estate;
  // Only the sweep's own statements leave their triggers in the queue.
  const bool may_lose_keys =
      listener != nullptr && (state->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS) == 0 &&
      (query->plannedstmt->hasModifyingCTE || (query->operation != CMD_INSERT && state->es_processed > 0));
  for (int i = 0; may_lose_keys && i < list_length(state->es_opened_result_relations); ++i) {
    const auto* target = static_cast<ResultRelInfo*>(list_nth(state->es_opened_result_relations, i));
    if (target->ri_FdwRoutine != nullptr)
      pg::entry([&] { listener->refuse_foreign_change(RelationGetRelid(target->ri_RelationDesc)); });
  }
  (next_end != nullptr ? next_end : standard_ExecutorEnd)(query);
}

void LostKeys::on_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument) {
  if (next_hook != nullptr) next_hook(access, catalog, object, column, argument);
  if (listener == nullptr) return;
  if (access == OAT_TRUNCATE) {
    pg::entry([&] { listener->before_truncate(object); });
  } else if (access == OAT_DROP && catalog == RelationRelationId && column == 0) {
    pg::entry([&] { listener->before_drop(object); });
  } else if (access == OAT_POST_ALTER && catalog == InheritsRelationId) {
    const Oid parent = static_cast<const ObjectAccessPostAlter*>(argument)->auxiliary_id;
    pg::entry([&] { listener->on_new_parentage(object, parent); });
  } else if (access == OAT_POST_ALTER && catalog == TriggerRelationId) {
    pg::entry([&] { listener->refuse_if_guard_is_off(object); });
  }
}

template <typename Visit>
void LostKeys::for_each_store_on(Oid whole_table, Visit visit) const {
  const auto look = [&](const Participant& participant, const StoreResource& store, const catalog::Key& key) {
    if (key.table != whole_table) return;
    if (store.problem) refuse_stale(participant, store);
    visit(store, key);
  };
  for (const ScopeParticipants& scope : setup_.scopes) for_each_keys_store(scope, look);
}

void LostKeys::read(Relation table, TupleTableSlot* before, TupleTableSlot* after) {
  const Oid partition = RelationGetRelid(table);
  for_each_store_on(
      catalog::whole_table(partition), [&](const StoreResource& store, const catalog::Key& key) {
        const Reader& reader = readers_.try_emplace({&store, partition}, key, table).first->second;
        std::vector<std::string> kept;
        if (after != nullptr) kept = reader.keys->read(after, reader.state);
        for (std::string& text : reader.keys->read(before, reader.state)) {
          if (std::ranges::find(kept, text) == kept.end()) sink_(store, std::move(text));
        }
      });
}

void LostKeys::read_all(Oid leaf, Oid whole_table) const {
  if (!holds_rows(leaf)) return;
  for_each_store_on(whole_table, [&](const StoreResource& store, const catalog::Key& key) {
    // TRUNCATE tells of a table before it waits for its writers.
    pg::call(LockRelationOid, leaf, AccessExclusiveLock);
    if (!key.is_plain()) catalog::check_heir(key.table, leaf);
    const auto run = [&](const std::string& sql) {
      return pg::query_as(catalog::owner_of(leaf), key.is_plain() ? pg::kSafeSearchPath : key.search_path,
                          sql, {}, SECURITY_NOFORCE_RLS | SECURITY_RESTRICTED_OPERATION);
    };
    const catalog::Term& term = key.terms[0];
    run("DECLARE erasure_lost_keys NO SCROLL CURSOR FOR SELECT " +
        std::string(term.type == TEXTARRAYOID ? "pg_catalog.unnest(" : "(") + term.sql + ") FROM ONLY " +
        pg::table_name(leaf) + " AS " + pg::quote(pg::bare_table_name(key.table)));
    for (pg::Result rows;
         !(rows = run("FETCH " + std::to_string(kChunkKeys) + " erasure_lost_keys")).empty();) {
      std::vector<std::string> keys;
      for (const pg::Row& row : rows) {
        if (!row[0].text().empty()) keys.push_back(row[0].text());
      }
      chunk_sink_(store, std::move(keys));
    }
    // A restricted operation cannot run CLOSE.
    pg::guard([] { SPI_cursor_close(SPI_cursor_find("erasure_lost_keys")); });
  });
}

void LostKeys::before_truncate(Oid table) const {
  read_all(table, catalog::whole_table(table));
}

// A table's long values go before the table does, starting with their index.
void LostKeys::before_drop(Oid relation) const {
  if (holds_rows(relation)) {
    const bool has_toast =
        !pg::query("SELECT FROM pg_class WHERE oid = $1 AND reltoastrelid <> 0", {relation}).empty();
    if (!has_toast) before_truncate(relation);
  } else if (IsToastNamespace(pg::call(get_rel_namespace, relation))) {
    for (const pg::Row& owner : pg::query(R"(
           SELECT refobjid FROM pg_index JOIN pg_depend ON (classid, objid) = ($2, indrelid)
           WHERE indexrelid = $1 AND deptype = 'i')",
                                          {relation, Oid{RelationRelationId}})) {
      before_truncate(owner[0].oid());
    }
  }
}

// A table that is being detached is still marked as a partition.
void LostKeys::on_new_parentage(Oid child, Oid parent) {
  const Oid whole_table = pg::call(get_rel_relispartition, child) ? catalog::whole_table(parent) : child;
  std::set<Oid> named;
  for_each_store_on(whole_table, [&](const StoreResource& store, const catalog::Key& /*key*/) {
    if (store.keys->table != child) named.insert(store.keys->table);
  });
  if (named.empty()) return;
  const bool has_joined =
      !pg::query("SELECT FROM pg_inherits WHERE (inhrelid, inhparent) = ($1, $2)", {child, parent}).empty();
  if (has_joined) return;

  std::vector<Oid> tables = catalog::descendants(child, NoLock);
  tables.push_back(child);
  for (const Oid table : tables) {
    for (const Oid former : named) detached_.emplace(table, former);
    read_all(table, whole_table == child ? table : whole_table);
  }
}

void LostKeys::refuse_if_detached() const {
  for (const auto& [table, former] : detached_) {
    if (!holds_rows(table) || catalog::contains(catalog::descendants(former, NoLock), table)) continue;
    pg::refuse(pg::kBlocked,
               "A function or a trigger detaches " + pg::table_name(table) + " from " +
                   pg::table_name(former) + ", whose rows name the objects of a store resource.",
               "Have it drop the table, or attach it again, in the same call.");
  }
}

void LostKeys::refuse_foreign_change(Oid table) const {
  for_each_store_on(catalog::whole_table(table), [&](const auto&... /*store*/) {
    pg::refuse(pg::kBlocked,
               "A function or a trigger changes foreign table " + pg::table_name(table) +
                   ", whose rows name the objects of a store resource.",
               "Leave that table's rows to the erasure.");
  });
}

void LostKeys::refuse_if_guard_is_off(Oid trigger) const {
  for (const pg::Row& row : pg::query(R"(
         SELECT tgrelid FROM pg_trigger
         WHERE oid = $1 AND tgfoid = 'erasure.guard_row()'::regprocedure AND tgenabled IN ('D', 'R'))",
                                      {trigger})) {
    for_each_store_on(catalog::whole_table(row[0].oid()), [&](const auto&... /*store*/) {
      pg::refuse(pg::kBlocked,
                 "A function or a trigger disables the guard trigger of " + pg::table_name(row[0].oid()) +
                     ", which reads the object keys of deleted rows.",
                 "Have it disable its own triggers by name.");
    });
  }
}

}  // namespace erasure::operations
