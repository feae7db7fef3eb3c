// The pg_cron job that calls run_due. It belongs to, and runs as, the current user.
#pragma once

#include <cstdint>
#include <string>

namespace erasure::worker {

// Returns the job's id. If pg_cron lives in another database, this takes effect whether or not the caller
// commits.
int64_t schedule(const std::string& cron);

// Returns whether there was a job.
bool unschedule();

}  // namespace erasure::worker
