// A subject's own rows, for an access request.
#pragma once

#include <functional>
#include <string>

#include "erasure/insight/export_settings.hpp"

namespace erasure::insight {

// The subject's plan, narrowed to their own rows. Those that it deletes are theirs with all that hangs
// below; those that it retains are theirs alone. It is only ever given to a dry run.
catalog::PlanPtr own_rows_plan(const catalog::Plan& plan, const ExportSettings& settings);

// Profiles and memberships: each row stands for one person, so a key to it names that person.
bool stands_for_person(const catalog::Plan& plan, Oid table);

// Gives each row to `sink` once, as jsonb. Raises 42501 if the caller may not read it all.
void export_subject(const std::string& subject, const std::function<void(Oid table, Datum row)>& sink);

}  // namespace erasure::insight
