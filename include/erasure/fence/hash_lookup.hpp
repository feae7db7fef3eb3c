// Finds a key's rows in a table whose primary key begins with a keyed hash.
#pragma once

#include <functional>

#include "erasure/fence/key.hpp"

extern "C" {
#include "executor/tuptable.h"
}

namespace erasure::fence {

// Visits the rows with these hashes, with their columns in tts_values. It sees what is committed at
// this instant, and this transaction's own changes.
void visit_rows(Oid table, const std::vector<core::Digest>& hashes,
                const std::function<void(const core::Digest&, const TupleTableSlot&)>& visit);

}  // namespace erasure::fence
