#include "erasure/fence/hash_lookup.hpp"

#include "erasure/pg/compat.hpp"
#include "erasure/pg/table.hpp"

extern "C" {
#include "access/tableam.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace erasure::fence {
namespace {

struct HashDatum {
  int32 header;
  core::Digest bytes;
};

Oid primary_key_of(Relation table) {
  if (!table->rd_indexvalid) pg::guard([&] { list_free(RelationGetIndexList(table)); });
  return table->rd_pkindex;
}

}  // namespace

// This runs for every guarded row, and nearly always finds nothing. SnapshotSelf costs nothing to take,
// and gives a serializable transaction no predicate lock, which the key's lock makes needless.
void visit_rows(Oid table, const std::vector<core::Digest>& hashes,
                const std::function<void(const core::Digest&, const TupleTableSlot&)>& visit) {
  const pg::OpenRelation rows(table, AccessShareLock);
  const pg::OpenRelation index(primary_key_of(rows.get()), AccessShareLock);
  for (const core::Digest& hash : hashes) {
    HashDatum wanted{0, hash};
    SET_VARSIZE(&wanted, sizeof wanted);
    ScanKeyData condition;
    IndexScanDesc cursor = nullptr;
    TupleTableSlot* row = nullptr;
    const auto fetch_next = [&] {
      if (cursor == nullptr) {
        ScanKeyInit(&condition, 1, BTEqualStrategyNumber, F_BYTEAEQ, PointerGetDatum(&wanted));
        cursor = pg::compat::begin_index_scan(rows.get(), index.get(), SnapshotSelf, 1);
        index_rescan(cursor, &condition, 1, nullptr, 0);
      }
      while (index_getnext_tid(cursor, ForwardScanDirection) != nullptr) {
        if (row == nullptr) row = table_slot_create(rows.get(), nullptr);
        if (!index_fetch_heap(cursor, row)) continue;
        slot_getallattrs(row);
        return true;
      }
      if (row != nullptr) ExecDropSingleTupleTableSlot(row);
      index_endscan(cursor);
      return false;
    };
    while (pg::guard(fetch_next)) visit(hash, *row);
  }
}

}  // namespace erasure::fence
