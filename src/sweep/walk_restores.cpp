// Notices an after-trigger that puts back what a rule has blanked.
#include <algorithm>

#include "erasure/sweep/walk.hpp"

extern "C" {
#include "utils/lsyscache.h"
}

namespace erasure::sweep {
namespace {

// Empty for NULL.
std::vector<uint64_t> stored_value(Relation leaf, RowId row, AttrNumber column) {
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
  const auto ours =
      heap::fates(rows.leaf, rows.ids, [&](CommandId command) { return writer_.is_own(command); });
  const auto latest = heap::fates(rows.leaf, rows.ids, heap::follow_all);
  size_t restored = 0;
  for (size_t i = 0; i < rows.ids.size(); ++i) {
    if (ours[i].kind != Kind::rewritten || latest[i].kind != Kind::live) continue;
    const auto is_back = [&](const std::string& name) {
      const AttrNumber column = pg::call(get_attnum, RelationGetRelid(rows.leaf), name.c_str());
      const std::vector<uint64_t> old = stored_value(rows.leaf, rows.ids[i], column);
      return stored_value(rows.leaf, ours[i].latest, column) != old &&
             stored_value(rows.leaf, latest[i].latest, column) == old;
    };
    if (std::ranges::any_of(update.step->assignments.columns, is_back)) ++restored;
  }
  block_survivors(rows.table->oid, update.edge, restored);
}

}  // namespace erasure::sweep
