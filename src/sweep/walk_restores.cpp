// Notices an after-trigger that puts back what a rule has blanked.
#include <algorithm>

#include "erasure/sweep/walk.hpp"

extern "C" {
#include "utils/lsyscache.h"
}

namespace erasure::sweep {
namespace {

// Empty for NULL.
std::vector<uint64_t> stored_value(const OpenTable& table, Oid partition, RowId row,
                                   const std::string& name) {
  Relation leaf = table.leaves.at(partition).get();
  const AttrNumber column = pg::call(get_attnum, partition, name.c_str());
  const KeyCodec codec({TupleDescAttr(RelationGetDescr(leaf), column - 1)->atttypid});
  std::vector<uint64_t> words;
  heap::read(leaf, {row}, {column}, [&](RowId /*row*/, const Datum* values, const bool* nulls) {
    if (!nulls[0]) codec.append(values, words);
  });
  return words;
}

}  // namespace

void Walk::check_restored(const Update& update) {
  using Kind = heap::Fate::Kind;
  const Rows& rows = update.rows;
  const auto ours = writer_.fates(rows, [&](CommandId command) { return writer_.is_own(command); });
  const auto latest = writer_.fates(rows, heap::follow_all);
  size_t restored = 0;
  for (size_t i = 0; i < rows.ids.size(); ++i) {
    if (ours[i].kind != Kind::rewritten || latest[i].kind != Kind::live) continue;
    const auto is_back = [&](const std::string& name) {
      const std::vector<uint64_t> old =
          stored_value(*rows.table, RelationGetRelid(rows.leaf), rows.ids[i], name);
      return stored_value(*rows.table, ours[i].leaf, ours[i].latest, name) != old &&
             stored_value(*rows.table, latest[i].leaf, latest[i].latest, name) == old;
    };
    if (std::ranges::any_of(update.step->assignments.columns, is_back)) ++restored;
  }
  block_survivors(rows.table->oid, update.edge, restored);
}

}  // namespace erasure::sweep
