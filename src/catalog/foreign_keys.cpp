#include <map>
#include <tuple>

#include "erasure/catalog/edges.hpp"
#include "erasure/catalog/match.hpp"
#include "erasure/pg/compat.hpp"
#include "erasure/pg/table.hpp"

extern "C" {
#include "catalog/pg_constraint.h"
#include "nodes/parsenodes.h"
#include "utils/fmgroids.h"
}

namespace erasure::catalog {
namespace {

// Partitions number their columns differently but name them alike.
std::optional<std::vector<Column>> columns_at(Oid table, const AttrNumber* numbers, int count) {
  std::vector<Column> columns;
  for (int i = 0; i < count; ++i) {
    std::optional<Column> column = find_column(table, numbers[i]);
    if (!column) return std::nullopt;
    columns.push_back(std::move(*column));
  }
  return columns;
}

// Nothing, if the table was dropped since the scan began.
std::optional<Edge> read_edge(HeapTuple tuple, const FormData_pg_constraint& form) {
  int count = 0;
  int cleared_count = 0;
  AttrNumber child_numbers[INDEX_MAX_KEYS];
  AttrNumber parent_numbers[INDEX_MAX_KEYS];
  AttrNumber cleared_numbers[INDEX_MAX_KEYS];
  Oid equalities[INDEX_MAX_KEYS];
  pg::guard([&] {
    DeconstructFkConstraintRow(tuple, &count, child_numbers, parent_numbers, equalities, nullptr, nullptr,
                               &cleared_count, cleared_numbers);
  });
  const auto child = columns_at(form.conrelid, child_numbers, count);
  const auto parent = columns_at(form.confrelid, parent_numbers, count);
  const auto cleared = cleared_count > 0 ? columns_at(form.conrelid, cleared_numbers, cleared_count) : child;
  if (!child || !parent || !cleared) return std::nullopt;

  Edge edge;
  edge.constraint = NameStr(form.conname);
  edge.child = column_key(whole_table(form.conrelid), *child);
  edge.parent = column_key(whole_table(form.confrelid), *parent);
  edge.declared_on = edge.child.table;
  edge.declared_parent = edge.parent.table;
  if (form.confrelid != edge.parent.table) edge.parent_partition = form.confrelid;
  edge.enforced = form.conrelid == edge.child.table && pg::compat::is_enforced(form);
  edge.on_delete = form.confdeltype;
  for (const Column& column : *cleared) edge.cleared_columns.push_back(column.name);
  for (int i = 0; i < count; ++i) {
    Comparison& comparison = edge.comparisons.emplace_back();
    comparison.equality = equalities[i];
    comparison.collation =
        comparison_collation(edge.child.terms[i].collation, edge.parent.terms[i].collation);
  }
  return edge;
}

// The same key again: on another partition, or declared twice.
void merge(Edge& edge, const Edge& twin) {
  if (edge.on_delete != twin.on_delete) {
    const bool cascades = (edge.enforced && edge.on_delete == FKCONSTR_ACTION_CASCADE) ||
                          (twin.enforced && twin.on_delete == FKCONSTR_ACTION_CASCADE);
    // Keys that disagree leave the choice to a rule, unless one deletes every row anyway.
    edge.on_delete = cascades ? FKCONSTR_ACTION_CASCADE : FKCONSTR_ACTION_NOACTION;
  }
  edge.enforced = edge.enforced || twin.enforced;
}

}  // namespace

void add_foreign_keys(Plan& plan) {
  std::map<Oid, Edge> in_creation_order;
  pg::scan(ConstraintRelationId, InvalidOid,
           {pg::equals(Anum_pg_constraint_contype, F_CHAREQ, CharGetDatum(CONSTRAINT_FOREIGN))}, nullptr,
           [&](const pg::Tuple& row) {
             const auto& form = *reinterpret_cast<Form_pg_constraint>(GETSTRUCT(row.tuple));
             plan.constraints.insert(form.oid);
             if (OidIsValid(form.conparentid)) return true;
             if (std::optional<Edge> edge = read_edge(row.tuple, form))
               in_creation_order[form.oid] = std::move(*edge);
             return true;
           });

  std::map<std::tuple<Oid, Oid, Oid, std::string, std::string>, size_t> positions;
  plan.edges.reserve(in_creation_order.size());
  for (auto& [constraint, edge] : in_creation_order) {
    const auto [position, is_new] = positions.try_emplace(
        {edge.child.table, edge.parent.table, edge.parent_partition, edge.child.text, edge.parent.text},
        plan.edges.size());
    if (is_new) {
      plan.edges.push_back(std::move(edge));
    } else {
      merge(plan.edges[position->second], edge);
    }
  }
}

}  // namespace erasure::catalog
