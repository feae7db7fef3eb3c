// Legal holds.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "erasure/fence/key.hpp"
#include "erasure/jobs/operation_id.hpp"

namespace erasure::fence {

// Returns the hold's id. Raises RE001 or RE005 if the rows are gone already.
std::string place_hold(const Key& key, const std::string& reason);
void release_hold(const std::string& hold_id);

// A sentence that names a hold on the key, if there is one. Locks the key, so that none can be placed
// until this transaction ends. A caller that will want the exclusive lock takes that first.
std::optional<std::string> hold_reason(const Key& key);

// Raises RE004 if there is one.
void refuse_if_held(const Key& key);

// A text that changes whenever a hold is placed, and is empty while none is in force.
std::string holds_in_force();

// The operations that were under way when a hold was placed, each with the reason to show. Needs no hash
// key, and waits for no erasure.
std::map<jobs::OperationId, std::string> halted_operations();

// Raises RE004 for one of those.
void refuse_if_halted(const jobs::OperationId& operation);

}  // namespace erasure::fence
