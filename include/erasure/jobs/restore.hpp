// A restore loads jobs before foreign keys. A purge that ran in between would miss rows and still complete.
#pragma once

namespace erasure::jobs {

// If this session is loading a dump and there is work to do: keeps every runner out until the session ends.
void hold_jobs_if_restoring();

// Whether another session is loading a dump. If none is, none starts on the jobs before this transaction
// ends.
bool restore_in_progress();

}  // namespace erasure::jobs
