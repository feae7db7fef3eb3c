// Data that stays after an erasure: in the rows that it keeps, in orphans, and in materialized views.
#include <algorithm>

#include "erasure/core/naming.hpp"
#include "erasure/insight/linter.hpp"
#include "erasure/insight/preview.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::insight {
namespace {

using catalog::Action;
using catalog::Edge;
using catalog::Plan;

// Reports the columns that pass `is_personal` and that the step leaves as they are.
template <typename Predicate>
void report_left(Linter& linter, const Plan& plan, const Relation& table, const Edge* edge,
                 catalog::Step step, Predicate is_personal) {
  std::vector<std::string> names;
  std::vector<std::string> assignments;
  if (!step.assignments.empty()) assignments.push_back(readable(step.assignments));
  for (const Column& column : table.columns) {
    const bool holds_data = column.family >= Family::text && column.family <= Family::date;
    if (!holds_data || column.is_generated || linter.has_edge(table, column) || !is_personal(column) ||
        std::ranges::count(step.assignments.columns, column.name) > 0 || blank_for(column).empty()) {
      continue;
    }
    names.push_back(pg::quote(column.name));
    assignments.push_back(names.back() + " = " + blank_for(column));
  }
  if (names.empty()) return;

  if (edge != nullptr && step.rule.empty() && edge->on_delete == 'd') {
    // A detach rule would put NULL where the key puts the default.
    step.action = Action::anonymize;
    for (const std::string& name : edge->cleared_columns)
      assignments.push_back(pg::quote(name) + " = DEFAULT");
  }
  step.assignments.sql = pg::join(assignments);
  const std::string rows = edge == nullptr ? "The tombstone in " + pg::table_name(table.oid) + " keeps "
                                           : "Rows that stay under " + edge->describe() + " keep ";
  // The columns are part of the name, so that accepting these does not hide one that is added later.
  linter.add({Severity::warning, "personal_data_left", table.oid,
              (edge == nullptr ? pg::table_name(table.oid) : edge->describe()) + ": " + pg::join(names),
              rows + "what looks like personal data: " + pg::join(names) + ".",
              edge == nullptr
                  ? rule_call(plan, table.oid, "", InvalidOid, step)
                  : rule_call(plan, edge->declared_on, edge->child.text, edge->declared_parent, step)});
}

// Whose data a column holds is told by its name: author_email is the author's, and a bare email is the
// owner's. The fix must not blank a company's address because the person created its row.
void check_kept_by(Linter& linter, const Plan& plan, const Edge& edge) {
  const Relation* table = linter.find(edge.child.table);
  const Column* key = only_column(linter, edge);
  if (table == nullptr || key == nullptr || key->is_array) return;
  const std::string stem = stem_of(*key);
  const Relation* root = linter.find(plan.start);

  std::vector<std::string> other_stems;
  for (const int id : plan.table(table->oid).references) {
    const Column* other = only_column(linter, plan.edges[id]);
    if (other != nullptr && other != key) other_stems.push_back(stem_of(*other));
  }
  const bool names_person = edge.parent.table == plan.start && !plan.table(table->oid).root_of;
  const bool is_log = core::looks_like_log(table->noun);
  const bool is_owner =
      names_person && (core::means_owner(stem) || (root != nullptr && stem == root->noun) ||
                       stem == "customer" || stem == "buyer" || (is_log && stem == "actor"));
  const bool made_row = is_owner || (names_person && (stem == "created_by" || stem == "creator"));

  for (const catalog::Step& step : edge.steps) {
    if (!step.updates()) continue;
    report_left(linter, plan, *table, &edge, step, [&](const Column& column) {
      if (column.words.starts_with(stem + "_")) {
        return column.family == Family::json ||
               (edge.parent.table == plan.start &&
                (column.words.ends_with("name") || core::looks_personal(column.words)));
      }
      if (std::ranges::any_of(
              other_stems, [&](const std::string& other) { return column.words.starts_with(other + "_"); })) {
        return false;
      }
      return (made_row && core::looks_like_trace(column.words)) ||
             (is_owner && (core::looks_personal(column.words) || (is_log && column.family == Family::json)));
    });
  }
}

// Materialized views with the tables and columns that they read, through any number of views. Lower ones come
// first.
constexpr const char* kViewSources = R"(
  WITH RECURSIVE reads AS (
    SELECT DISTINCT r.ev_class AS view, d.refobjid AS source, d.refobjsubid AS number
    FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
    WHERE r.ev_type = '1' AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> r.ev_class
  ), sources AS (
    SELECT reads.* FROM reads JOIN pg_class c ON c.oid = view WHERE c.relkind = 'm'
    UNION
    SELECT sources.view, reads.source, reads.number FROM sources JOIN reads ON reads.view = sources.source
  )
  SELECT view, array_agg(coalesce(pg_partition_root(source)::oid, source) ORDER BY source, number),
         (SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = view),
         array_agg(attname::text ORDER BY source, number)
  FROM sources LEFT JOIN pg_attribute ON attrelid = source AND attnum = number
  GROUP BY view ORDER BY count(*), view)";

// Whether an erasure changes what is read from this column; an empty name stands for the whole row.
bool changes(const Plan& plan, Oid table, const std::string& column) {
  if (plan.table(table).deletable) return true;
  for (const int id : plan.table(table).references) {
    const Edge& edge = plan.edges[id];
    for (const catalog::Step& step : edge.steps) {
      if (step.updates() && plan.table(edge.parent.table).deletable &&
          (column.empty() || std::ranges::count(edge.cleared_columns, column) > 0 ||
           std::ranges::count(step.assignments.columns, column) > 0)) {
        return true;
      }
    }
  }
  return false;
}

std::string refresher_name(const Plan& plan, Oid view) {
  return "refresh " + pg::table_name(view) + " for " + name_of(plan.root->scope);
}

std::string refresh_fix(const Plan& plan, const std::string& schema, const std::vector<Oid>& views) {
  const std::string function =
      schema + "." + pg::quote("erasure_refresh_" + pg::bare_table_name(views.back()));
  std::string body = "BEGIN ";
  for (const Oid view : views) body += "REFRESH MATERIALIZED VIEW " + pg::table_name(view) + "; ";
  return "CREATE OR REPLACE FUNCTION " + function +
         "(key text, operation text, batch_size int) RETURNS text\n" + "  LANGUAGE plpgsql AS " +
         pg::literal(body + "RETURN 'done'; END") + ";\n" + "SELECT erasure.register_participant(" +
         pg::literal(refresher_name(plan, views.back())) + ", " + pg::literal(name_of(plan.root->scope)) +
         ", after => '{*}',\n  purge => " + pg::literal(function + "(text, text, int)") + ");";
}

}  // namespace

void check_kept_rows(Linter& linter) {
  const Plan& plan = *linter.plans.front();
  if (plan.root->scope != catalog::Scope::subject) return;
  if (const Relation* root = linter.find(plan.start); root != nullptr && plan.tombstone) {
    report_left(linter, plan, *root, nullptr, *plan.tombstone, [&](const Column& column) {
      return !column.in_primary_key && column.name != plan.root->key.terms[0].column &&
             (column.words == "name" || core::looks_personal(column.words) ||
              core::looks_like_credential(column.words));
    });
  }
  for (const Edge* edge : walked_edges(plan)) check_kept_by(linter, plan, *edge);
}

void check_orphans(Linter& linter) {
  for (const catalog::PlanPtr& plan : linter.plans) {
    for (const Edge& edge : plan->edges) {
      const Relation* parent = linter.find(edge.parent.table);
      const catalog::Table& above = plan->table(edge.parent.table);
      // A table that an erasure reaches, or that has an owner of the other scope, is not the child's alone.
      const bool has_owner = above.root_of || std::ranges::any_of(above.references, [&](int id) {
                               return plan->table(plan->edges[id].parent.table).reached ||
                                      plan->table(plan->edges[id].parent.table).root_of;
                             });
      if (parent == nullptr || !core::looks_like_belonging(parent->noun) || has_owner || above.deletable ||
          !plan->table(edge.child.table).deletable) {
        continue;
      }
      catalog::Step step;
      step.action = Action::remove_orphan;
      step.rule = "orphans";
      linter.add({Severity::warning, "orphaned_parent", parent->oid, in_scope(*plan, edge.describe()),
                  "Rows of " + pg::table_name(parent->oid) +
                      " stay when the last row that uses them through " + edge.describe() + " is erased.",
                  rule_call(*plan, edge.declared_on, edge.child.text, edge.declared_parent, step)});
    }
  }
}

void check_materialized_views(Linter& linter) {
  std::set<std::string> participants;
  for (const pg::Row& row : pg::query("SELECT name FROM erasure.participant_entries"))
    participants.insert(row[0].text());

  std::vector<Oid> earlier;
  for (const pg::Row& row : pg::query(kViewSources)) {
    const Oid view = row[0].oid();
    const std::vector<pg::Value>& sources = row[1].elements();
    // A view over another materialized view would copy that one's old rows again.
    std::vector<Oid> to_refresh = earlier;
    std::erase_if(to_refresh,
                  [&](Oid other) { return std::ranges::count(sources, other, &pg::Value::oid) == 0; });
    to_refresh.push_back(view);
    earlier.push_back(view);

    for (const catalog::PlanPtr& plan : linter.plans) {
      const auto source = std::ranges::find_if(sources, [&](const pg::Value& table) {
        return changes(*plan, table.oid(), row[3].elements().at(&table - sources.data()).text());
      });
      if (source == sources.end() || participants.contains(refresher_name(*plan, view))) continue;
      linter.add(
          {Severity::warning, "materialized_view", view, in_scope(*plan, pg::table_name(view)),
           pg::table_name(view) + " keeps copies of erased rows of " + pg::table_name(source->oid()) +
               " until it is refreshed. The fix refreshes it after each operation; if a schedule does, "
               "accept this instead.",
           refresh_fix(*plan, row[2].text(), to_refresh)});
    }
  }
}

}  // namespace erasure::insight
