// Rows of foreign tables. They have no address that lasts, and their server cannot show them as they were.
#include <algorithm>

#include "erasure/catalog/condition_reads.hpp"
#include "erasure/sweep/walk.hpp"

namespace erasure::sweep {
namespace {

using catalog::Action;
using catalog::Edge;
using catalog::Step;

// Whether the edge would treat a row differently once these columns have been assigned.
bool is_misled_by(const Edge& edge, const std::vector<std::string>& columns, bool is_done) {
  if (edge.is_array() || !catalog::overlap(edge.child.columns, columns))
    return conditions_read_any(edge, columns);
  const auto is_assigned = [&](const std::string& column) { return catalog::contains(columns, column); };
  return !is_done && std::ranges::any_of(edge.steps, [&](const Step& step) {
    return step.updates() && !std::ranges::all_of(catalog::assigned_by(edge, step), is_assigned);
  });
}

}  // namespace

// The rows are still there, so a cycle would bring their keys back for ever.
void Walk::collect_new_keys(const Rows& rows, Source& source) {
  const catalog::Key& key = source.first_edge->parent;
  const KeyCodec codec(types_of(key));
  reader_.project(rows, key, [&](RowId /*row*/, const Datum* values, const bool* nulls) {
    if (codec.has_null(nulls)) return;
    std::vector<uint64_t> words;
    codec.append(values, words);
    if (source.remote_keys.insert(std::move(words)).second) source.keys->add(values);
  });
}

void Walk::put_off_remote_delete(Rows rows, const Edge* edge) {
  for (pg::Value& keys : rows.where.parameters) keys = pg::Value::copy(keys.type(), keys.datum());
  remote_deletes_.emplace_back(std::move(rows), edge);
}

// Children first, or the other server's own keys would refuse a parent, or act on its children before we
// have. Within a table the deletes come first, since an update could hide a row from them.
void Walk::change_remote_rows(std::vector<const Edge*> keeping) {
  const auto place = [&](Oid table) { return plan_->table(table).position; };
  std::ranges::stable_sort(keeping, {}, [&](const Edge* edge) { return place(edge->child.table); });
  auto next = keeping.begin();
  auto deletes = std::exchange(remote_deletes_, {});
  std::ranges::reverse(deletes);
  std::ranges::stable_sort(deletes, {}, [&](const auto& each) { return place(each.first.table->oid); });
  for (const auto& [rows, edge] : deletes) {
    while (next != keeping.end() && place((*next)->child.table) < place(rows.table->oid))
      keep_children(**next++);
    if (is_stopped()) return;
    const int64_t deleted = writer_.remove(*plan_, rows).count;
    block_survivors(rows.table->oid, edge, reader_.count(rows));
    if (edge != nullptr && deleted > 0) edges_[edge->id].has_acted = true;
    count(rows.table->oid, edge, Action::remove, "", deleted);
  }
  while (next != keeping.end()) keep_children(**next++);
}

// A statement that changes remote rows reads local tables as they are by then.
void Walk::check_remote_conditions(const Edge& edge) {
  if (!edge.may_read_tables() || !reader_.open(edge.child.table).is_remote) return;
  if (std::ranges::none_of(catalog::tables_read_by_conditions(*plan_, edge),
                           [&](Oid table) { return plan_->table(table).reached; }))
    return;
  catalog::Match match = catalog::children_of(edge);
  match.condition = nullptr;
  int64_t found = 0;
  edges_.at(edge.id).keys->for_each_chunk([&](const Keys& keys) {
    reader_.find(match, keys, View::before, [&](const Rows& rows) { found += reader_.count(rows); });
  });
  block(edge.child.table, &edge, found,
        "A condition on " + edge.describe() + " reads tables that the erasure changes, from a foreign table.",
        "Let it read only the row's own columns.");
}

// Later steps would see what this one assigns.
void Walk::check_remote_update(const Edge& edge, const std::vector<std::string>& columns, const Rows& rows) {
  const Oid table = edge.child.table;
  for (const int id : plan_->table(table).references) {
    const Edge& other = plan_->edges[id];
    if (!plan_->table(other.parent.table).deletable || !is_misled_by(other, columns, &other == &edge))
      continue;
    block(table, &edge, count_outside(rows, state_of(table).taken),
          "A rule on " + edge.describe() + " changes columns of a foreign table that " + other.describe() +
              " has yet to read.",
          "Assign no column that a condition reads. Where a rule clears another link's key, give it that "
          "link's assignments too.");
  }
}

}  // namespace erasure::sweep
