#include "erasure/sweep/heap.hpp"

#include <algorithm>
#include <memory>

#include "erasure/pg/session.hpp"
#include "erasure/sweep/courtesy.hpp"

extern "C" {
#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"
}

namespace erasure::sweep::heap {
namespace {

std::span<const RowId> first_page_of(std::span<const RowId> rows) {
  size_t count = 1;
  while (count < rows.size() && block_of(rows[count]) == block_of(rows[0])) ++count;
  return rows.first(count);
}

// Calls `visit(buffer, rows of that page)` with the page pinned and share-locked. Runs inside a guard.
template <typename Visit>
void for_each_page(Relation table, std::span<const RowId> rows, Visit visit) {
  while (!rows.empty()) {
    CHECK_FOR_INTERRUPTS();
    Courtesy::pause_if_due();
    const std::span<const RowId> on_page = first_page_of(rows);
    const Buffer buffer = ReadBuffer(table, block_of(rows[0]));
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    visit(buffer, on_page);
    UnlockReleaseBuffer(buffer);
    rows = rows.subspan(on_page.size());
  }
}

// Asks for pages before their turn: from the disk, or from memory into the processor's cache.
class Lookahead {
 public:
  Lookahead(Relation table, std::span<const RowId> rows) : table_(table), rows_(rows) {
    if (!rows_.empty()) rows_ = rows_.subspan(first_page_of(rows_).size());
    for (int i = 0; i < kPages; ++i) advance();
  }

  void advance() {
    if (rows_.empty()) return;
    const Buffer buffer = PrefetchBuffer(table_, MAIN_FORKNUM, block_of(rows_[0])).recent_buffer;
    if (buffer > 0) {
      const char* page = BufferGetPage(buffer);
      __builtin_prefetch(GetBufferDescriptor(buffer - 1), 1);
      __builtin_prefetch(page);
      __builtin_prefetch(page + SizeOfPageHeaderData + (offset_of(rows_[0]) - 1) * sizeof(ItemIdData));
      __builtin_prefetch(page + BLCKSZ - 1);
    }
    rows_ = rows_.subspan(first_page_of(rows_).size());
  }

 private:
  static constexpr int kPages = 8;
  Relation table_;
  std::span<const RowId> rows_;
};

// Its t_data is null if no tuple is stored at that address.
HeapTupleData tuple_at(Relation table, Buffer buffer, RowId row) {
  HeapTupleData tuple{0, item_pointer(row), RelationGetRelid(table), nullptr};
  Page page = BufferGetPage(buffer);
  if (offset_of(row) > PageGetMaxOffsetNumber(page)) return tuple;
  ItemId item = PageGetItemId(page, offset_of(row));
  if (!ItemIdIsNormal(item)) return tuple;
  tuple.t_len = ItemIdGetLength(item);
  tuple.t_data = reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item));
  return tuple;
}

struct Change {
  bool by_us = false;
  bool deleted = false;
  bool moved = false;
  CommandId command = InvalidCommandId;
  RowId next = 0;
};

Change change_of(HeapTupleHeader header, RowId row) {
  if ((header->t_infomask & HEAP_XMAX_INVALID) != 0 || HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask) ||
      !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(header))) {
    return {};
  }
  const RowId next = row_id(header->t_ctid);
  return {true, next == row, HeapTupleHeaderIndicatesMovedPartitions(header), HeapTupleHeaderGetCmax(header),
          next};
}

std::vector<Change> changes_of(Relation table, std::span<const RowId> rows) {
  std::vector<Change> changes(rows.size());
  pg::guard([&] {
    Change* next = changes.data();
    for_each_page(table, rows, [&](Buffer buffer, std::span<const RowId> on_page) {
      for (const RowId row : on_page) *next++ = change_of(tuple_at(table, buffer, row).t_data, row);
    });
  });
  return changes;
}

TM_Result lock_row(Relation table, RowId row, LockTupleMode mode, uint8 flags, TupleTableSlot* slot,
                   TM_FailureData* failure) {
  ItemPointerData pointer = item_pointer(row);
  return table_tuple_lock(table, &pointer, GetActiveSnapshot(), slot, GetCurrentCommandId(true), mode,
                          LockWaitBlock, flags, failure);
}

template <typename Attempt>
RowIds claim(Relation table, const RowIds& rows, LockTupleMode mode, Attempt attempt) {
  if (rows.empty()) return {};
  const pg::LatestSnapshot snapshot;
  RowIds lost(rows.size());
  size_t lost_count = 0;
  pg::guard([&] {
    TupleTableSlot* slot = table_slot_create(table, nullptr);
    BlockNumber block = InvalidBlockNumber;
    for (const RowId row : rows) {
      CHECK_FOR_INTERRUPTS();
      if (std::exchange(block, block_of(row)) != block_of(row)) Courtesy::pause_if_due();
      TM_FailureData failure;
      const TM_Result result = attempt(row, slot, &failure);
      if (result == TM_Ok) continue;
      lost[lost_count++] = row;
      if (result == TM_SelfModified || result == TM_Invisible) continue;
      if (IsolationUsesXactSnapshot()) {
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("could not serialize access due to concurrent update"));
      }
      if (result == TM_Updated && !ItemPointerIndicatesMovedPartitions(&failure.ctid)) {
        lock_row(table, row, mode, TUPLE_LOCK_FLAG_FIND_LAST_VERSION, slot, &failure);
      }
    }
    ExecDropSingleTupleTableSlot(slot);
    CommandCounterIncrement();
  });
  lost.resize(lost_count);
  return lost;
}

}  // namespace

RowIds visible(Relation table, std::span<const RowId> rows, Snapshot snapshot) {
  RowIds found(rows.size());
  size_t count = 0;
  pg::guard([&] {
    Lookahead lookahead(table, rows);
    for_each_page(table, rows, [&](Buffer buffer, std::span<const RowId> on_page) {
      lookahead.advance();
      for (const RowId row : on_page) {
        HeapTupleData tuple = tuple_at(table, buffer, row);
        ItemPointerData pointer = tuple.t_self;
        // Only an old address can lead into the middle of a chain of versions.
        const bool is_seen =
            tuple.t_data != nullptr && HeapTupleIsHeapOnly(&tuple)
                ? HeapTupleSatisfiesVisibility(&tuple, snapshot, buffer)
                : heap_hot_search_buffer(&pointer, table, buffer, snapshot, &tuple, nullptr, true);
        if (is_seen) found[count++] = row_id(pointer);
      }
    });
  });
  found.resize(count);
  put_in_page_order(found);
  return found;
}

void read(Relation table, const RowIds& rows, const std::vector<AttrNumber>& columns, const RowSink& sink) {
  const size_t width = columns.size();
  const size_t most = std::min<size_t>(rows.size(), MaxHeapTuplesPerPage) * width;
  std::vector<Datum> values(most);
  const auto nulls = std::make_unique<bool[]>(most);
  for (std::span<const RowId> rest = rows; !rest.empty();) {
    const std::span<const RowId> on_page = first_page_of(rest);
    // The pin keeps the values in place after the lock is gone, as it does for a scan.
    Buffer pinned = InvalidBuffer;
    pg::guard([&] {
      for_each_page(table, on_page, [&](Buffer buffer, std::span<const RowId> /*on_page*/) {
        IncrBufferRefCount(pinned = buffer);
        size_t cell = 0;
        for (const RowId row : on_page) {
          HeapTupleData tuple = tuple_at(table, buffer, row);
          for (const AttrNumber column : columns) {
            values[cell] = heap_getattr(&tuple, column, RelationGetDescr(table), &nulls[cell]);
            ++cell;
          }
        }
      });
    });
    for (size_t i = 0; i < on_page.size(); ++i) sink(on_page[i], &values[i * width], &nulls[i * width]);
    pg::call(ReleaseBuffer, pinned);
    rest = rest.subspan(on_page.size());
  }
}

std::vector<Fate> fates(Relation table, const RowIds& rows, const Follow& follow) {
  const std::vector<Change> changes = changes_of(table, rows);
  std::vector<Fate> result(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    Change change = changes[i];
    RowId latest = rows[i];
    while (change.by_us && !change.deleted && !change.moved && follow(change.command)) {
      latest = change.next;
      change = changes_of(table, {&latest, 1})[0];
    }
    result[i] = {!change.by_us    ? Fate::Kind::live
                 : change.deleted ? Fate::Kind::deleted
                 : change.moved   ? Fate::Kind::moved
                                  : Fate::Kind::rewritten,
                 RelationGetRelid(table), latest};
  }
  return result;
}

CommandId deleting_command(Relation table, RowId row) {
  return changes_of(table, {&row, 1})[0].command;
}

RowIds lock(Relation table, const RowIds& rows, LockTupleMode mode) {
  return claim(table, rows, mode, [&](RowId row, TupleTableSlot* slot, TM_FailureData* failure) {
    return lock_row(table, row, mode, TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS, slot, failure);
  });
}

RowIds remove(Relation table, const RowIds& rows) {
  return claim(table, rows, LockTupleExclusive,
               [&](RowId row, TupleTableSlot* /*slot*/, TM_FailureData* failure) {
                 ItemPointerData pointer = item_pointer(row);
                 return table_tuple_delete(table, &pointer, GetCurrentCommandId(true), GetActiveSnapshot(),
                                           InvalidSnapshot, true, failure, false);
               });
}

}  // namespace erasure::sweep::heap
