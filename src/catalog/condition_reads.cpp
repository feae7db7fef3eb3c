#include "erasure/catalog/condition_reads.hpp"

#include "erasure/pg/memory.hpp"

extern "C" {
#include "nodes/plannodes.h"
#include "optimizer/optimizer.h"
#include "tcop/tcopprot.h"
#include "utils/syscache.h"
}

namespace erasure::catalog {
namespace {

void add_reads(const Plan& plan, Oid table, const Fragment& condition, std::unordered_set<Oid>& tables) {
  if (!condition.may_read_tables) return;
  const pg::ScratchMemory scratch;
  const pg::LatestSnapshot snapshot;
  const pg::AsRole role(owner_of(table), SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);
  const FragmentSettings settings(condition.search_path);
  const std::string sql = "SELECT FROM " + from_item(table) + " WHERE " + condition.sql;
  List* relations = NIL;
  List* objects = NIL;
  const bool is_mutable = pg::guard([&] {
    auto* statement = static_cast<RawStmt*>(linitial(pg_parse_query(sql.c_str())));
    // Rewritten, so that a view stands for its tables.
    const List* queries = pg_analyze_and_rewrite_fixedparams(statement, sql.c_str(), nullptr, 0, nullptr);
    Node* test = static_cast<Query*>(linitial(queries))->jointree->quals;
    bool has_row_security = false;
    extract_query_dependencies(test, &relations, &objects, &has_row_security);
    return contain_mutable_functions(test);
  });
  for (int i = 0; i < list_length(relations); ++i) tables.insert(whole_table(list_nth_oid(relations, i)));
  for (int i = 0; is_mutable && i < list_length(objects); ++i) {
    if (static_cast<PlanInvalItem*>(list_nth(objects, i))->cacheId != PROCOID) continue;
    tables.insert(plan.children_first.begin(), plan.children_first.end());
  }
}

}  // namespace

std::unordered_set<Oid> tables_read_by_conditions(const Plan& plan, const Edge& edge) {
  std::unordered_set<Oid> tables;
  add_reads(plan, edge.child.table, edge.condition, tables);
  for (const Step& step : edge.steps) add_reads(plan, edge.child.table, step.condition, tables);
  for (const Step& step : edge.orphan_rules) add_reads(plan, edge.child.table, step.condition, tables);
  return tables;
}

std::unordered_set<Oid> tables_read_by_conditions(const Plan& plan) {
  std::unordered_set<Oid> tables;
  for (const Edge& edge : plan.edges) {
    if (plan.table(edge.parent.table).deletable) tables.merge(tables_read_by_conditions(plan, edge));
  }
  return tables;
}

}  // namespace erasure::catalog
