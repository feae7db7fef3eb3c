#include "erasure/jobs/wake.hpp"

#include <algorithm>
#include <utility>

#include "erasure/jobs/jobs.hpp"
#include "erasure/jobs/settings.hpp"
#include "erasure/jobs/switchboard.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "access/xact.h"
#include "utils/guc.h"
}

namespace erasure::jobs {
namespace {

// By lane.
std::array<Instant, kLanes.size()> earliest = {kNever, kNever};

// The commit is visible by now. A prepared transaction's jobs are left to the workers' poll.
void at_transaction_end(XactEvent event, void* /*argument*/) {
  if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE) return;
  for (const Lane lane : kLanes) {
    const Instant run_at = std::exchange(earliest[static_cast<size_t>(lane)], kNever);
    if (run_at != kNever && event == XACT_EVENT_COMMIT) Switchboard::deliver({{MyDatabaseId, lane}, run_at});
  }
}

void wake_lane_at_commit(Lane lane, Instant run_at) {
  if (!workers_available()) return;
  static bool registered = false;
  if (!registered) pg::call(RegisterXactCallback, at_transaction_end, nullptr);
  registered = true;
  Instant& known = earliest[static_cast<size_t>(lane)];
  known = std::min(known, run_at);
}

bool cron_is_loaded() {
  return pg::call(GetConfigOption, "cron.database_name", true, false) != nullptr;
}

// A job that the user scheduled without erasure.schedule() counts too, if it can be seen from here.
bool is_scheduled() {
  if (!cron_is_loaded()) return false;
  if (pg::query("SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron')").scalar().boolean()) {
    return !pg::query(R"(SELECT FROM cron.job
                         WHERE active AND database = current_database() AND command ILIKE '%run_due%')")
                .empty();
  }
  return !pg::query("SELECT FROM erasure.cron_schedules WHERE database_oid = $1", {MyDatabaseId}).empty();
}

}  // namespace

void wake_at_commit(std::string_view queue, Instant run_at) {
  wake_lane_at_commit(queue.starts_with(kServiceQueuePrefix) ? Lane::kAccounts : Lane::kSteps, run_at);
}

void wake_all_at_commit(Instant run_at) {
  for (const Lane lane : kLanes) wake_lane_at_commit(lane, run_at);
}

bool workers_available() {
  return Switchboard::get() != nullptr;
}

bool anything_runs_jobs() {
  return (workers_available() && settings::purge_in_worker()) || is_scheduled();
}

void notice_if_nothing_runs_jobs() {
  if (anything_runs_jobs()) return;
  if (workers_available()) {
    pg::report(NOTICE, "nothing will run this database's purges",
               "erasure.purge_in_worker is off, and pg_cron has no schedule for erasure.run_due().",
               "Call erasure.schedule(), or CALL erasure.run_due() regularly.");
    return;
  }
  pg::report(NOTICE, "nothing will run this database's background jobs",
             "There is no background worker, and pg_cron has no schedule for erasure.run_due(). Operations "
             "that need a job will stay pending.",
             "Add erasure to shared_preload_libraries and restart, or call erasure.schedule() with pg_cron "
             "installed, or CALL erasure.run_due() regularly.");
}

}  // namespace erasure::jobs
