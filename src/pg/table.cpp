#include "erasure/pg/table.hpp"

#include <vector>

#include "erasure/pg/compat.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/memory.hpp"

extern "C" {
#include "access/genam.h"
#include "access/heapam.h"
#include "access/relation.h"
#include "executor/executor.h"
}

namespace erasure::pg {

OpenRelation::OpenRelation(Oid relation, LOCKMODE lock) : relation_(call(relation_open, relation, lock)) {}

OpenRelation::~OpenRelation() noexcept(false) {
  if (!unwinding_) call(relation_close, relation_, NoLock);
}

Value Tuple::operator[](int column) const {
  bool is_null = false;
  const Datum datum = guard([&] { return heap_getattr(tuple, column, descriptor, &is_null); });
  return Value::copy(TupleDescAttr(descriptor, column - 1)->atttypid, datum, is_null);
}

ScanKeyData equals(AttrNumber column, RegProcedure function, Datum value) {
  ScanKeyData key;
  call(ScanKeyInit, &key, column, BTEqualStrategyNumber, function, value);
  return key;
}

void scan(Oid table, Oid index, std::initializer_list<ScanKeyData> keys, Snapshot snapshot,
          const std::function<bool(const Tuple&)>& visit) {
  const OpenRelation relation(table, AccessShareLock);
  std::vector<ScanKeyData> own_keys(keys);  // the server rewrites their column numbers
  SysScanDesc cursor = call(systable_beginscan, relation.get(), index, OidIsValid(index), snapshot,
                            static_cast<int>(own_keys.size()), own_keys.data());
  while (HeapTuple tuple = call(systable_getnext, cursor)) {
    if (!visit({tuple, RelationGetDescr(relation.get())})) break;
  }
  call(systable_endscan, cursor);
}

void insert(Oid table, std::initializer_list<Value> cells) {
  const ScratchMemory scratch;
  const OpenRelation relation(table, RowExclusiveLock);
  TupleDesc descriptor = RelationGetDescr(relation.get());
  if (static_cast<size_t>(descriptor->natts) != cells.size()) {
    refuse(kMisconfigured, "The extension's tables do not match its library.",
           "Run ALTER EXTENSION erasure UPDATE.");
  }
  TupleTableSlot* slot = call(MakeSingleTupleTableSlot, descriptor, &TTSOpsVirtual);
  int column = 0;
  for (const Value& cell : cells) {
    slot->tts_values[column] = cell.datum();
    slot->tts_isnull[column++] = cell.is_null();
  }
  guard([&] {
    EState* state = CreateExecutorState();
    ResultRelInfo* target = makeNode(ResultRelInfo);
    target->ri_RelationDesc = relation.get();
    ExecOpenIndices(target, false);
    simple_table_tuple_insert(relation.get(), ExecStoreVirtualTuple(slot));
    compat::insert_index_entries(target, slot, state);
    ExecCloseIndices(target);
    ExecDropSingleTupleTableSlot(slot);
    FreeExecutorState(state);
  });
}

}  // namespace erasure::pg
