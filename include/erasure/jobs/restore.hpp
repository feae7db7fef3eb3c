// A restore loads jobs before foreign keys. A purge that ran in between would miss rows and still complete.
#pragma once

namespace erasure::jobs {

// If this session is loading a dump and there is work to do, these keep every runner out until it ends.
// The first is for new rows of jobs or policies, and the second for a command that may add a key.
void hold_jobs_after_load();
void hold_jobs_before_constraint();

// Whether another session is loading a dump. If none is, none starts on the jobs before this transaction
// ends.
bool restore_in_progress();

}  // namespace erasure::jobs
