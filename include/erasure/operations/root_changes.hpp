// A job keeps only a key, which means something else under another root.
#pragma once

#include "erasure/catalog/registry.hpp"

namespace erasure::operations {

// Keeps both roots as they are until this transaction ends. Whatever may queue a job calls it before it
// reads one.
void pin_roots();

// Raises 55006 if the scope has jobs and `replacement`, or null for none, would read their keys differently.
void refuse_if_root_in_use(catalog::Scope scope, const catalog::Root* replacement);

}  // namespace erasure::operations
