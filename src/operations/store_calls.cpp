#include "erasure/operations/store_calls.hpp"

#include <algorithm>

#include "erasure/fence/fences.hpp"
#include "erasure/fence/root_rows.hpp"
#include "erasure/jobs/receipts.hpp"
#include "erasure/pg/encoding.hpp"
#include "erasure/pg/names.hpp"

namespace erasure::operations {
namespace {

constexpr std::string_view kSomeAreKept = "Objects that other rows still name are kept.";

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

// Throws InvalidSetting if a value is missing, NULL or unfit.
std::string render(const StoreResource& store, const net::ColumnValues& row) {
  net::ColumnValues values;
  for (size_t i = 0; i < store.columns.size(); ++i) {
    const auto found = row.find(store.columns[i]);
    values[store.target.columns()[i]] =
        found != row.end() && found->second ? std::optional(to_utf8(*found->second)) : std::nullopt;
  }
  return store.target.render(values);
}

bool renders(const StoreResource& store, const net::ColumnValues& row) {
  try {
    render(store, row);
    return true;
  } catch (const net::InvalidSetting&) {
    return false;
  }
}

// Once the root row has gone or changed, someone else can take its handle or its key, and with it the target.
// `own_row` is empty unless the run's row is still there.
bool is_taken(catalog::Scope scope, const StoreResource& store, const net::ColumnValues& values,
              const net::ColumnValues& own_row) {
  const auto layout = fence::layout_of(scope);
  const catalog::Key columns = catalog::column_key(layout->root->table, store.columns);
  pg::Row wanted;
  for (const catalog::Term& term : columns.terms) {
    wanted.push_back(pg::Value::parsed(term.type, values.at(term.column).value_or("")));
  }
  return std::ranges::any_of(fence::RootRow::find(*layout, columns, wanted), [&](const fence::RootRow& row) {
    const pg::Value& key = row.key();
    const bool is_own = !own_row.empty() && !key.is_null() &&
                        pg::to_text(key.type(), key.datum()) == own_row.at(layout->root->key.terms[0].column);
    return !is_own && !fence::is_fenced(row.tombstone());
  });
}

}  // namespace

StepResult call_store(const Run& run, Step& step, bool has_swept_root) {
  const StoreResource& store = *step.store;
  const auto root = catalog::usable_root(run.scope);
  const net::ColumnValues own_row = run.sweeps() && run.root_key && !has_swept_root
                                        ? read_root_values(run.scope, *run.root_key)
                                        : net::ColumnValues();
  // The data lies under the values that the row had when its fence went up. The row as it is now serves a
  // resource that was added since, and a value that was mended.
  net::ColumnValues row = own_row.empty() || renders(store, run.root_values) ? run.root_values : own_row;
  const bool had_row = !row.empty();
  if (!had_row && root->subject_from.terms.empty()) row[root->key.terms[0].column] = run.key;

  for (const std::string& column : store.columns) {
    const auto found = row.find(column);
    if (found == row.end() && !had_row) return nothing_named(step, "There was no root row to name anything.");
    if (found == row.end())
      return blocked(store, "the root row went before column \"" + column + "\" was read");
    if (!found->second)
      return nothing_named(step, "Column \"" + column + "\" was NULL, so it named nothing.");
  }
  if (had_row && !store.columns.empty() && is_taken(run.scope, store, row, own_row)) {
    return blocked(store,
                   "another row of " + pg::table_name(root->table) + " now has the values that it names");
  }

  try {
    const std::string target = render(store, row);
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
    step.record.detail = kSomeAreKept;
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
  const std::string_view untouched =
      record.detail == kSomeAreKept ? ServiceOutcome::kStillInUse : ServiceOutcome::kAlreadyAbsent;
  jobs::add_outcome(run.operation,
                    {.service = record.service,
                     .outcome = deleted || record.processed > 0 ? ServiceOutcome::kDeleted : untouched,
                     .resource = record.resource,
                     .processed = record.processed});
}

}  // namespace erasure::operations
