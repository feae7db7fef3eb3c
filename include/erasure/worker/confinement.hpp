// The conditions under which a step, and so users' triggers and functions, run.
#pragma once

#include <functional>
#include <optional>

#include "erasure/jobs/step.hpp"
#include "erasure/pg/boundary.hpp"

namespace erasure::worker {

// Runs `step` under erasure.step_timeout and a short lock timeout, in a restricted operation whose settings
// are undone, and with nothing deferred: at commit a trigger would run as the worker's superuser.
void run_confined(const std::function<void()>& step);

// The same in a subtransaction, letting any error go: for notes that must not cost the record of a failure.
void try_confined(const std::function<void()>& step);

// Whether someone cancelled the statement, as against run_confined's own timeout.
bool is_cancel(const pg::Error& error);

// What a step's error means for its job. The reason quotes a message from SQL only if `may_quote`.
jobs::StepResult result_of(const pg::Error& error, bool may_quote);

// Runs `body` and returns what it raised, if anything.
std::optional<pg::Error> error_from(const std::function<void()>& body);

}  // namespace erasure::worker
