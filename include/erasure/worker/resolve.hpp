#pragma once

#include <string>

#include "erasure/jobs/operation_id.hpp"

namespace erasure::worker {

// Records that an admin did the work of an operation's failed jobs by hand or, if none has failed, of its
// blocked ones. An account's deletion then ends; any other job goes on from its next step.
void resolve(const jobs::OperationId& id, const std::string& reason);

}  // namespace erasure::worker
