#pragma once

#include <functional>
#include <optional>

#include "erasure/jobs/receipts.hpp"

namespace erasure::jobs {

// Waits until the operation has ended, a job of it has erred or stays blocked, or `deadline`. Warns, with the
// operation's id and the error's class, unless it ended well. Nothing for an unknown operation.
std::optional<Receipt> wait_for(const OperationId& id, Instant deadline,
                                const std::function<void(Instant)>& sleep_until);

}  // namespace erasure::jobs
