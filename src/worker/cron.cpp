#include "erasure/worker/cron.hpp"

#include <array>
#include <new>

#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"
#include "erasure/worker/confinement.hpp"
#include "erasure/worker/process.hpp"
#include "erasure/worker/transactions.hpp"

extern "C" {
#include "commands/dbcommands.h"
#include "commands/extension.h"
#include "storage/dsm.h"
#include "tcop/utility.h"
#include "utils/guc.h"
}

namespace erasure::worker {
namespace {

constexpr size_t kMaxScheduleBytes = 200;

// A statement for a helper process that connects to pg_cron's database, and its answer.
struct Errand {
  using Text = std::array<char, 1024>;

  Oid database = InvalidOid;
  Oid role = InvalidOid;
  Text statement{};
  int64_t result = 0;
  // Until the helper says otherwise.
  int error_code = ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION;
  Text message{"could not connect to pg_cron's database"};
  Text hint{"The role must be able to log in there. The server's log has the cause."};
};

void store(Errand::Text& field, const std::string& text) {
  strlcpy(field.data(), text.c_str(), field.size());
}

std::string database_name() {
  return pg::call(get_database_name, MyDatabaseId);
}

int64_t run_here(const std::string& statement) {
  if (!OidIsValid(pg::call(get_extension_oid, "pg_cron", true))) {
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              "extension pg_cron is not installed in database \"" + database_name() + "\"", {},
              "Run CREATE EXTENSION pg_cron there.");
  }
  return pg::query_as(GetUserId(), pg::kSafeSearchPath, statement).scalar().integer();
}

int64_t run_in(Oid database, const std::string& statement) {
  // An error leaves the segment to the transaction's abort.
  dsm_segment* segment = pg::call(dsm_create, sizeof(Errand), 0);
  auto* shared = new (dsm_segment_address(segment)) Errand{.database = database, .role = GetUserId()};
  store(shared->statement, statement);

  BackgroundWorker helper =
      describe_worker("erasure_cron_main", "erasure scheduler", UInt32GetDatum(dsm_segment_handle(segment)));
  BackgroundWorkerHandle* handle = nullptr;
  if (!pg::call(RegisterDynamicBackgroundWorker, &helper, &handle)) {
    pg::raise(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, "could not start a process in pg_cron's database",
              "All background worker slots are in use.", "Try again, or raise max_worker_processes.");
  }
  pg::call(WaitForBackgroundWorkerShutdown, handle);

  const Errand errand = *shared;
  pg::call(dsm_detach, segment);
  if (errand.error_code != 0) pg::raise(errand.error_code, errand.message.data(), {}, errand.hint.data());
  return errand.result;
}

Oid cron_database() {
  pg::call(PreventCommandIfReadOnly, "a change to the schedule");
  const char* name = pg::call(GetConfigOption, "cron.database_name", true, false);
  if (name == nullptr) {
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "pg_cron is not loaded", {},
              "Add pg_cron to shared_preload_libraries, restart, and run CREATE EXTENSION pg_cron.");
  }
  return pg::call(get_database_oid, name, false);
}

int64_t run_with_cron(const std::string& statement) {
  const Oid database = cron_database();
  return database == MyDatabaseId ? run_here(statement) : run_in(database, statement);
}

// A second call with the same name replaces the job.
std::string job_name() {
  return pg::literal("erasure:" + database_name()) + "::name::text";
}

}  // namespace

int64_t schedule(const std::string& cron) {
  if (cron.size() > kMaxScheduleBytes) pg::bad_argument("cron is too long to be a schedule");
  const std::string arguments = job_name() + ", " + pg::literal(cron) + ", 'CALL erasure.run_due()'";
  // pg_cron lets fewer roles call the second.
  const int64_t job =
      run_with_cron(cron_database() == MyDatabaseId ? "SELECT cron.schedule(" + arguments + ")"
                                                    : "SELECT cron.schedule_in_database(" + arguments + ", " +
                                                          pg::literal(database_name()) + ")");
  pg::query(R"(INSERT INTO erasure.cron_schedules VALUES ($1, $2)
               ON CONFLICT (database_oid) DO UPDATE SET job_id = excluded.job_id)",
            {MyDatabaseId, job});
  return job;
}

bool unschedule() {
  const int64_t jobs =
      run_with_cron("SELECT count(cron.unschedule(jobid)) FROM cron.job WHERE jobname = " + job_name());
  if (jobs > 0) pg::query("DELETE FROM erasure.cron_schedules");
  return jobs > 0;
}

}  // namespace erasure::worker

ERASURE_WORKER_MAIN(erasure_cron_main) {
  using namespace erasure;
  worker::handle_signals();
  dsm_segment* segment = pg::call(dsm_attach, DatumGetUInt32(argument));
  if (segment == nullptr) return;  // the caller was cancelled
  auto* errand = static_cast<worker::Errand*>(dsm_segment_address(segment));
  pg::call(BackgroundWorkerInitializeConnectionByOid, errand->database, errand->role, 0);

  const auto error = worker::error_from(
      [&] { worker::in_transaction([&] { errand->result = worker::run_here(errand->statement.data()); }); });
  errand->error_code = error ? error->code : 0;
  if (!error) return;
  worker::store(errand->message, error->message);
  worker::store(errand->hint, error->hint);
}
