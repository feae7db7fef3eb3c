// Requests to provision, reset and delete a workspace, and what happens when they overlap.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "erasure/fence/key.hpp"
#include "erasure/jobs/receipts.hpp"
#include "erasure/operations/run.hpp"

namespace erasure::operations {

jobs::Receipt provision_workspace(const std::string& workspace);
jobs::Receipt reset_workspace(const std::string& workspace,
                              const std::optional<std::string>& idempotency_key);
jobs::Receipt delete_workspace(const std::string& workspace,
                               const std::optional<std::string>& idempotency_key, jobs::Instant not_before);

// Starts a deletion under a given id and with no idempotency key, as when a restore has undone one.
jobs::Receipt delete_workspace_again(const fence::Key& workspace, const jobs::OperationId& operation);

const char* workspace_state(const std::string& workspace);

// Undoes a deletion that has not started, or stops a provisioning.
jobs::Receipt cancel(const jobs::OperationId& operation);

// Checks holds and blockers, cancels the workspace's other operations and raises the fence. Returns what
// cancel_upkeep does.
std::vector<Run> start_deletion(Run& run);

// For the transaction that completes a run: lowers a reset's fence, and lets new requests in.
void end_request(const Run& run);

// Cancels the provisioning and the reset of a workspace that is going. Returns the runs that the reset still
// owed, for the caller to queue in operation `heir`.
std::vector<Run> cancel_upkeep(const fence::Key& workspace, const jobs::OperationId& heir);

}  // namespace erasure::operations
