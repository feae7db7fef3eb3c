// Direct access to tables, for paths where a statement would cost more than the work.
#pragma once

#include <functional>
#include <initializer_list>

#include "erasure/pg/value.hpp"

extern "C" {
#include "access/htup_details.h"
#include "access/skey.h"
#include "storage/lockdefs.h"
#include "utils/rel.h"
#include "utils/snapshot.h"
}

namespace erasure::pg {

// An open table or index. Its lock is kept until the transaction ends.
class OpenRelation : Pinned {
 public:
  OpenRelation(Oid relation, LOCKMODE lock);
  ~OpenRelation() noexcept(false);

  Relation get() const { return relation_; }
  Relation operator->() const { return relation_; }

 private:
  Unwinding unwinding_;
  Relation relation_;
};

// A row during a scan. Columns count from 1.
struct Tuple {
  HeapTuple tuple;
  TupleDesc descriptor;

  Value operator[](int column) const;
};

// "Table column = value", compared by an equality function such as F_BYTEAEQ.
ScanKeyData equals(AttrNumber column, RegProcedure function, Datum value);

// Visits the rows of a catalog or of one of the extension's tables that match `keys`, through `index`
// if it is valid. A null snapshot means the catalog snapshot. `visit` returns false to stop.
void scan(Oid table, Oid index, std::initializer_list<ScanKeyData> keys, Snapshot snapshot,
          const std::function<bool(const Tuple&)>& visit);

// Inserts a row, every column in order, with its index entries. No defaults, checks or triggers apply.
void insert(Oid table, std::initializer_list<Value> cells);

}  // namespace erasure::pg
