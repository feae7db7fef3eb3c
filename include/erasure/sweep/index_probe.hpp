// Looks up a set of keys in a B-tree index, without a statement.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "erasure/catalog/match.hpp"
#include "erasure/pg/table.hpp"
#include "erasure/sweep/key_set.hpp"
#include "erasure/sweep/row_ids.hpp"

namespace erasure::sweep {

class IndexProbe : pg::Pinned {
 public:
  // Null unless an index of this table answers the match exactly.
  static std::unique_ptr<IndexProbe> choose(Relation table, const catalog::Match& match);

  IndexProbe(Relation table, Oid index) : table_(table), index_(index, AccessShareLock) {}

  // Hands over the index's addresses, visible or not, in no order, at most `limit` at a time.
  void run(const Keys& keys, Snapshot snapshot, size_t limit,
           const std::function<void(RowIds&)>& visit) const;

  // One column of the index against one term of the keys.
  struct Column {
    size_t term;
    Oid column_type;
    Oid value_type;
    Oid equality;
  };

 private:
  Relation table_;
  pg::OpenRelation index_;
  std::vector<Column> columns_;
};

}  // namespace erasure::sweep
