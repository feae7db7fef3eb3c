#include "erasure/pg/row_store.hpp"

#include <algorithm>
#include <utility>

#include "erasure/pg/compat.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"

extern "C" {
#include "access/tableam.h"
#include "access/xact.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
}

namespace erasure::pg {
namespace {

[[noreturn]] void raise_mismatch() {
  refuse(kMisconfigured, "The extension's tables do not match its library.",
         "Run ALTER EXTENSION erasure UPDATE.");
}

Oid required_relation(const char* name) {
  const Oid relation = extension_relation(name);
  if (!OidIsValid(relation)) raise_mismatch();
  return relation;
}

LOCKMODE lock_for(RowStore::Access access) {
  if (access == RowStore::Access::kRead) return AccessShareLock;
  call(PreventCommandIfReadOnly, "UPDATE");
  return RowExclusiveLock;
}

// table_tuple_update's last parameter says whether indexes need new entries; its type differs by version.
template <typename Flag>
Flag index_flag_of(TM_Result (*)(Relation, ItemPointer, TupleTableSlot*, CommandId, Snapshot, Snapshot, bool,
                                 TM_FailureData*, LockTupleMode*, Flag*));
using IndexFlag = decltype(index_flag_of(table_tuple_update));

}  // namespace

std::optional<std::string> Cells::optional_text(int column) const {
  return is_null(column) ? std::nullopt : std::optional<std::string>(bytes(column));
}

void Cells::set(int column, Datum value) const {
  slot_->tts_values[column] = value;
  slot_->tts_isnull[column] = false;
}

void Cells::set_bytes(int column, std::string_view bytes) const {
  set(column, PointerGetDatum(call(cstring_to_text_with_len, bytes.data(), static_cast<int>(bytes.size()))));
}

void Cells::set_optional_text(int column, const std::optional<std::string>& text) const {
  if (text) {
    set_bytes(column, *text);
  } else {
    set_null(column);
  }
}

RowStore::RowStore(const char* table, const char* primary_key, int columns, Access access)
    : table_(required_relation(table), lock_for(access)), primary_key_name_(primary_key) {
  if (RelationGetDescr(table_)->natts != columns) raise_mismatch();
  refresh_snapshot();
  guard([&] {
    stored_ = table_slot_create(table_.get(), nullptr);
    edited_ = MakeSingleTupleTableSlot(RelationGetDescr(table_), &TTSOpsVirtual);
    if (access == Access::kRead) return;
    state_ = CreateExecutorState();
    target_ = makeNode(ResultRelInfo);
    target_->ri_RelationDesc = table_.get();
    ExecOpenIndices(target_, false);
  });
}

RowStore::~RowStore() noexcept(false) {
  if (unwinding_) return;
  end_lookup();
  guard([&] {
    ExecDropSingleTupleTableSlot(stored_);
    ExecDropSingleTupleTableSlot(edited_);
    UnregisterSnapshot(snapshot_);
    if (target_ == nullptr) return;
    ExecCloseIndices(target_);
    FreeExecutorState(state_);
    CommandCounterIncrement();
  });
}

void RowStore::insert(const std::function<void(Cells)>& fill) {
  const InMemory own(context_);
  ExecClearTuple(edited_);
  std::fill_n(edited_->tts_isnull, edited_->tts_tupleDescriptor->natts, true);
  fill(Cells(edited_));
  guard([&] {
    simple_table_tuple_insert(table_.get(), ExecStoreVirtualTuple(edited_));
    compat::insert_index_entries(target_, edited_, state_);
  });
}

void RowStore::scan(const char* index, Keys keys, const std::function<bool(Cells)>& visit) {
  const InMemory own(context_);
  refresh_snapshot();
  const OpenRelation opened(required_relation(index), AccessShareLock);
  const int count = static_cast<int>(keys.size());
  IndexScanDesc cursor = call(compat::begin_index_scan, table_.get(), opened.get(), snapshot_, count);
  call(index_rescan, cursor, keys.data(), count, nullptr, 0);
  while (fetch(cursor) && visit(Cells(edited_))) check_interrupts();
  call(index_endscan, cursor);
}

bool RowStore::try_update() {
  return write(Change::kUpdate, false);
}

bool RowStore::is_uncommitted() const {
  return guard([&] {
    bool is_null = false;
    const Datum writer = slot_getsysattr(stored_, MinTransactionIdAttributeNumber, &is_null);
    return TransactionIdIsCurrentTransactionId(DatumGetTransactionId(writer));
  });
}

bool RowStore::change(Keys key, const std::function<Change(Cells)>& decide) {
  const InMemory own(context_);
  if (!primary_key_) primary_key_.emplace(required_relation(primary_key_name_), AccessShareLock);
  const int count = static_cast<int>(key.size());
  for (bool fresh = false;; fresh = true) {
    if (lookup_ == nullptr) {
      lookup_ = call(compat::begin_index_scan, table_.get(), primary_key_->get(), snapshot_, count);
    }
    call(index_rescan, lookup_, key.data(), count, nullptr, 0);
    const Change change = fetch(lookup_) ? decide(Cells(edited_)) : Change::kNone;
    if (change == Change::kNone && fresh) return false;
    if (change != Change::kNone && write(change, true)) return true;
    // The row may be newer than the snapshot, which a whole batch shares.
    refresh_snapshot();
  }
}

void RowStore::refresh_snapshot() {
  end_lookup();
  guard([&] {
    UnregisterSnapshot(snapshot_);
    CommandCounterIncrement();
    snapshot_ = RegisterSnapshot(GetLatestSnapshot());
  });
}

void RowStore::end_lookup() {
  if (lookup_ != nullptr) call(index_endscan, std::exchange(lookup_, nullptr));
}

bool RowStore::fetch(IndexScanDesc cursor) {
  return guard([&] {
    if (!index_getnext_slot(cursor, ForwardScanDirection, stored_)) return false;
    slot_getallattrs(stored_);
    ExecClearTuple(edited_);
    std::copy_n(stored_->tts_values, stored_->tts_nvalid, edited_->tts_values);
    std::copy_n(stored_->tts_isnull, stored_->tts_nvalid, edited_->tts_isnull);
    return true;
  });
}

bool RowStore::write(Change change, bool wait) {
  return guard([&] {
    TM_FailureData failure;
    ItemPointerData place = stored_->tts_tid;
    const CommandId command = GetCurrentCommandId(true);
    if (change == Change::kDelete) {
      return table_tuple_delete(table_.get(), &place, command, snapshot_, InvalidSnapshot, wait, &failure,
                                false) == TM_Ok;
    }
    LockTupleMode lock = LockTupleExclusive;
    IndexFlag needs_entries{};
    if (table_tuple_update(table_.get(), &place, ExecStoreVirtualTuple(edited_), command, snapshot_,
                           InvalidSnapshot, wait, &failure, &lock, &needs_entries) != TM_Ok) {
      return false;
    }
    if (needs_entries != IndexFlag{}) compat::insert_index_entries(target_, edited_, state_);
    return true;
  });
}

}  // namespace erasure::pg
