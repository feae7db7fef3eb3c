#include "erasure/sweep/index_probe.hpp"

#include <algorithm>
#include <optional>

#include "erasure/pg/compat.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/sweep/heap.hpp"

extern "C" {
#include "access/nbtree.h"
#include "access/relscan.h"
#include "catalog/pg_am_d.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/tuplesort.h"
}

namespace erasure::sweep {
namespace {

using Column = IndexProbe::Column;

// A descent from the index's root costs about as much as stepping over this many entries.
constexpr int kEntriesPerDescent = 32;
constexpr int kMostCredit = 16 * kEntriesPerDescent;
constexpr size_t kFewestKeysToMerge = 32;
constexpr size_t kMostDescentsInARow = 1024;

bool is_integer(Oid type) {
  return type == INT8OID || type == INT4OID || type == INT2OID;
}

int64_t as_integer(Oid type, Datum value) {
  if (type == INT8OID) return DatumGetInt64(value);
  return type == INT4OID ? DatumGetInt32(value) : DatumGetInt16(value);
}

std::optional<Column> fit(Relation index, int position, const catalog::Test& test, size_t term) {
  const Oid family = index->rd_opfamily[position];
  if (pg::call(get_op_opfamily_strategy, test.equality, family) != BTEqualStrategyNumber) return std::nullopt;
  Column column{term, InvalidOid, InvalidOid, test.equality};
  pg::call(op_input_types, test.equality, &column.column_type, &column.value_type);
  const Oid collation = index->rd_indcollation[position];
  if (column.column_type != index->rd_opcintype[position] ||
      !pg::call(IsBinaryCoercible, test.value_as_text ? TEXTOID : test.value_type, column.value_type) ||
      (collation != test.collation &&
       catalog::comparison_collation(collation, test.collation) != collation)) {
    return std::nullopt;
  }
  return column;
}

// Walks the index for one set of keys. Dense keys are merged with a range scan, which reads each index
// page once; where they are sparse it descends for each. It holds nothing that needs a destructor.
class Cursor {
 public:
  Cursor(Relation table, Relation index, const std::vector<Column>& columns, const Keys& keys,
         Snapshot snapshot)
      : index_(index),
        columns_(columns.data()),
        width_(static_cast<int>(columns.size())),
        keys_(&keys),
        count_(keys.size()),
        scan_(pg::compat::begin_index_scan(table, index, snapshot, width_)) {
    for (int i = 0; i < width_; ++i) init_key(&equal_[i], i, BTEqualStrategyNumber, columns_[i].equality);
    if (width_ == 1 && count_ >= kFewestKeysToMerge) prepare_merge();
  }

  // Returns how many addresses it wrote; fewer than `room` once there are no more.
  size_t fill(RowId* rows, size_t room) {
    size_t filled = 0;
    while (filled < room && next_ < count_) {
      if (!is_open_) open();
      const ItemPointerData* entry = index_getnext_tid(scan_, ForwardScanDirection);
      if (entry == nullptr) {
        next_ = is_merging_ ? count_ : next_ + 1;
        is_open_ = false;
      } else if (!is_merging_ || merge_entry()) {
        rows[filled++] = row_id(*entry);
      }
    }
    return filled;
  }

  void close() {
    index_endscan(scan_);
    if (sorter_ != nullptr) tuplesort_end(sorter_);
  }

 private:
  void init_key(ScanKey key, int position, StrategyNumber strategy, Oid op) const {
    ScanKeyEntryInitialize(key, 0, static_cast<AttrNumber>(position + 1), strategy,
                           columns_[position].value_type, index_->rd_indcollation[position], get_opcode(op),
                           0);
  }

  void prepare_merge() {
    const Column& column = columns_[0];
    const Oid family = index_->rd_opfamily[0];
    const Oid at_least =
        get_opfamily_member(family, column.column_type, column.value_type, BTGreaterEqualStrategyNumber);
    const Oid less = get_opfamily_member(family, column.value_type, column.value_type, BTLessStrategyNumber);
    const Oid compare = get_opfamily_proc(family, column.column_type, column.value_type, BTORDER_PROC);
    // An index stores a name as a C string, and a polymorphic type does not say how to copy a value.
    if (!OidIsValid(at_least) || !OidIsValid(less) || !OidIsValid(compare) || column.column_type == NAMEOID ||
        get_typtype(column.value_type) == TYPTYPE_PSEUDO || (index_->rd_indoption[0] & INDOPTION_DESC) != 0) {
      return;
    }
    init_key(&at_least_, 0, BTGreaterEqualStrategyNumber, at_least);
    fmgr_info(compare, &compare_);
    are_integers_ = is_integer(column.column_type) && is_integer(column.value_type);
    sort_keys(less);
    scan_->xs_want_itup = true;
  }

  void sort_keys(Oid less) {
    const Oid type = columns_[0].value_type;
    const Datum* values = keys_->columns[0].data();
    sorted_ = static_cast<Datum*>(palloc(count_ * sizeof(Datum)));
    if (are_integers_) {
      const auto in_order = [type](Datum a, Datum b) { return as_integer(type, a) < as_integer(type, b); };
      std::copy_n(values, count_, sorted_);
      if (!std::is_sorted(sorted_, sorted_ + count_, in_order))
        std::sort(sorted_, sorted_ + count_, in_order);
      return;
    }
    // The keys already fit in work_mem; the sort's own arrays take a few times that.
    const int kilobytes = std::min(work_mem, 65536) * 8;
    sorter_ = tuplesort_begin_datum(type, less, index_->rd_indcollation[0], false, kilobytes, nullptr,
                                    TUPLESORT_NONE);
    for (size_t i = 0; i < count_; ++i) tuplesort_putdatum(sorter_, values[i], false);
    tuplesort_performsort(sorter_);
    for (size_t i = 0; i < count_; ++i) sorted_[i] = pg::compat::next_sorted_datum(sorter_);
  }

  void open() {
    CHECK_FOR_INTERRUPTS();
    is_open_ = true;
    is_merging_ = sorted_ != nullptr && next_ >= merge_from_;
    if (is_merging_) {
      merged_from_ = next_;
      credit_ = 2 * kEntriesPerDescent;
      at_least_.sk_argument = sorted_[next_];
      index_rescan(scan_, &at_least_, 1, nullptr, 0);
      return;
    }
    for (int i = 0; i < width_; ++i) {
      equal_[i].sk_argument = sorted_ != nullptr ? sorted_[next_] : keys_->columns[columns_[i].term][next_];
    }
    index_rescan(scan_, equal_, width_, nullptr, 0);
  }

  int compare(Datum entry, Datum key) {
    if (!are_integers_)
      return DatumGetInt32(FunctionCall2Coll(&compare_, index_->rd_indcollation[0], entry, key));
    const int64_t left = as_integer(columns_[0].column_type, entry);
    const int64_t right = as_integer(columns_[0].value_type, key);
    return static_cast<int>(left > right) - static_cast<int>(left < right);
  }

  // Whether the entry under the range scan has one of the keys.
  bool merge_entry() {
    bool is_null = false;
    const Datum entry = index_getattr(scan_->xs_itup, 1, scan_->xs_itupdesc, &is_null);
    int order = 0;
    while (next_ < count_ && (order = compare(entry, sorted_[next_])) > 0) {
      ++next_;
      credit_ = std::min(credit_ + kEntriesPerDescent, kMostCredit);
    }
    if (order < 0 && --credit_ < 0) {
      // The next key is far off. If that came soon, the keys are sparse here: wait longer each time.
      descents_ =
          next_ - merged_from_ >= kFewestKeysToMerge ? 0 : std::min(2 * descents_ + 4, kMostDescentsInARow);
      merge_from_ = next_ + descents_;
      is_open_ = false;
    }
    return order == 0;
  }

  Relation index_;
  const Column* columns_;
  int width_;
  const Keys* keys_;
  size_t count_;
  IndexScanDesc scan_;
  ScanKeyData equal_[INDEX_MAX_KEYS];
  size_t next_ = 0;
  bool is_open_ = false;

  Datum* sorted_ = nullptr;  // null if the keys are not to be merged
  Tuplesortstate* sorter_ = nullptr;
  ScanKeyData at_least_{};
  FmgrInfo compare_{};
  bool are_integers_ = false;
  bool is_merging_ = false;
  int credit_ = 0;
  size_t merged_from_ = 0;
  size_t merge_from_ = 0;
  size_t descents_ = 0;
};

}  // namespace

std::unique_ptr<IndexProbe> IndexProbe::choose(Relation table, const catalog::Match& match) {
  if (match.has_condition()) return nullptr;
  std::vector<AttrNumber> numbers;
  for (const catalog::Test& test : match.tests) {
    if (test.term->column.empty() || test.term_is_array || test.term_as_text) return nullptr;
    numbers.push_back(pg::call(get_attnum, RelationGetRelid(table), test.term->column.c_str()));
  }
  std::vector<catalog::Index> indexes = catalog::indexes_of(table);
  std::ranges::sort(indexes, {}, [](const catalog::Index& index) { return index.columns.size(); });
  for (const catalog::Index& index : indexes) {
    if (index.columns.size() < numbers.size() ||
        !std::is_permutation(numbers.begin(), numbers.end(), index.columns.begin()) ||
        (index.partial && !catalog::only_skips_nulls(index, index.columns[0]))) {
      continue;
    }
    auto probe = std::make_unique<IndexProbe>(table, index.oid);
    if (probe->index_->rd_rel->relam != BTREE_AM_OID) continue;
    for (size_t position = 0; position < numbers.size(); ++position) {
      const size_t term = std::ranges::find(numbers, index.columns[position]) - numbers.begin();
      const auto column = fit(probe->index_.get(), static_cast<int>(position), match.tests[term], term);
      if (column && std::ranges::count(numbers, numbers[term]) == 1) probe->columns_.push_back(*column);
    }
    if (probe->columns_.size() == numbers.size()) return probe;
  }
  return nullptr;
}

void IndexProbe::run(const Keys& keys, Snapshot snapshot, size_t limit,
                     const std::function<void(RowIds&)>& visit) const {
  constexpr size_t kFirstStep = 64;
  const pg::ScratchMemory scratch;
  std::optional<Cursor> cursor;
  pg::guard([&] { cursor.emplace(table_, index_.get(), columns_, keys, snapshot); });
  RowIds rows;
  for (bool has_more = true; has_more;) {
    const size_t before = rows.size();
    const size_t room = std::min(std::max(before, kFirstStep), limit - before);
    rows.resize(before + room);
    const size_t filled = pg::guard([&] { return cursor->fill(&rows[before], room); });
    rows.resize(before + filled);
    has_more = filled == room;
    if (!has_more) pg::guard([&] { cursor->close(); });
    if (!rows.empty() && (!has_more || rows.size() == limit)) {
      visit(rows);
      rows.clear();
    }
  }
}

}  // namespace erasure::sweep
