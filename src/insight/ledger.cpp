#include "erasure/insight/ledger.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <set>

#include "erasure/catalog/relations.hpp"
#include "erasure/fence/fences.hpp"
#include "erasure/fence/key_ring.hpp"
#include "erasure/fence/layout.hpp"
#include "erasure/fence/locks.hpp"
#include "erasure/operations/erase_subject.hpp"
#include "erasure/operations/fencing.hpp"
#include "erasure/operations/give_way.hpp"
#include "erasure/operations/lift_fence.hpp"
#include "erasure/operations/workspace.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"
#include "erasure/sweep/remote_snapshots.hpp"
#include "erasure/sweep/walk.hpp"

extern "C" {
#include "access/htup_details.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
}

namespace erasure::insight {
namespace {

using catalog::Scope;

constexpr long kRowsPerFetch = 10000;

// Of a ledger's entry e. A lift undoes every earlier fence of its key, whichever operation raised that.
constexpr const char* kIsUnknown = R"(
  NOT EXISTS (SELECT FROM erasure.fences f WHERE f.key_hash = e.key_hash AND f.permanent)
  AND NOT EXISTS (SELECT FROM erasure.lifted_fences l
                  WHERE l.key_hash = e.key_hash AND (l.operation_id = e.operation_id OR l.lifted_at > e.fenced_at)))";

// A key that the ledger fences and that this database has never heard of being fenced.
struct Unknown {
  core::Digest hash;
  jobs::OperationId operation;
  bool lifted;
  bool requested;  // the operation was for this name, and did not merely take its row along
};
static_assert(sizeof(Unknown) == 50, "find_unknown packs these in SQL");

// Those that have rows here.
using Present = std::map<fence::Key, Unknown>;

struct Outcome {
  void block(const jobs::OperationId& operation, const std::string& reason) {
    if (!blocked.insert(operation).second) return;
    blocked_operations.push_back(jobs::to_string(operation));
    blocked_reasons.push_back(reason);
  }

  std::set<jobs::OperationId> blocked;
  int64_t erased = 0;
  std::vector<std::string> blocked_operations;
  std::vector<std::string> blocked_reasons;
  std::vector<pg::Value> blocked_hashes;  // other operations may have fenced the same keys
  std::vector<pg::Value> earlier_hashes;  // of keys that had rows, under hash keys since rotated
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
std::vector<Unknown> find_unknown(const pg::Value& entries, Scope scope, fence::Kind kind) {
  const pg::Value packed =
      pg::query(std::string("WITH unknown AS (SELECT * FROM erasure.read_ledger($1) e WHERE ") + kIsUnknown +
                    R"( AND scope = $2)
      SELECT string_agg(key_hash || uuid_send(operation_id) || boolsend(lifted_at IS NOT NULL) || boolsend(requested),
                        '' ORDER BY key_hash, lifted_at IS NOT NULL)
      FROM unknown e
      WHERE kind = $3 AND EXISTS (SELECT FROM unknown n WHERE n.operation_id = e.operation_id AND n.kind = 'name'))",
                {entries, name_of(scope), name_of(kind)})
          .scalar();
  std::vector<Unknown> unknown(packed.text().size() / sizeof(Unknown));
  if (!unknown.empty()) std::memcpy(unknown.data(), packed.text().data(), packed.text().size());
  return unknown;
}

// The entry for a key, preferring one that still stands.
const Unknown* find_entry(const std::vector<Unknown>& unknown, const fence::Key& key) {
  const Unknown* entry = nullptr;
  for (const core::Digest& hash : fence::hashes_of(key)) {
    const auto found = std::ranges::lower_bound(unknown, hash, {}, &Unknown::hash);
    if (found != unknown.end() && found->hash == hash && (entry == nullptr || entry->lifted)) entry = &*found;
  }
  return entry;
}

// Streams a select list over the rows of the key's table.
void visit_rows(const catalog::Key& key, const std::string& select_list, const catalog::Fragment& condition,
                const std::function<void(const Datum*, const bool*)>& visit) {
  const std::string sql = "SELECT " + select_list + " FROM " + catalog::from_item(key.table) +
                          (condition.empty() ? "" : " WHERE " + condition.sql);
  const std::string& path = key.is_plain() ? condition.search_path : key.search_path;

  const pg::AsRole role(catalog::owner_of(key.table), SECURITY_NOFORCE_RLS | SECURITY_RESTRICTED_OPERATION);
  const catalog::FragmentSettings settings(path);
  const pg::LatestSnapshot snapshot;
  pg::call(SPI_connect);
  Portal cursor = pg::call(SPI_cursor_open_with_args, nullptr, sql.c_str(), 0, nullptr, nullptr, nullptr,
                           true, CURSOR_OPT_NO_SCROLL);
  for (uint64 count = kRowsPerFetch; count == kRowsPerFetch;) {
    pg::call(SPI_cursor_fetch, cursor, true, kRowsPerFetch);
    SPITupleTable* rows = SPI_tuptable;
    count = rows->numvals;
    const pg::ScratchMemory scratch;
    auto* values = static_cast<Datum*>(pg::call(palloc, key.terms.size() * sizeof(Datum)));
    auto* nulls = static_cast<bool*>(pg::call(palloc, key.terms.size() * sizeof(bool)));
    for (uint64 i = 0; i < count; ++i) {
      pg::call(heap_deform_tuple, rows->vals[i], rows->tupdesc, values, nulls);
      visit(values, nulls);
    }
    pg::call(SPI_freetuptable, rows);
  }
  pg::call(SPI_cursor_close, cursor);
  pg::call(SPI_finish);
}

// One pass over the root, and over each table that can name a subject which has no root row.
void find_present(const pg::Value& entries, Scope scope, Present& present) {
  const std::vector<Unknown> unknown = find_unknown(entries, scope, fence::Kind::name);
  if (unknown.empty()) return;
  catalog::usable_plan(scope);
  const auto layout = fence::layout_of(scope);
  for (const auto& [table, references] : layout->references) {
    for (const fence::Reference& reference : references) {
      if (reference.kind != fence::Kind::name || reference.needs_parent) continue;
      const catalog::Term& term = reference.child.terms.front();
      const bool is_array = reference.comparisons.front().child_is_array;
      const fence::Form form(is_array ? pg::call(get_element_type, term.type) : term.type);
      visit_rows(reference.child, is_array ? "pg_catalog.unnest(" + term.sql + ")" : term.sql,
                 reference.condition, [&](const Datum* values, const bool* nulls) {
                   if (nulls[0]) return;
                   const fence::Key key{scope, reference.parent.forms.front().fold(form.print(values[0]))};
                   if (const Unknown* entry = find_entry(unknown, key)) present.try_emplace(key, *entry);
                 });
    }
  }
}

// Rows may have changed hands after the backup, so an erasure could now take people whom it did not.
std::vector<sweep::Tap> refuse_strangers(const Present& present, Scope from) {
  const catalog::PlanPtr plan = catalog::usable_plan(from);
  const auto is_named = [&present](const fence::Key& name) {
    return present.contains(name) || fence::is_fenced_for_good(name);
  };
  std::vector<sweep::Tap> taps;
  for (const Scope scope : fence::kScopes) {
    const auto layout = fence::layout_of(scope);
    const auto& root = layout->root;
    if (root == nullptr ||
        (root->subject_from.terms.empty() && !catalog::reaches_further_rows(*plan, root->table)))
      continue;
    taps.push_back(operations::tap_rows(layout, [is_named, table = root->table](const fence::RootRow& row) {
      if (std::ranges::all_of(row.names(), is_named) || fence::is_fenced_for_good(row.tombstone())) return;
      pg::refuse(
          pg::kBlocked,
          "It would take a row of " + pg::table_name(table) +
              ", with a name that the ledger does not have. It may have changed hands since the backup.",
          {});
    }));
  }
  return taps;
}

void erase_again(const fence::Key& key, const Unknown& entry, const Present& present) {
  // With its first id, the operation answers the status calls that clients already make.
  const auto receipt = jobs::find_receipt(entry.operation);
  const bool is_scheduled =
      key.scope == Scope::workspace && receipt && receipt->status == jobs::ReceiptStatus::kPending;
  const bool keeps_id = entry.requested && (!receipt || is_scheduled);
  const auto operation = keeps_id ? entry.operation : jobs::new_operation_id();
  if (!entry.requested) {
    pg::query("INSERT INTO erasure.replayed_fences VALUES ($1, $2, false)",
              {pg::Value::bytea(core::as_bytes(fence::hash_of(key))), fence::as_value(operation)});
  }
  std::vector<sweep::Tap> taps = refuse_strangers(present, key.scope);
  if (key.scope == Scope::workspace) {
    if (!taps.empty()) sweep::read_doomed_rows({key.scope, key.text, {}, {}}, taps);
    operations::delete_workspace_again(key, operation);
    return;
  }
  const auto is_lifted = [&](const fence::Key& name) {
    const auto found = present.find(name);
    return found != present.end() && found->second.lifted;
  };
  // An operation deletes the account of nobody whose row it merely takes along.
  operations::erase_subject_again(key, operation, {std::move(taps), is_lifted, !entry.requested});
}

void replay_entry(const fence::Key& key, const Unknown& entry, const Present& present, Outcome& outcome) {
  pg::check_interrupts();
  const std::vector<core::Digest> hashes = fence::hashes_of(key);
  for (const core::Digest& hash : hashes) {
    if (hash != hashes.front()) outcome.earlier_hashes.push_back(pg::Value::bytea(core::as_bytes(hash)));
  }
  // An earlier erasure may have taken this one along.
  if (fence::is_fenced_for_good(key)) return;
  try {
    const pg::ScratchMemory scratch;
    pg::subtransaction([&] { erase_again(key, entry, present); });
    ++outcome.erased;
  } catch (const pg::Error& error) {
    if (error.code != pg::kBlocked) throw;
    outcome.block(entry.operation, error.detail);
    for (const core::Digest& hash : fence::hashes_of(key))
      outcome.blocked_hashes.push_back(pg::Value::bytea(core::as_bytes(hash)));
  }
}

// A root row that has an erased row's id or address may be that row, before its key was changed. It may
// also be someone else's, so it is reported and left.
void find_renamed(const pg::Value& entries, Scope scope, Outcome& outcome) {
  const std::vector<Unknown> unknown = find_unknown(entries, scope, fence::Kind::value);
  if (unknown.empty()) return;
  const auto layout = fence::layout_of(scope);
  for (const fence::Source& source : layout->linked_values) {
    std::vector<std::string> terms;
    terms.reserve(source.key.terms.size());
    for (const catalog::Term& term : source.key.terms) terms.push_back(term.sql);
    visit_rows(source.key, pg::join(terms), {}, [&](const Datum* values, const bool* nulls) {
      const auto text = source.spell(values, nulls);
      const Unknown* entry = text ? find_entry(unknown, {scope, *text, fence::Kind::value}) : nullptr;
      if (entry == nullptr) return;
      outcome.block(entry->operation,
                    "A row of " + pg::table_name(source.key.table) + " has the same " +
                        pg::join(source.key.columns) +
                        " as the erased one, under another key. Its key may have changed since the backup.");
    });
  }
}

// Blocked operations stay unfenced, so that the next replay tries them again.
int64_t copy_fences(const pg::Value& entries, const Outcome& outcome) {
  pg::Parameters parameters{entries, outcome.blocked_operations,
                            pg::Value::array(BYTEAOID, outcome.blocked_hashes)};
  pg::query(R"(
      WITH lifted AS (
        INSERT INTO erasure.lifted_fences
        SELECT key_hash, operation_id, key_generation, fenced_at, lifted_at, 'replay_ledger', 'from the ledger'
        FROM erasure.read_ledger($1)
        WHERE lifted_at IS NOT NULL AND operation_id <> ALL ($2::uuid[]) AND key_hash <> ALL ($3)
        ON CONFLICT DO NOTHING RETURNING key_hash, operation_id)
      DELETE FROM erasure.fences WHERE (key_hash, operation_id) IN (TABLE lifted))",
            parameters);
  pg::query(R"(
      INSERT INTO erasure.replayed_fences
      SELECT key_hash, operation_id, true FROM erasure.read_ledger($1) e
      WHERE requested AND NOT EXISTS (SELECT FROM erasure.receipts r WHERE r.operation_id = e.operation_id)
      ON CONFLICT DO NOTHING)",
            {entries});
  parameters.push_back(pg::Value::array(BYTEAOID, outcome.earlier_hashes));
  // With subject_from, a tombstone's mark is only its id, which a restored sequence gives out again.
  const auto subjects = catalog::find_root(Scope::subject);
  parameters.emplace_back(subjects && !subjects->subject_from.terms.empty());
  const pg::Result fenced = pg::query(std::string(R"(
      WITH added AS (
        INSERT INTO erasure.fences
        SELECT operation_id, fenced_at, key_generation, true, key_hash, scope, kind
        FROM erasure.read_ledger($1) e
        WHERE operation_id <> ALL ($2::uuid[]) AND key_hash <> ALL ($3)
          AND NOT ($5 AND scope = 'subject' AND kind = 'tombstone') AND)") +
                                          kIsUnknown + R"(
        ON CONFLICT DO NOTHING RETURNING kind, key_hash)
      SELECT count(*) FROM (SELECT key_hash FROM added WHERE kind = 'name' EXCEPT SELECT unnest($4)) rowless)",
                                      parameters);
  fence::forget_cleared();
  return fenced.scalar().integer();
}

// A lift opens its subject's tombstone too, and a ledger records only the name.
void open_lifted_tombstones() {
  const auto layout = fence::layout_of(Scope::subject);
  if (layout->frozen_columns.empty() || !layout->root->subject_from.terms.empty()) return;
  std::set<core::Digest> lifted;
  for (const pg::Row& row : pg::query(R"(
      SELECT key_hash FROM erasure.lifted_fences
      WHERE operation_id IN (SELECT operation_id FROM erasure.fences WHERE kind = 'tombstone'))")) {
    lifted.insert(core::to_digest(row[0].text()));
  }
  if (lifted.empty()) return;
  const fence::Source names(layout->root->key);
  std::vector<fence::Key> returned;
  visit_rows(names.key, names.key.terms[0].sql, {}, [&](const Datum* values, const bool* nulls) {
    const fence::Key key{Scope::subject, names.spell(values, nulls).value_or("")};
    const auto is_lifted = [&](const core::Digest& hash) { return lifted.contains(hash); };
    if (std::ranges::any_of(fence::hashes_of(key), is_lifted) && !fence::is_fenced(key))
      returned.push_back(key);
  });
  std::ranges::for_each(returned, operations::drop_all_fences);
}

}  // namespace

std::string replay_ledger(Datum entries) {
  const ArrayType* array = pg::guard([&] { return DatumGetArrayTypeP(entries); });
  const int count = pg::call(ArrayGetNItems, ARR_NDIM(array), ARR_DIMS(array));
  // A file that failed to load gives this too, and the result would look like success.
  if (count == 0) pg::report(WARNING, "the ledger has no entries");
  if (count > kMaxLedgerEntries) {
    pg::raise(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "the ledger has too many entries for one call",
              "The limit is " + std::to_string(kMaxLedgerEntries) + ".",
              "Replay it in parts, the newest first.");
  }
  const pg::Value ledger(JSONBARRAYOID, PointerGetDatum(array));
  check(ledger);
  for (const Scope scope : fence::kScopes) {
    if (const auto plan = catalog::find_plan(scope)) sweep::require_fresh_remote_snapshots(plan);
  }
  // Fences go in by hash, with no key to lock, so nobody may write meanwhile. Writers lock the scopes in
  // either order.
  operations::giving_way([] { std::ranges::for_each(fence::kScopes, fence::lock_whole_scope); });
  Outcome outcome;
  Present present;
  sweep::hide_row_values([&] {
    for (const Scope scope : fence::kScopes) find_present(ledger, scope, present);
  });
  // A newer part of the ledger has erased these again, under a newer hash key.
  std::erase_if(present,
                [](const auto& each) { return each.second.lifted && fence::is_fenced_for_good(each.first); });
  for (const bool requested : {true, false}) {
    for (const auto& [key, entry] : present) {
      if (entry.requested == requested) replay_entry(key, entry, present, outcome);
    }
  }
  for (const auto& [key, entry] : present) {
    if (entry.lifted) operations::drop_all_fences(key);
  }
  sweep::hide_row_values([&] {
    for (const Scope scope : fence::kScopes) find_renamed(ledger, scope, outcome);
  });
  const int64_t fenced = copy_fences(ledger, outcome);
  open_lifted_tombstones();
  return pg::query(R"(
      SELECT jsonb_build_object('erased', $1, 'fenced', $2, 'blocked',
               coalesce(jsonb_agg(jsonb_build_object('operationId', id, 'reason', reason)), '[]'))::text
      FROM unnest($3, $4) AS b (id, reason))",
                   {outcome.erased, fenced, outcome.blocked_operations, outcome.blocked_reasons})
      .scalar()
      .text();
}

}  // namespace erasure::insight
