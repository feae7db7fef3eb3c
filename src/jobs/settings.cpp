#include "erasure/jobs/settings.hpp"

#include "erasure/jobs/switchboard.hpp"

extern "C" {
#include "utils/guc.h"
}

namespace erasure::jobs::settings {
namespace {

using std::chrono::milliseconds;

constexpr int kSecond = 1000;
constexpr int kDay = 24 * 3600 * kSecond;

// Each starts at its default.
int batch_time_ms = 100;
int step_timeout_ms = 60 * kSecond;
int poll_interval_ms = 60 * kSecond;
int max_replica_lag_ms = 10 * kSecond;
int retry_delay_ms = kSecond;
int max_retry_delay_ms = 3600 * kSecond;
bool purge_in_worker_value = true;
double purge_share_value = 0.05;
int max_workers_value = 4;

void define_duration(const char* name, const char* description, int* value, int least, GucContext context) {
  DefineCustomIntVariable(name, description, nullptr, value, *value, least, kDay, context, GUC_UNIT_MS,
                          nullptr, nullptr, nullptr);
}

}  // namespace

void define() {
  pg::guard([] {
    define_duration("erasure.batch_time", "Sets the time that one transaction of a purge aims for.",
                    &batch_time_ms, 1, PGC_SUSET);
    define_duration("erasure.step_timeout", "Sets the time after which a step of a job is cancelled.",
                    &step_timeout_ms, 1, PGC_SUSET);
    define_duration("erasure.max_replica_lag", "Sets the replay lag at which purges pause; 0 never pauses.",
                    &max_replica_lag_ms, 0, PGC_SUSET);
    define_duration("erasure.retry_delay", "Sets the wait after a job's first failed attempt.",
                    &retry_delay_ms, 1, PGC_SUSET);
    define_duration("erasure.max_retry_delay", "Sets the longest wait between a job's attempts.",
                    &max_retry_delay_ms, 1, PGC_SUSET);
    define_duration("erasure.poll_interval", "Sets how often a worker visits a database that sent no wake.",
                    &poll_interval_ms, 100, PGC_SIGHUP);
    DefineCustomBoolVariable("erasure.purge_in_worker", "Lets the background worker run purges.",
                             "When off, purges and retention policies run only in erasure.run_due().",
                             &purge_in_worker_value, purge_in_worker_value, PGC_SUSET, 0, nullptr, nullptr,
                             nullptr);
    DefineCustomRealVariable("erasure.purge_share",
                             "Sets the part of the time that a purge works while other sessions commit.",
                             "At 1 it never pauses for them.", &purge_share_value, purge_share_value, 0.01, 1,
                             PGC_SUSET, 0, nullptr, nullptr, nullptr);
    DefineCustomIntVariable("erasure.max_workers", "Sets the most background workers that run at once.",
                            nullptr, &max_workers_value, max_workers_value, 1, Switchboard::kMaxSeats,
                            PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  });
}

milliseconds batch_time() {
  return milliseconds(batch_time_ms);
}

milliseconds step_timeout() {
  return milliseconds(step_timeout_ms);
}

milliseconds poll_interval() {
  return milliseconds(poll_interval_ms);
}

milliseconds max_replica_lag() {
  return milliseconds(max_replica_lag_ms);
}

core::Backoff backoff() {
  return {.first = milliseconds(retry_delay_ms), .ceiling = milliseconds(max_retry_delay_ms)};
}

bool purge_in_worker() {
  return purge_in_worker_value;
}

double purge_share() {
  return purge_share_value;
}

int max_workers() {
  return max_workers_value;
}

}  // namespace erasure::jobs::settings
