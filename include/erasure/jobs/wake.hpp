// How sessions tell the background workers that there is work.
#pragma once

#include <string_view>

#include "erasure/jobs/operation_id.hpp"

namespace erasure::jobs {

// Has this transaction's commit wake the worker that serves the queue.
void wake_at_commit(std::string_view queue, Instant run_at);

// The same for all queues.
void wake_all_at_commit(Instant run_at = kDawn);

// Whether the library is preloaded, so that workers start when there is work.
bool workers_available();

// Whether a worker or a pg_cron schedule will run every kind of job in this database.
bool anything_runs_jobs();

// For set-up calls whose operations need jobs: sends a notice if neither a worker nor pg_cron will run them.
void notice_if_nothing_runs_jobs();

}  // namespace erasure::jobs
