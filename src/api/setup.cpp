#include "erasure/catalog/setup.hpp"

#include "erasure/fence/guard_placement.hpp"
#include "erasure/fence/key.hpp"
#include "erasure/jobs/services.hpp"
#include "erasure/jobs/wake.hpp"
#include "erasure/operations/root_changes.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/function.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "datatype/timestamp.h"
}

namespace catalog = erasure::catalog;
namespace fence = erasure::fence;
namespace jobs = erasure::jobs;
namespace operations = erasure::operations;
namespace pg = erasure::pg;

namespace {

constexpr int kMostAttempts = 1000;

bool choose(const pg::Call& call, int position, const char* name, const char* no, const char* yes) {
  const std::string word = call.keyword(position, name);
  if (word != no && word != yes) {
    pg::bad_argument(std::string(name) + " must be '" + no + "' or '" + yes + "', not '" + word + "'");
  }
  return word == yes;
}

catalog::Scope scope_argument(const pg::Call& call) {
  return catalog::parse_scope(call.keyword(0, "scope"));
}

std::string required_text(const pg::Call& call, int position, const char* name) {
  call.datum(position, name);
  std::string text = call.trimmed_or_empty(position);
  if (text.empty()) pg::bad_argument(std::string(name) + " must not be empty");
  return text;
}

// Every set-up call takes it last, so that dump_config can repeat one exactly.
std::string search_path_argument(const pg::Call& call) {
  const int last = call.info->nargs - 1;
  if (call.is_null(last)) return pg::recorded_search_path();
  const pg::Settings settings(call.text(last, "search_path"));
  return pg::recorded_search_path();
}

catalog::Root root_arguments(const pg::Call& call, catalog::Scope scope, int undecided, int max_attempts) {
  catalog::Root root;
  root.scope = scope;
  root.table = catalog::owned_table(call.oid(0, "root"));
  root.key = catalog::column_key(
      root.table, std::vector{catalog::resolve_column(root.table, call.text(1, "key_column"))});
  root.delete_undecided = choose(call, undecided, "undecided", "block", "delete");
  root.max_attempts = call.integer(max_attempts, "max_attempts");
  if (root.max_attempts < 1 || root.max_attempts > kMostAttempts) {
    pg::bad_argument("max_attempts must be between 1 and " + std::to_string(kMostAttempts));
  }
  root.registered_by = GetUserId();
  root.search_path = search_path_argument(call);
  return root;
}

void read_identity_arguments(const pg::Call& call, catalog::Root& root) {
  root.delete_identity = choose(call, 2, "identity", "retain", "delete");
  root.provider = call.trimmed_or_empty(3);
  if (root.delete_identity && root.provider.empty()) {
    pg::bad_argument("identity => 'delete' needs a provider", {},
                     "Add one with erasure.add_service, and give its name.");
  }
  if (!root.provider.empty()) {
    const jobs::StoredService service = jobs::require_service(root.provider);
    if (!erasure::net::deletes_accounts(service.settings.kind)) {
      pg::bad_argument("service \"" + service.name + "\" is not an identity provider");
    }
    root.provider = service.name;
  }
  root.inline_timeout_micros = call.interval_micros(4, "inline_timeout");
  if (root.inline_timeout_micros < 0 || root.inline_timeout_micros > USECS_PER_HOUR) {
    pg::bad_argument("inline_timeout must be between 0 and 1 hour");
  }
}

Datum finish_registration(const catalog::Root& root, const std::string& subject_condition, bool needs_jobs) {
  operations::refuse_if_root_in_use(root.scope, &root);
  catalog::register_root(root, subject_condition);
  fence::accept_registration(*catalog::usable_root(root.scope));
  fence::refresh_guards();
  if (needs_jobs) jobs::notice_if_nothing_runs_jobs();
  return pg::Call::nothing();
}

Datum with_fresh_guards(Datum result = pg::Call::nothing()) {
  const pg::LatestSnapshot makes_the_change_visible;
  fence::refresh_guards();
  return result;
}

Datum unregister(const pg::Call& call, catalog::Scope scope) {
  operations::refuse_if_root_in_use(scope, nullptr);
  return with_fresh_guards(call.result(catalog::unregister_root(scope)));
}

catalog::LinkEntry link_arguments(const pg::Call& call, bool by_name) {
  catalog::LinkEntry link;
  link.by_name = by_name;
  if (!by_name) link.child.oid = call.oid(0, "child");
  link.child_key = by_name ? required_text(call, 0, "column_name") : required_text(call, 1, "child_key");
  link.parent.oid = call.oid_or_invalid(by_name ? 1 : 2);
  link.search_path = pg::recorded_search_path();
  return link;
}

Datum set_link(const pg::Call& call, bool by_name) {
  catalog::LinkEntry link = link_arguments(call, by_name);
  link.parent.oid = call.oid(by_name ? 1 : 2, "parent");
  link.parent_key = call.trimmed_or_empty(by_name ? 2 : 3);
  if (!by_name) link.condition = call.trimmed_or_empty(4);
  link.search_path = search_path_argument(call);
  catalog::set_link(std::move(link));
  return with_fresh_guards();
}

catalog::RuleEntry rule_arguments(const pg::Call& call, int parent) {
  catalog::RuleEntry rule;
  rule.child.oid = call.oid(1, "child");
  if (!call.is_null(2)) rule.child_key = required_text(call, 2, "child_key");
  rule.parent.oid = call.oid_or_invalid(parent);
  rule.name = required_text(call, parent + 1, "name");
  rule.search_path = pg::recorded_search_path();
  return rule;
}

}  // namespace

ERASURE_FUNCTION(erasure_register_subject) {
  catalog::Root root = root_arguments(call, catalog::Scope::subject, 7, 5);
  read_identity_arguments(call, root);
  if (!call.is_null(6))
    root.callback = pg::checked_function(call.oid(6, "callback"), {TEXTOID}, InvalidOid, "callback");
  const std::string subject_from = call.trimmed_or_empty(8);
  const std::string condition = call.trimmed_or_empty(9);
  if (!subject_from.empty()) {
    const catalog::TablePrefix column = catalog::split_table_prefix(subject_from);
    const Oid holder = catalog::owned_table(column.table);
    root.subject_from =
        catalog::column_key(holder, std::vector{catalog::resolve_column(holder, column.rest)});
    root.subject_condition = catalog::parse_condition(holder, condition, root.search_path);
  } else if (!condition.empty()) {
    pg::bad_argument("subject_condition needs subject_from");
  }
  return finish_registration(root, condition, root.delete_identity);
}

ERASURE_FUNCTION(erasure_register_workspace) {
  return finish_registration(root_arguments(call, catalog::Scope::workspace, 2, 3), {}, true);
}

ERASURE_FUNCTION(erasure_unregister_subject) {
  return unregister(call, catalog::Scope::subject);
}

ERASURE_FUNCTION(erasure_unregister_workspace) {
  return unregister(call, catalog::Scope::workspace);
}

ERASURE_FUNCTION(erasure_link) {
  return set_link(call, false);
}

ERASURE_FUNCTION(erasure_link_by_name) {
  return set_link(call, true);
}

ERASURE_FUNCTION(erasure_drop_link) {
  return with_fresh_guards(call.result(catalog::drop_link(link_arguments(call, false))));
}

ERASURE_FUNCTION(erasure_drop_link_by_name) {
  return with_fresh_guards(call.result(catalog::drop_link(link_arguments(call, true))));
}

ERASURE_FUNCTION(erasure_set_rule) {
  catalog::RuleEntry rule = rule_arguments(call, 7);
  rule.action = call.keyword(3, "action");
  rule.assignments = call.trimmed_or_empty(4);
  rule.condition = call.trimmed_or_empty(5);
  rule.legal_basis = call.trimmed_or_empty(6);
  rule.search_path = search_path_argument(call);
  catalog::set_rule(scope_argument(call), std::move(rule));
  return with_fresh_guards();
}

ERASURE_FUNCTION(erasure_drop_rule) {
  return with_fresh_guards(call.result(catalog::drop_rule(scope_argument(call), rule_arguments(call, 3))));
}

ERASURE_FUNCTION(erasure_drop_stale_rules) {
  call.begin_rows();
  for (const std::string& problem : catalog::drop_stale_entries()) call.add_row({problem});
  return with_fresh_guards();
}

ERASURE_FUNCTION(erasure_setup_problems) {
  call.begin_rows();
  for (const auto& [id, problem] : catalog::find_problems()) call.add_row({id, problem});
  for (const catalog::Scope scope : {catalog::Scope::subject, catalog::Scope::workspace}) {
    const auto root = catalog::find_root(scope);
    if (root && !root->problem.empty()) call.add_row({catalog::name_of(scope), root->problem});
  }
  return pg::Call::nothing();
}
