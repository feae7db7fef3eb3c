// What a table's triggers mean for a sweep, and how the sweep's statements run them.
#pragma once

#include "erasure/catalog/plan.hpp"

struct EState;
struct ResultRelInfo;

namespace erasure::sweep {

// A rewrite rule, or a trigger other than a foreign key's for one of these TRIGGER_TYPE events.
bool has_user_code(Relation table, int events);
// Code that only a statement on this very table runs, and not one on a partition of it.
bool has_statement_code(Relation table);
bool has_uncovered_key(const catalog::Plan& plan, Relation table);

// These two edit the executor's own copies, so no other statement and no other session can tell.
// They call the server: use them inside a guard.
void edit_triggers(const catalog::Plan& plan, ResultRelInfo* target, bool skips_key_triggers);
void bind_triggers_to_owner(EState* state, Oid table);

}  // namespace erasure::sweep
