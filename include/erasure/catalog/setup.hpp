// Changes to the registry. Each checks the caller's rights, and refuses what could not work.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "erasure/catalog/entries.hpp"

namespace erasure::catalog {

void register_root(const Root& root, const std::string& subject_condition);
bool unregister_root(Scope scope);

// Tables are given by OID alone, and keys as the user wrote them. An invalid parent of a rule, or of
// something to drop, means whichever there is.
void set_link(LinkEntry link);
bool drop_link(LinkEntry link);
void set_rule(Scope scope, RuleEntry rule);
bool drop_rule(Scope scope, const RuleEntry& rule);

// Drops the links and rules that migrations left stale, as far as they are the caller's. Returns why each
// was.
std::vector<std::string> drop_stale_entries();

// The problem of each stale link and rule, by its id.
std::unordered_map<std::string, std::string> find_problems();

// Runs a change while no other can, and refuses it if it leaves a link or a rule unable to work.
void change_setup(const std::function<void()>& change);

}  // namespace erasure::catalog
