// The steps that call a store.
#pragma once

#include <optional>

#include "erasure/jobs/step.hpp"
#include "erasure/operations/object_keys.hpp"
#include "erasure/operations/steps.hpp"

namespace erasure::operations {

// Asks for the purge of a prefix, an object or an index's documents, or tells a webhook.
jobs::StepResult call_store(const Run& run, Step& step, bool has_swept_root);
jobs::StepResult record_store_outcome(const Run& run, Step& step, const net::Outcome& outcome);

// Asks for the deletion of one chunk of queued keys, which it leaves in `chunk` for the outcome.
jobs::StepResult call_for_objects(const Run& run, Step& step, const Participants& setup,
                                  std::optional<KeyChunk>& chunk);
jobs::StepResult record_objects_outcome(const Run& run, Step& step, const net::Outcome& outcome,
                                        std::optional<KeyChunk> chunk);

// Marks a store's step done, and adds it to the receipt.
void complete_store_step(const Run& run, StepRecord& record, bool deleted);

}  // namespace erasure::operations
