// Checks of the set-up itself: registrations, rules, secrets, guards, and what runs the jobs.
#include <algorithm>

#include "erasure/catalog/edges.hpp"
#include "erasure/catalog/guard_trigger.hpp"
#include "erasure/catalog/secrets.hpp"
#include "erasure/fence/guard_placement.hpp"
#include "erasure/fence/key.hpp"
#include "erasure/insight/export_settings.hpp"
#include "erasure/insight/linter.hpp"
#include "erasure/jobs/services.hpp"
#include "erasure/jobs/wake.hpp"
#include "erasure/operations/participants.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::insight {
namespace {

using catalog::Scope;

// No statement can bring a file back, so the fix says what to do and then looks again.
std::string fix_outside_sql(const std::string& instruction, const std::string& code) {
  return "-- " + instruction + "\nSELECT message FROM erasure.lint(sample => false) WHERE code = '" + code +
         "';";
}

void report_unregistered(Linter& linter) {
  Finding finding = {Severity::error,
                     "not_registered",
                     InvalidOid,
                     "anything",
                     "Neither scope has a root table.",
                     fix_outside_sql("Call register_subject or register_workspace.", "not_registered")};
  for (const auto& [oid, table] : linter.schema) {
    if (table.noun != "user" || table.primary_key() == nullptr) continue;
    const Column* key = table.find("sub");
    if (key == nullptr || !key->is_unique) key = table.primary_key();
    finding.table = oid;
    finding.fix = "SELECT erasure.register_subject(" + pg::literal(pg::table_name(oid)) + ", " +
                  pg::literal(key->name) + ", identity => 'retain');";
  }
  linter.add(finding);
}

void report_problems(Linter& linter, const catalog::Plan& plan) {
  if (plan.problems.empty()) return;
  std::vector<std::string> misfits;
  for (const catalog::LinkEntry& link : catalog::read_links()) {
    if (!plan.problem_by_entry.contains(link.id)) continue;
    const auto rest = catalog::resolve_unless_stale(link);
    if (rest && rest->lost_parents.empty()) misfits.push_back(plan.problem_by_entry.at(link.id));
  }
  for (const std::string& problem : plan.problems) {
    const bool is_misfit = catalog::contains(misfits, problem);
    linter.add({Severity::error, "stale_rule", InvalidOid, problem,
                is_misfit ? problem : problem + " If its data lives on elsewhere, set it again there.",
                is_misfit
                    ? fix_outside_sql("Mend the table that the message names. The link holds for the others.",
                                      "stale_rule")
                    : "SELECT erasure.drop_stale_rules();"});
  }
}

// What an erasure would find wrong with a registration, or an empty string.
std::string problem_of(const catalog::Root& root) {
  if (!root.problem.empty()) return root.problem;
  if (!root.callback.empty() &&
      (!OidIsValid(pg::find_function(root.callback)) || pg::role_name(root.registered_by).empty()))
    return "Callback " + root.callback + ", or the role that registered it, does not exist.";
  return catalog::problem_of_subs(*catalog::find_plan(root.scope));
}

void check_staleness(Linter& linter) {
  bool registered = false;
  for (const Scope scope : {Scope::subject, Scope::workspace}) {
    const auto root = catalog::find_root(scope);
    registered = registered || root;
    const std::string problem = root ? problem_of(*root) : "";
    if (problem.empty()) continue;
    const std::string name = name_of(scope);
    linter.add({Severity::error, "stale_rule", InvalidOid, name + " registration", problem,
                fix_outside_sql("Call register_" + name + " again, to fit the schema.", "stale_rule")});
  }
  if (!registered) report_unregistered(linter);

  for (const catalog::PlanPtr& plan : linter.plans) {
    if (const auto error = pg::trial([&] { operations::participants()->usable(plan->root->scope); })) {
      linter.add({Severity::error, "stale_rule", InvalidOid, in_scope(*plan, "participants"),
                  error->detail + " " + error->hint,
                  fix_outside_sql("Add the resource again, or drop it, as the message says.", "stale_rule")});
    }
    report_problems(linter, *plan);
  }
  if (linter.plans.empty()) return;
  for (const StaleSetting& stale : read_export_settings(*linter.plans.front()).stale) {
    linter.add({Severity::error, "stale_rule", stale.table, stale.problem, stale.problem, stale.fix});
  }
}

void check_hash_key(Linter& linter) {
  const auto error = pg::trial([] { fence::hashes_of({Scope::subject, "anyone"}); });
  if (!error) return;
  linter.add({Severity::error, "missing_key", InvalidOid, catalog::kFirstHashKey,
              error->detail + " " + error->hint,
              fix_outside_sql("Put the key's file back in erasure.secrets_dir, readable by the server.",
                              "missing_key")});
}

void check_services(Linter& linter) {
  for (const jobs::StoredService& service : jobs::all_services()) {
    const std::string name = pg::quote(service.name);
    for (const std::string& secret : service.settings.secret_names()) {
      const catalog::Secret file = catalog::load_secret(secret);
      if (file.value) continue;
      linter.add({Severity::error, "missing_secret", InvalidOid, secret,
                  "Service " + name + " cannot be called. " + file.problem,
                  fix_outside_sql("Put the secret's file in erasure.secrets_dir, readable by the server.",
                                  "missing_secret")});
    }
    if (service.adopted) continue;
    linter.add({Severity::warning, "service_not_adopted", InvalidOid, name,
                "Service " + name +
                    " was added in another database, so its jobs wait. Adopt it only if this "
                    "database has taken the other's place.",
                "SELECT erasure.adopt_services();"});
  }
}

void check_worker(Linter& linter) {
  const bool makes_jobs = std::ranges::any_of(linter.plans, [](const catalog::PlanPtr& plan) {
    return plan->root->scope == Scope::workspace || plan->root->delete_identity;
  });
  const pg::Row facts = pg::query(R"(
    SELECT EXISTS (SELECT FROM erasure.participant_entries) OR EXISTS (SELECT FROM erasure.retention_entries)
             OR EXISTS (SELECT FROM erasure.jobs),
           EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron'))")
                            .rows[0];
  if (!(makes_jobs || facts[0].boolean()) || jobs::anything_runs_jobs()) return;
  linter.add(
      {Severity::error, "missing_worker", InvalidOid, "for jobs",
       "No worker or pg_cron schedule runs this database's jobs. If a scheduler of your own calls run_due, "
       "accept this.",
       facts[1].boolean()
           ? "SELECT erasure.schedule();"
           : fix_outside_sql("Add erasure to shared_preload_libraries, and restart the server.",
                             "missing_worker")});
}

void check_guards(Linter& linter) {
  for (const Oid table : fence::unguarded_tables()) {
    const std::string name = pg::table_name(table);
    linter.add(
        {Severity::error, "missing_guard", table, name,
         "The guard trigger on " + name + " is missing or disabled, so erased data can be written again.",
         "SELECT erasure.refresh_guards();\nALTER TABLE " + name + " ENABLE ALWAYS TRIGGER " +
             pg::quote(catalog::kGuardTrigger) + ";"});
  }
}

}  // namespace

void check_setup(Linter& linter) {
  check_staleness(linter);
  check_services(linter);
  check_worker(linter);
  if (linter.plans.empty()) return;
  check_hash_key(linter);
  check_guards(linter);
}

}  // namespace erasure::insight
