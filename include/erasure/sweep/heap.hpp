// Reads, locks and deletes the rows of one heap table by address, a page at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "erasure/pg/table.hpp"
#include "erasure/sweep/row_ids.hpp"

extern "C" {
#include "nodes/lockoptions.h"
#include "storage/itemptr.h"
}

namespace erasure::sweep {

inline RowId row_id(const ItemPointerData& pointer) {
  return row_id(ItemPointerGetBlockNumberNoCheck(&pointer), pointer.ip_posid);
}

inline RowId address_in(Datum value) {
  return row_id(*reinterpret_cast<ItemPointerData*>(DatumGetPointer(value)));
}

inline ItemPointerData item_pointer(RowId row) {
  ItemPointerData pointer;
  ItemPointerSet(&pointer, block_of(row), offset_of(row));
  return pointer;
}

using RowSink = std::function<void(RowId row, const Datum* values, const bool* nulls)>;

namespace heap {

// The versions that a snapshot sees, from an index's addresses or from old ones that may mean nothing now.
RowIds visible(Relation table, std::span<const RowId> rows, Snapshot snapshot);

// Reads columns of rows that were visible in this transaction.
void read(Relation table, const RowIds& rows, const std::vector<AttrNumber>& columns, const RowSink& sink);

// What this transaction has done to a row since it was seen.
struct Fate {
  enum class Kind : uint8_t {
    live,
    deleted,
    rewritten,  // by a command that is not to be followed
    moved       // to another partition, where no chain of versions leads
  };
  Kind kind;
  Oid leaf;
  RowId latest;

  bool is_changed() const { return kind == Kind::rewritten || kind == Kind::moved; }
};
using Follow = std::function<bool(CommandId)>;
inline bool follow_all(CommandId /*command*/) {
  return true;
}
inline bool follow_none(CommandId /*command*/) {
  return false;
}
std::vector<Fate> fates(Relation table, const RowIds& rows, const Follow& follow);
// For a row that this transaction has deleted.
CommandId deleting_command(Relation table, RowId row);

// Both wait for other transactions, and return the rows that one of those changed or deleted first.
// The newest version of such a row is locked, so that a second look cannot lose the race again.
// Above READ COMMITTED such a row raises 40001.
RowIds lock(Relation table, const RowIds& rows, LockTupleMode mode);
RowIds remove(Relation table, const RowIds& rows);

}  // namespace heap
}  // namespace erasure::sweep
