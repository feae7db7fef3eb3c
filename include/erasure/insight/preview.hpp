// What an erasure or a purge would do, as rows and as a picture. Nothing here writes or locks a row.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "erasure/sweep/sweep.hpp"

namespace erasure::insight {

struct PlanLine {
  Oid table = InvalidOid;
  std::string via;
  std::string action;
  std::optional<int64_t> rows{};
  std::string detail{};
  std::string fix{};
};

// Every step that the plan could take, nearest to the root first.
std::vector<PlanLine> outline(catalog::Scope scope);

// The steps that reach rows of this subject or workspace, then what blocks it.
std::vector<PlanLine> preview(catalog::Scope scope, const std::string& key);

// Raises 22023 if the name has rows only without its padding, or as a UUID in small letters. An erasure or a
// hold would otherwise succeed, and miss whom it was meant for.
void refuse_misspelt_name(catalog::Scope scope, const std::string& name);

// A dry run from a name as callers pass it, which with subject_from is not the root's key.
sweep::Report rehearse(const catalog::PlanPtr& plan, const std::string& name,
                       const std::vector<sweep::Tap>& taps);

// A Mermaid flowchart of the tables up to `depth` edges from the root.
std::string diagram(catalog::Scope scope, int depth);

// A fragment without the line end that guards it against a trailing comment, unless it needs that.
std::string readable(const catalog::Fragment& fragment);

// The edges whose parent's rows can go, breadth first from the root.
std::vector<const catalog::Edge*> walked_edges(const catalog::Plan& plan, int depth = INT32_MAX);

}  // namespace erasure::insight
