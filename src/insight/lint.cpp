#include "erasure/insight/lint.hpp"

#include <algorithm>
#include <array>

#include "erasure/core/text.hpp"
#include "erasure/insight/linter.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::insight {
namespace {

constexpr std::array kCodes = {
    "not_registered",  "stale_rule",        "missing_key",         "missing_secret",
    "missing_worker",  "missing_guard",     "service_not_adopted", "undecided_key",
    "detach_fails",    "missing_link",      "unlinked_type_pair",  "personal_data_left",
    "orphaned_parent", "materialized_view", "unindexed_edge",      "unguarded_link"};

}  // namespace

const char* name_of(Severity severity) {
  return std::array{"error", "warning", "notice"}.at(static_cast<size_t>(severity));
}

std::vector<Finding> lint(bool sample) {
  pg::Settings settings;
  settings.set("jit", "off");
  Linter linter(sample);
  check_setup(linter);
  if (!linter.plans.empty()) {
    check_edges(linter);
    if (sample) check_sampled_values(linter);
    check_column_names(linter);
    check_type_pairs(linter);
    check_kept_rows(linter);
    check_orphans(linter);
    check_materialized_views(linter);
  }
  for (const pg::Row& row : pg::query("SELECT finding FROM erasure.accepted_findings")) {
    linter.findings.erase(row[0].text());
  }
  std::vector<Finding> findings;
  findings.reserve(linter.findings.size());
  for (auto& [name, finding] : linter.findings) findings.push_back(std::move(finding));
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  return findings;
}

void accept_finding(const std::string& name, const std::string& reason) {
  const size_t space = name.find(' ');
  if (space == std::string::npos || std::ranges::count(kCodes, name.substr(0, space)) == 0) {
    pg::bad_argument("this is not the name of a finding", {}, "Pass the value of lint's column \"finding\".");
  }
  if (reason.empty()) pg::bad_argument("reason must not be empty");
  pg::query(
      "INSERT INTO erasure.accepted_findings (finding, reason, accepted_by) VALUES ($1, $2, $3) "
      "ON CONFLICT (finding) DO UPDATE SET reason = $2, accepted_by = $3, accepted_at = DEFAULT",
      {name, reason, pg::role_name(GetUserId())});
}

}  // namespace erasure::insight
