#include "erasure/insight/ledger.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>

#include "erasure/catalog/relations.hpp"
#include "erasure/fence/fences.hpp"
#include "erasure/fence/key_ring.hpp"
#include "erasure/fence/layout.hpp"
#include "erasure/fence/locks.hpp"
#include "erasure/operations/erase_subject.hpp"
#include "erasure/operations/lift_fence.hpp"
#include "erasure/operations/workspace.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"
#include "erasure/sweep/remote_snapshots.hpp"

extern "C" {
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
}

namespace erasure::insight {
namespace {

using catalog::Scope;

constexpr long kRowsPerFetch = 10000;

// A name that the ledger fences and that this database has never heard of being fenced.
struct Unknown {
  core::Digest hash;
  jobs::OperationId operation;
  bool lifted;
};
static_assert(sizeof(Unknown) == 49, "find_unknown packs these in SQL");

struct Outcome {
  int64_t erased = 0;
  std::vector<std::string> blocked_operations;
  std::vector<std::string> blocked_reasons;
};

void check(const pg::Value& entries) {
  const pg::Value malformed = pg::query(R"(
      SELECT min(n) FROM unnest($1) WITH ORDINALITY AS e (entry, n)
      WHERE (entry ->> 'version' = '1' AND entry ->> 'scope' IN ('subject', 'workspace')
             AND entry ->> 'kind' IN ('name', 'value', 'tombstone') AND entry ->> 'hash' ~ '^[0-9a-f]{64}$'
             AND entry ->> 'hashKey' IS NOT NULL AND entry ->> 'operationId' IS NOT NULL
             AND entry ->> 'fencedAt' IS NOT NULL) IS NOT TRUE)",
                                        {entries})
                                  .scalar();
  if (!malformed.is_null()) {
    pg::bad_argument("entry " + std::to_string(malformed.integer()) + " is not a ledger entry", {},
                     "Pass the rows of erasure.export_ledger() unchanged, one to an array element.");
  }
  fence::remember_key();
  if (!pg::query("SELECT FROM erasure.read_ledger($1) WHERE key_generation IS NULL LIMIT 1", {entries})
           .empty()) {
    pg::refuse(pg::kMisconfigured, "The ledger was made under a hash key that this database does not have.",
               "If the key was rotated after the backup was taken, repeat erasure.rotate_hash_key() first.");
  }
}

// Sorted by hash. One packed value keeps a million entries small.
std::vector<Unknown> find_unknown(const pg::Value& entries, Scope scope) {
  const pg::Value packed = pg::query(R"(
      SELECT string_agg(key_hash || uuid_send(operation_id) || boolsend(lifted_at IS NOT NULL), ''
                        ORDER BY key_hash, lifted_at IS NOT NULL)
      FROM erasure.read_ledger($1) e
      WHERE scope = $2 AND kind = 'name'
        AND NOT EXISTS (SELECT FROM erasure.fences f WHERE f.key_hash = e.key_hash AND f.permanent)
        AND NOT EXISTS (SELECT FROM erasure.lifted_fences l
                        WHERE l.key_hash = e.key_hash AND l.operation_id = e.operation_id))",
                                     {entries, name_of(scope)})
                               .scalar();
  std::vector<Unknown> unknown(packed.text().size() / sizeof(Unknown));
  if (!unknown.empty()) std::memcpy(unknown.data(), packed.text().data(), packed.text().size());
  return unknown;
}

// Streams every name that a table's rows hold through one reference.
void visit_names(const fence::Reference& reference, const std::function<void(std::string)>& visit) {
  const catalog::Key& key = reference.child;
  const catalog::Term& term = key.terms.front();
  const bool is_array = reference.comparisons.front().child_is_array;
  const fence::Form form(is_array ? pg::call(get_element_type, term.type) : term.type);
  const std::string sql = "SELECT " + (is_array ? "pg_catalog.unnest(" + term.sql + ")" : term.sql) +
                          " FROM " + catalog::from_item(key.table) +
                          (reference.condition.empty() ? "" : " WHERE " + reference.condition.sql);
  const std::string& path = key.is_plain() ? reference.condition.search_path : key.search_path;

  const pg::AsRole role(catalog::owner_of(key.table), SECURITY_NOFORCE_RLS | SECURITY_RESTRICTED_OPERATION);
  const pg::Settings settings(path.empty() ? pg::kSafeSearchPath : path);
  const pg::LatestSnapshot snapshot;
  pg::call(SPI_connect);
  Portal cursor = pg::call(SPI_cursor_open_with_args, nullptr, sql.c_str(), 0, nullptr, nullptr, nullptr,
                           true, CURSOR_OPT_NO_SCROLL);
  for (uint64 count = kRowsPerFetch; count == kRowsPerFetch;) {
    pg::call(SPI_cursor_fetch, cursor, true, kRowsPerFetch);
    SPITupleTable* rows = SPI_tuptable;
    count = rows->numvals;
    const pg::ScratchMemory scratch;
    for (uint64 i = 0; i < count; ++i) {
      bool is_null = false;
      const Datum value = pg::call(SPI_getbinval, rows->vals[i], rows->tupdesc, 1, &is_null);
      if (!is_null) visit(reference.parent.forms.front().fold(form.print(value)));
    }
    pg::call(SPI_freetuptable, rows);
  }
  pg::call(SPI_cursor_close, cursor);
  pg::call(SPI_finish);
}

// One pass over the root, and over each table that can name a subject which has no root row.
std::map<fence::Key, Unknown> find_present(Scope scope, const std::vector<Unknown>& unknown) {
  std::map<fence::Key, Unknown> present;
  const auto match = [&](std::string text) {
    const fence::Key key{scope, std::move(text)};
    for (const core::Digest& hash : fence::hashes_of(key)) {
      const auto found = std::ranges::lower_bound(unknown, hash, {}, &Unknown::hash);
      if (found == unknown.end() || found->hash != hash) continue;
      Unknown& entry = present.try_emplace(key, *found).first->second;
      if (entry.lifted) entry = *found;
    }
  };
  const auto layout = fence::layout_of(scope);
  for (const auto& [table, references] : layout->references) {
    for (const fence::Reference& reference : references) {
      if (reference.kind == fence::Kind::name && !reference.needs_parent) visit_names(reference, match);
    }
  }
  return present;
}

void erase_again(const fence::Key& key, const Unknown& entry) {
  // With its first id, the operation answers the status calls that clients already make.
  const auto operation = jobs::find_receipt(entry.operation) ? jobs::new_operation_id() : entry.operation;
  if (key.scope == Scope::workspace) {
    operations::delete_workspace_again(key, operation);
    return;
  }
  operations::erase_subject_again(key, operation, entry.lifted);
  if (entry.lifted) operations::drop_all_fences(key);
}

void replay_scope(const pg::Value& entries, Scope scope, Outcome& outcome) {
  const std::vector<Unknown> unknown = find_unknown(entries, scope);
  if (unknown.empty()) return;
  catalog::usable_plan(scope);
  for (const auto& found : find_present(scope, unknown)) {
    pg::check_interrupts();
    // An earlier erasure may have taken this one along.
    if (std::ranges::count(fence::find_fences(found.first), fence::Duration::permanent,
                           &fence::Fence::duration) > 0) {
      continue;
    }
    try {
      const pg::ScratchMemory scratch;
      pg::subtransaction([&] { erase_again(found.first, found.second); });
      ++outcome.erased;
    } catch (const pg::Error& error) {
      if (error.code != pg::kBlocked) throw;
      outcome.blocked_operations.push_back(jobs::to_string(found.second.operation));
      outcome.blocked_reasons.push_back(error.detail);
    }
  }
}

// Blocked operations stay unfenced, so that the next replay tries them again.
int64_t copy_fences(const pg::Value& entries, const Outcome& outcome) {
  const pg::Parameters parameters{entries, outcome.blocked_operations};
  pg::query(R"(
      WITH lifted AS (
        INSERT INTO erasure.lifted_fences
        SELECT key_hash, operation_id, key_generation, fenced_at, lifted_at, 'replay_ledger', 'from the ledger'
        FROM erasure.read_ledger($1) WHERE lifted_at IS NOT NULL AND operation_id <> ALL ($2::uuid[])
        ON CONFLICT DO NOTHING RETURNING key_hash, operation_id)
      DELETE FROM erasure.fences WHERE (key_hash, operation_id) IN (TABLE lifted))",
            parameters);
  const pg::Result fenced = pg::query(R"(
      WITH added AS (
        INSERT INTO erasure.fences
        SELECT operation_id, fenced_at, key_generation, true, key_hash, scope, kind
        FROM erasure.read_ledger($1) e
        WHERE operation_id <> ALL ($2::uuid[])
          AND NOT EXISTS (SELECT FROM erasure.fences f WHERE f.key_hash = e.key_hash AND f.permanent)
          AND NOT EXISTS (SELECT FROM erasure.lifted_fences l
                          WHERE l.key_hash = e.key_hash AND l.operation_id = e.operation_id)
        ON CONFLICT DO NOTHING RETURNING kind)
      SELECT count(*) FROM added WHERE kind = 'name')",
                                      parameters);
  fence::forget_cleared();
  return fenced.scalar().integer();
}

}  // namespace

std::string replay_ledger(Datum entries) {
  const ArrayType* array = pg::guard([&] { return DatumGetArrayTypeP(entries); });
  if (pg::call(ArrayGetNItems, ARR_NDIM(array), ARR_DIMS(array)) > kMaxLedgerEntries) {
    pg::raise(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "the ledger has too many entries for one call",
              "The limit is " + std::to_string(kMaxLedgerEntries) + ".",
              "Replay it in parts, the newest first.");
  }
  const pg::Value ledger(JSONBARRAYOID, PointerGetDatum(array));
  check(ledger);
  // Fences go in by hash, with no key to lock, so nobody may write meanwhile.
  for (const Scope scope : fence::kScopes) {
    if (const auto plan = catalog::find_plan(scope)) sweep::require_fresh_remote_snapshots(plan);
    fence::lock_whole_scope(scope);
  }
  Outcome outcome;
  for (const Scope scope : fence::kScopes) replay_scope(ledger, scope, outcome);
  const int64_t fenced = copy_fences(ledger, outcome);
  return pg::query(R"(
      SELECT jsonb_build_object('erased', $1, 'fenced', $2, 'blocked',
               coalesce(jsonb_agg(jsonb_build_object('operationId', id, 'reason', reason)), '[]'))::text
      FROM unnest($3, $4) AS b (id, reason))",
                   {outcome.erased, fenced, outcome.blocked_operations, outcome.blocked_reasons})
      .scalar()
      .text();
}

}  // namespace erasure::insight
