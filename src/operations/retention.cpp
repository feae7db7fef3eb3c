#include "erasure/operations/retention.hpp"

#include "erasure/catalog/edges.hpp"
#include "erasure/catalog/relations.hpp"
#include "erasure/jobs/receipts.hpp"
#include "erasure/jobs/settings.hpp"
#include "erasure/jobs/step.hpp"
#include "erasure/jobs/wake.hpp"
#include "erasure/operations/object_keys.hpp"
#include "erasure/operations/participant_calls.hpp"
#include "erasure/operations/participant_setup.hpp"
#include "erasure/operations/receipting.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::operations {
namespace {

using jobs::StepResult;

// A root row must go through an operation, which checks holds, runs participants and leaves a fence.
void refuse_if_root(Oid table) {
  for (const catalog::Scope scope : {catalog::Scope::subject, catalog::Scope::workspace}) {
    const auto root = catalog::find_root(scope);
    if (!root || root->table != table) continue;
    pg::bad_argument("a retention policy cannot delete from root table " + pg::table_name(table), {},
                     "Call erasure.erase_subject or erasure.delete_workspace for those rows.");
  }
}

// Raises unless the current user owns the table of the policy with this name, if there is one.
void check_owner(const std::string& name) {
  const pg::Value table =
      pg::query("SELECT relation::oid FROM erasure.retention_entries WHERE name = $1 FOR UPDATE", {name})
          .scalar();
  if (!table.is_null()) catalog::owned_table(table.oid());
}

class Expiry : public jobs::Resumable {
 public:
  Expiry(std::string policy, BatchSize size) : policy_(std::move(policy)), size_(size) {}

  StepResult step(const jobs::StepInput& input) override {
    // Read for each batch, so that a changed or dropped policy takes effect at once.
    const pg::Result found = pg::query(
        "SELECT relation::oid, relation_name, condition, search_path, detached::oid[] "
        "FROM erasure.retention_entries WHERE name = $1",
        {policy_});
    if (found.empty()) return StepResult::done();
    const pg::Row& entry = found.rows[0];
    if (entry[0].is_null()) {
      pg::refuse(pg::kMisconfigured, "Table " + entry[1].text() + " does not exist.",
                 "Add the policy again, or call erasure.drop_retention_policy.");
    }
    std::vector<Oid> tables = heirs_of(entry[0].oid(), entry[4]);
    // One that has joined another table is under that table's policies.
    std::erase_if(tables, [](Oid table) { return catalog::whole_table(table) != table; });
    tables.insert(tables.begin(), entry[0].oid());
    if (tables_done_ >= tables.size()) return StepResult::done();
    const Oid table = tables[tables_done_];
    catalog::check_heir(tables.front(), table);
    const std::string& search_path = entry[3].text();
    refuse_if_root(table);
    const sweep::Share share{table, catalog::parse_condition(table, entry[2].text(), search_path)};

    ObjectKeyCollector keys(catalog::plan_from(table, search_path).get(), std::nullopt);
    const int32_t rows = size_.get(input.timeouts);
    const auto start = std::chrono::steady_clock::now();
    const sweep::Batch batch = sweep::expire(share, search_path, rows, keys.taps());
    size_.adjust(rows, std::chrono::steady_clock::now() - start, input.budget);
    if (const auto run = keys.flush()) queue_objects(*run, batch.report);
    record(batch.report.rows_deleted());
    is_between_tables_ = batch.done;
    return batch.done && ++tables_done_ == tables.size() ? StepResult::done() : StepResult::more();
  }

  bool has_unsaved_progress() const override { return is_between_tables_; }

  void note_error(const std::string& error) override {
    pg::query(
        "INSERT INTO erasure.retention_progress (name, last_error) VALUES ($1, $2) "
        "ON CONFLICT (name) DO UPDATE SET last_error = $2",
        {policy_, error});
    if (jobs::error_class(error) != "timeout") return;
    // If one row is too many, no smaller batch will help, and purges need the time more.
    constexpr int kPauseInTimeouts = 10;
    const auto limit = jobs::settings::step_timeout();
    const int32_t used = size_.get(0);
    size_.adjust(used, limit, std::min(jobs::settings::batch_time(), limit / 2));
    pg::query("UPDATE erasure.retention_progress SET batch_rows = $2, paused_until = $3 WHERE name = $1",
              {policy_, size_.get(0),
               pg::Value::timestamp(jobs::from_now(limit * (used == 1 ? kPauseInTimeouts : 0)))});
  }

  void resolve(const std::string& /*reason*/) override {
    pg::raise(ERRCODE_INTERNAL_ERROR, "a retention policy has no job to resolve");
  }

 private:
  // Objects need retries and an operator's eye as in any purge, so they get an operation.
  static void queue_objects(int64_t run_number, const sweep::Report& report) {
    const Run run = Run::for_objects(jobs::new_operation_id(), run_number);
    Steps(run, true).save();
    jobs::create_operation({.operation_id = run.operation,
                            .scope = "retention",
                            .kind = "expire",
                            .counts = counts_of(report),
                            .jobs = {run.job()}});
  }

  // A run that finds nothing writes nothing.
  void record(int64_t rows) const {
    if (rows == 0) {
      pg::query(
          "UPDATE erasure.retention_progress SET last_error = NULL WHERE name = $1 AND last_error IS NOT "
          "NULL",
          {policy_});
      return;
    }
    pg::query(
        R"(INSERT INTO erasure.retention_progress AS p (name, rows_deleted, last_deleted_at, batch_rows)
           VALUES ($1, $2, now(), $3) ON CONFLICT (name) DO UPDATE
           SET rows_deleted = p.rows_deleted + $2, last_deleted_at = now(), last_error = NULL, batch_rows = $3)",
        {policy_, rows, size_.get(0)});
  }

  std::string policy_;
  BatchSize size_;
  size_t tables_done_ = 0;
  bool is_between_tables_ = false;
};

}  // namespace

void add_retention_policy(const std::string& name, Oid relation, const std::string& condition) {
  check_name(name, "retention policy");
  const Oid table = catalog::owned_table(relation);
  if (table != relation) {
    pg::bad_argument("a retention policy cannot be set on a partition", {},
                     "Set it on " + pg::table_name(table) + ", with a condition that selects the rows.");
  }
  refuse_if_root(table);
  if (condition.empty()) pg::bad_argument("condition must not be empty");
  const std::string search_path = pg::recorded_search_path();
  catalog::parse_condition(table, condition, search_path);
  check_owner(name);
  pg::query(
      "INSERT INTO erasure.retention_entries AS e VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name) DO UPDATE "
      "SET (relation, relation_name, condition, search_path) = ROW($2, $3, $4, $5), "
      "detached = CASE WHEN e.relation::oid = $2 THEN e.detached ELSE '{}' END",
      {name, table, pg::table_name(table), condition, search_path});
  pg::query("UPDATE erasure.retention_progress SET paused_until = NULL WHERE name = $1", {name});
  jobs::notice_if_nothing_runs_jobs();
}

bool drop_retention_policy(const std::string& name) {
  check_owner(name);
  pg::query("DELETE FROM erasure.retention_progress WHERE name = $1", {name});
  return pg::query("DELETE FROM erasure.retention_entries WHERE name = $1", {name}).processed > 0;
}

std::vector<jobs::Chore> chores() {
  std::vector<jobs::Chore> all;
  for (const pg::Row& row : pg::query(R"(
         SELECT name, batch_rows FROM erasure.retention_entries LEFT JOIN erasure.retention_progress USING (name)
         WHERE (paused_until > clock_timestamp()) IS NOT TRUE ORDER BY name)")) {
    BatchSize size;
    if (!row[1].is_null()) size.shrink_to(static_cast<int32_t>(row[1].integer()));
    all.push_back(
        {"retention policy \"" + row[0].text() + "\"", std::make_unique<Expiry>(row[0].text(), size)});
  }
  return all;
}

}  // namespace erasure::operations
