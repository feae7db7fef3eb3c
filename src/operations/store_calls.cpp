#include "erasure/operations/store_calls.hpp"

#include <algorithm>

#include "erasure/catalog/relations.hpp"
#include "erasure/jobs/receipts.hpp"
#include "erasure/pg/encoding.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::operations {
namespace {

using jobs::StepResult;
using pg::to_utf8;

StepResult call(const StoreResource& store, decltype(net::Task::work) work) {
  net::Task task;
  task.service = store.service;
  task.work = std::move(work);
  return StepResult::call(std::move(task));
}

bool is_proof(const net::Outcome& outcome) {
  return outcome.status == net::Status::kDone || outcome.status == net::Status::kAbsent;
}

StepResult nothing_named(Step& step, std::string why) {
  step.record.state = StepState::done;
  step.record.detail = std::move(why);
  return StepResult::more();
}

StepResult blocked(const StoreResource& store, const std::string& why) {
  return StepResult::blocked("Resource " + store.label + " cannot be purged: " + why + ".");
}

// Once the root row is gone, someone else can take its handle or its address, and with it the target.
bool is_taken(const catalog::Root& root, const StoreResource& store, const net::ColumnValues& values) {
  const std::string& key_column = root.key.terms[0].column;
  if (std::find(store.columns.begin(), store.columns.end(), key_column) != store.columns.end()) return false;
  std::vector<std::string> columns = store.columns;
  columns.push_back(key_column);
  std::vector<std::string> conditions;
  pg::Parameters parameters;
  for (const catalog::Term& term : catalog::column_key(root.table, columns).terms) {
    parameters.emplace_back(values.at(term.column));
    conditions.push_back(term.sql + (term.column == key_column ? " IS DISTINCT FROM $" : " = $") +
                         std::to_string(parameters.size()) + "::" + pg::type_name(term.type));
  }
  return !pg::query_as(
              catalog::owner_of(root.table), root.search_path,
              "SELECT FROM " + catalog::from_item(root.table) + " WHERE " + pg::join(conditions, " AND "),
              parameters, SECURITY_NOFORCE_RLS | SECURITY_RESTRICTED_OPERATION)
              .empty();
}

}  // namespace

StepResult call_store(const Run& run, Step& step) {
  const StoreResource& store = *step.store;
  const auto root = catalog::usable_root(run.scope);
  net::ColumnValues row =
      run.sweeps() && run.root_key ? read_root_values(run.scope, *run.root_key) : net::ColumnValues();
  const bool row_is_gone = row.empty() && !run.root_values.empty();
  if (row_is_gone) row = run.root_values;
  const bool had_row = !row.empty();
  if (!had_row && root->subject_from.terms.empty()) row[root->key.terms[0].column] = run.key;

  net::ColumnValues values;
  for (size_t i = 0; i < store.columns.size(); ++i) {
    const std::string& column = store.columns[i];
    const auto found = row.find(column);
    if (found == row.end() && !had_row) return nothing_named(step, "There was no root row to name anything.");
    if (found == row.end())
      return blocked(store, "the root row went before column \"" + column + "\" was read");
    if (!found->second)
      return nothing_named(step, "Column \"" + column + "\" was NULL, so it named nothing.");
    values[store.target.columns()[i]] = to_utf8(*found->second);
  }
  if (row_is_gone && !store.columns.empty() && is_taken(*root, store, row)) {
    return blocked(store,
                   "another row of " + pg::table_name(root->table) + " now has the values that it names");
  }

  try {
    const std::string target = store.target.render(values);
    step.record.state = StepState::running;
    return call(store, net::Purge{target, catalog::name_of(run.scope), to_utf8(run.key), run.verb(),
                                  to_utf8(step.participant->name)});
  } catch (const net::InvalidSetting& invalid) {
    return blocked(store, invalid.what());
  }
}

StepResult record_store_outcome(const Run& run, Step& step, const net::Outcome& outcome) {
  step.record.processed += outcome.processed;
  if (is_proof(outcome)) complete_store_step(run, step.record, outcome.status == net::Status::kDone);
  return StepResult::after(outcome);
}

StepResult call_for_objects(const Run& run, Step& step, const Participants& setup,
                            std::optional<KeyChunk>& chunk) {
  const StoreResource& store = *step.store;
  net::DeleteObjects work{store.target.render({}), {}};
  chunk = next_chunk(run.number, store);
  if (!chunk) {
    // A call with no keys proves the bucket and the credentials, so that the rows stay while either is
    // missing.
    if (step.record.state == StepState::waiting) return call(store, std::move(work));
    step.record.state = StepState::idle;
    return StepResult::more();
  }

  // This is looked up after the deleting transaction has committed, and again before every try. Of two
  // operations that each delete one of an object's two rows, the later one therefore finds none.
  const std::set<std::string> in_use = keys_in_use(setup, store, chunk->keys);
  if (!in_use.empty()) {
    std::erase_if(chunk->keys, [&](const std::string& key) { return in_use.contains(key); });
    lock_jobs(run.operation);
    save_chunk(run.number, store, *chunk);
    step.record.detail = "Objects that other rows still name are kept.";
  }
  if (chunk->keys.empty()) return StepResult::more();
  std::transform(chunk->keys.begin(), chunk->keys.end(), std::back_inserter(work.keys), to_utf8);
  return call(store, std::move(work));
}

StepResult record_objects_outcome(const Run& run, Step& step, const net::Outcome& outcome,
                                  std::optional<KeyChunk> chunk) {
  step.record.processed += outcome.processed;
  if (!chunk) {
    if (is_proof(outcome)) step.record.state = StepState::idle;
  } else if (is_proof(outcome) || !outcome.gone_keys.empty()) {
    const std::set<std::string> gone(outcome.gone_keys.begin(), outcome.gone_keys.end());
    std::erase_if(chunk->keys,
                  [&](const std::string& key) { return is_proof(outcome) || gone.contains(to_utf8(key)); });
    save_chunk(run.number, *step.store, *chunk);
  }
  return StepResult::after(outcome);
}

void complete_store_step(const Run& run, StepRecord& record, bool deleted) {
  using jobs::ServiceOutcome;
  record.state = StepState::done;
  jobs::add_outcome(
      run.operation,
      {.service = record.service,
       .outcome = deleted || record.processed > 0 ? ServiceOutcome::kDeleted : ServiceOutcome::kAlreadyAbsent,
       .resource = record.resource,
       .processed = record.processed});
}

}  // namespace erasure::operations
