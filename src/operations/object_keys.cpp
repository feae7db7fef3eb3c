#include "erasure/operations/object_keys.hpp"

#include <algorithm>
#include <span>

#include "erasure/catalog/relations.hpp"
#include "erasure/operations/run.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::operations {
namespace {

using catalog::Action;

// The ways in which a row can stop naming its object: by going, or by a rule that blanks the key.
std::vector<Action> losing_actions(const catalog::Plan& plan, const catalog::Key& key) {
  std::vector<Action> actions;
  const catalog::Table& table = plan.table(key.table);
  bool may_go = table.deletable || key.table == plan.start;
  for (const int edge : table.referrers) may_go = may_go || !plan.edges[edge].orphan_rules.empty();
  if (may_go) actions = {Action::remove, Action::remove_orphan};
  for (const int edge : table.references) {
    for (const catalog::Step& rule : plan.edges[edge].steps) {
      const std::vector<std::string>& assigned = rule.assignments.columns;
      if (std::find_first_of(assigned.begin(), assigned.end(), key.columns.begin(), key.columns.end()) !=
          assigned.end()) {
        actions.push_back(rule.action);
      }
    }
  }
  return actions;
}

std::string keys_in_use_sql(const catalog::Key& key) {
  const std::string value = "(" + key.terms[0].sql + ")";
  const std::string from = " FROM " + catalog::from_item(key.table) + " WHERE ";
  if (key.terms[0].type == TEXTARRAYOID) {
    return "SELECT DISTINCT k FROM (SELECT pg_catalog.unnest(" + value + ")" + from + value +
           " OPERATOR(pg_catalog.&&) $1) AS named (k) WHERE k OPERATOR(pg_catalog.=) ANY ($1)";
  }
  return "SELECT DISTINCT " + value + "::pg_catalog.text COLLATE pg_catalog.\"C\"" + from + value +
         " OPERATOR(pg_catalog.=) ANY ($1)";
}

}  // namespace

ObjectKeyCollector::ObjectKeyCollector(const catalog::Plan* plan, std::optional<int64_t> run)
    : participants_(participants()),
      run_(run),
      lost_keys_(
          *participants_,
          [this](const StoreResource& store, std::string key) {
            // These wait for flush: the statement's savepoint could roll back, and take a whole chunk along.
            const auto source = std::ranges::find(sources_, &store, &Source::store);
            if (source != sources_.end() && !key.empty()) source->keys.push_back(std::move(key));
          },
          [this](const StoreResource& store, std::vector<std::string> keys) {
            if (std::ranges::count(sources_, &store, &Source::store) > 0) write(store, std::move(keys));
          }) {
  const auto watch = [&](const Participant& participant, const StoreResource& store,
                         const catalog::Key& key) {
    std::vector<Action> actions = plan != nullptr ? losing_actions(*plan, key) : std::vector<Action>();
    if (store.problem && !actions.empty()) refuse_stale(participant, store);
    const bool is_watched = std::any_of(sources_.begin(), sources_.end(), [&](const Source& other) {
      return other.store->place == store.place && other.key->table == key.table &&
             other.key->text == key.text;
    });
    if (!is_watched) sources_.push_back({&store, &key, std::move(actions)});
  };
  // Where both scopes have the same resource, the sweep's own gets the keys.
  if (plan != nullptr && plan->root) for_each_keys_store(participants_->of(plan->root->scope), watch);
  for (const ScopeParticipants& scope : participants_->scopes) for_each_keys_store(scope, watch);
}

std::vector<sweep::Tap> ObjectKeyCollector::taps() {
  std::vector<sweep::Tap> taps;
  taps.reserve(sources_.size());
  for (Source& source : sources_) {
    if (source.actions.empty()) continue;
    taps.push_back({*source.key, source.actions, [this, &source](const Datum* values, const bool* nulls) {
                      if (nulls[0]) return;
                      if (source.key->terms[0].type != TEXTARRAYOID) {
                        add(source, std::string(pg::bytes_of(values[0])));
                        return;
                      }
                      const pg::Value keys = pg::Value::copy(TEXTARRAYOID, values[0]);
                      for (const pg::Value& key : keys.elements()) add(source, key.text());
                    }});
  }
  return taps;
}

void ObjectKeyCollector::add(Source& source, std::string key) {
  if (key.empty()) return;
  source.keys.push_back(std::move(key));
  if (source.keys.size() >= kChunkKeys) write(*source.store, std::exchange(source.keys, {}));
}

void ObjectKeyCollector::write(const StoreResource& store, std::vector<std::string> keys) {
  if (keys.empty()) return;
  if (!run_) run_ = next_run_number();
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  for (size_t first = 0; first < keys.size(); first += kChunkKeys) {
    const auto chunk = std::span(keys).subspan(first, std::min(kChunkKeys, keys.size() - first));
    pg::query("INSERT INTO erasure.object_keys (run, store, keys) VALUES ($1, $2, $3)",
              {*run_, pg::Value::uuid(store.id), std::vector(chunk.begin(), chunk.end())});
  }
  has_written_ = true;
}

std::optional<int64_t> ObjectKeyCollector::flush() {
  lost_keys_.refuse_if_detached();
  for (Source& source : sources_) write(*source.store, std::exchange(source.keys, {}));
  return has_written_ ? run_ : std::nullopt;
}

std::set<std::string> stores_with_keys(int64_t run) {
  std::set<std::string> stores;
  for (const pg::Row& row :
       pg::query("SELECT DISTINCT store FROM erasure.object_keys WHERE run = $1", {run})) {
    stores.insert(row[0].text());
  }
  return stores;
}

std::optional<KeyChunk> next_chunk(int64_t run, const StoreResource& store) {
  const pg::Result found = pg::query(
      "SELECT chunk, keys FROM erasure.object_keys WHERE run = $1 AND store = $2 "
      "ORDER BY chunk LIMIT 1",
      {run, pg::Value::uuid(store.id)});
  if (found.empty()) return std::nullopt;
  KeyChunk chunk{found.rows[0][0].text(), {}};
  for (const pg::Value& key : found.rows[0][1].elements()) chunk.keys.push_back(key.text());
  return chunk;
}

void save_chunk(int64_t run, const StoreResource& store, const KeyChunk& chunk) {
  pg::Parameters parameters{run, pg::Value::uuid(store.id), pg::Value::uuid(chunk.id)};
  if (chunk.keys.empty()) {
    pg::query("DELETE FROM erasure.object_keys WHERE run = $1 AND store = $2 AND chunk = $3", parameters);
    return;
  }
  parameters.emplace_back(chunk.keys);
  pg::query("UPDATE erasure.object_keys SET keys = $4 WHERE run = $1 AND store = $2 AND chunk = $3",
            parameters);
}

void discard_next_chunk(int64_t run, const StoreResource& store) {
  if (const auto chunk = next_chunk(run, store)) save_chunk(run, store, {chunk->id, {}});
}

std::set<std::string> keys_in_use(const Participants& setup, const StoreResource& store,
                                  const std::vector<std::string>& keys) {
  std::set<std::string> in_use;
  std::set<std::string> asked;
  const pg::Parameters parameters{keys};
  const auto look = [&](const Participant& participant, const StoreResource& other, const catalog::Key& key) {
    if (other.bucket_url != store.bucket_url) return;
    if (other.problem) refuse_stale(participant, other);
    const std::string sql = keys_in_use_sql(key);
    if (!asked.insert(sql).second) return;
    for (const pg::Row& row :
         pg::query_as(catalog::owner_of(key.table), key.is_plain() ? pg::kSafeSearchPath : key.search_path,
                      sql, parameters, SECURITY_NOFORCE_RLS | SECURITY_RESTRICTED_OPERATION)) {
      in_use.insert(row[0].text());
    }
  };
  for (const ScopeParticipants& scope : setup.scopes) for_each_keys_store(scope, look);
  return in_use;
}

}  // namespace erasure::operations
