// Keeps a guard trigger on exactly the tables that need one.
#pragma once

#include <vector>

#include "erasure/pg/boundary.hpp"

namespace erasure::fence {

// Adds and drops guard triggers to match the set-up. Every call that changes the set-up ends with this.
void refresh_guards();

// The same after a migration that names these tables. It can have changed others, such as their heirs, so
// guards are added anywhere. Dropping one blocks readers, and is left to the tables that it names.
void refresh_guards(const std::vector<Oid>& tables);

// ENABLE TRIGGER leaves a guard off in replica mode. This turns those of the tables on again.
void rearm_guards(const std::vector<Oid>& tables);

// Tables that need a guard and have none, or a disabled one.
std::vector<Oid> unguarded_tables();

// Adds guards that are missing, as after a restore of single tables. Free if nothing has changed since
// the last call. Call it before a fence goes up.
void ensure_guards();

}  // namespace erasure::fence
