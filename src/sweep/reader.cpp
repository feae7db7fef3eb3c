#include "erasure/sweep/reader.hpp"

#include <algorithm>

#include "erasure/core/text.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/sweep/clauses.hpp"
#include "erasure/sweep/remote_snapshots.hpp"

extern "C" {
#include "access/tableam.h"
#include "storage/bufmgr.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace erasure::sweep {
namespace {

using catalog::Match;

// Few enough that their pages are still in shared buffers when the sweep comes back to them.
constexpr size_t kRowsInASlice = 4096;
constexpr size_t kFewKeys = 8;

class ViewSnapshot : pg::LatestSnapshot {
 public:
  ViewSnapshot(View view, CommandId baseline) : snapshot_(GetActiveSnapshot()) {
    if (view != View::now) snapshot_->curcid = baseline;
  }
  Snapshot get() const { return snapshot_; }

 private:
  Snapshot snapshot_;
};

template <typename Visit>
void for_each_slice(RowIds& ids, Visit visit) {
  put_in_page_order(ids);
  for (size_t first = 0; first < ids.size(); first += kRowsInASlice) {
    visit(std::span<const RowId>(ids).subspan(first, std::min(kRowsInASlice, ids.size() - first)));
  }
}

// Empty if a column has no stored value.
std::vector<AttrNumber> column_numbers(Relation leaf, const catalog::Key& key) {
  std::vector<AttrNumber> numbers;
  for (const catalog::Term& term : key.terms) {
    const AttrNumber number = pg::call(get_attnum, RelationGetRelid(leaf), term.column.c_str());
    const auto* column = number > 0 ? TupleDescAttr(RelationGetDescr(leaf), number - 1) : nullptr;
    if (column == nullptr ||
        (column->atttypid != term.type && pg::call(getBaseType, column->atttypid) != term.type)) {
      pg::raise(ERRCODE_T_R_SERIALIZATION_FAILURE,
                "a migration changed column \"" + term.column + "\" during the erasure");
    }
    if (column->attgenerated != '\0' && column->attgenerated != ATTRIBUTE_GENERATED_STORED) return {};
    numbers.push_back(number);
  }
  return numbers;
}

bool is_blank(Datum value, bool is_name) {
  const char* stored = DatumGetPointer(value);
  const std::string_view text =
      is_name ? std::string_view(stored) : std::string_view(VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored));
  return core::is_blank(text);
}

// The keys that can match. They may be in `storage`, and point into `keys`.
const Keys& without_blanks(const Match& match, const Keys& keys, Keys& storage) {
  if (!match.skips_blanks || keys.size() == 0) return keys;
  const bool is_name = match.tests[0].value_type == NAMEOID;
  storage.columns = keys.columns;
  std::erase_if(storage.columns[0], [&](Datum value) { return is_blank(value, is_name); });
  return storage;
}

void use_path(Statement& statement, const std::string& search_path) {
  if (!search_path.empty()) statement.search_path = search_path;
}

Statement query_on(const Rows& rows, const std::string& columns, const std::string& search_path) {
  Selection selection = select_rows(rows);
  selection.where.sql = "SELECT " + columns + " FROM " + selection.from + " WHERE " + selection.where.sql;
  use_path(selection.where, search_path);
  return std::move(selection.where);
}

// What narrow() starts from: a query for the addresses, or a remote table's WHERE clause.
Statement narrowing(const Rows& rows, const std::string& search_path) {
  Statement statement = rows.is_remote() ? rows.where : query_on(rows, "ctid", {});
  use_path(statement, search_path);
  return statement;
}

}  // namespace

OpenTable::OpenTable(Oid oid, LOCKMODE lock) : oid(oid), relation(oid, lock) {
  for (const Oid leaf : catalog::leaves_of(oid, lock)) {
    Relation opened = leaves.try_emplace(leaf, leaf, NoLock).first->second.get();
    if (opened->rd_rel->relkind != RELKIND_RELATION || opened->rd_tableam != GetHeapamTableAmRoutine())
      is_remote = true;
  }
}

const OpenTable& Reader::open(Oid table) {
  const OpenTable& opened = tables_.try_emplace(table, table, lock_).first->second;
  if (opened.is_remote) note_remote_snapshot();
  return opened;
}

const Reader::Route& Reader::route(const OpenTable& table, const Match& match) {
  Operators operators{};
  for (size_t i = 0; i < std::min(operators.size(), match.tests.size()); ++i)
    operators[i] = match.tests[i].equality;
  const auto [entry, is_new] = routes_.try_emplace({match.key, operators});
  Route& route = entry->second;
  if (!is_new || table.is_remote) return route;
  // A statement can prune partitions by their key, where a probe would try each.
  bool can_probe = table.leaves.size() < 2 || !catalog::is_partitioned_by(table.oid, match.key->columns);
  for (auto leaf = table.leaves.begin(); can_probe && leaf != table.leaves.end(); ++leaf) {
    route.probes.emplace_back(leaf->second.get(), IndexProbe::choose(leaf->second.get(), match));
    can_probe = route.probes.back().second != nullptr;
  }
  if (!can_probe) {
    route.probes.clear();
    route.is_indexed = catalog::is_indexed(match);
  }
  return route;
}

bool Reader::must_scan(const Match& match) {
  const OpenTable& table = open(match.table());
  return !table.is_remote && !route(table, match).is_indexed;
}

void Reader::time_scan(const std::function<void()>& scan) const {
  const auto start = std::chrono::steady_clock::now();
  scan();
  if (scan_time != nullptr) *scan_time += std::chrono::steady_clock::now() - start;
}

void Reader::run(const Statement& statement, View view, const ValuesSink& sink) const {
  const ViewSnapshot snapshot(view, view == View::first ? first_baseline_ : baseline);
  statement.select(snapshot.get(), sink);
}

void Reader::run_for_rows(const OpenTable& table, Statement where, const std::string& tail, View view,
                          const RowsVisitor& visit) const {
  if (table.is_remote) return visit({&table, view, nullptr, {}, std::move(where)});
  where.sql = "SELECT tableoid, ctid FROM " + catalog::from_item(table.oid) + " WHERE " + where.sql + tail;
  std::map<Oid, RowIds> found;
  size_t count = 0;
  const auto hand_over = [&] {
    for (auto& [leaf, ids] : std::exchange(found, {})) {
      const auto relation = table.leaves.find(leaf);
      if (relation == table.leaves.end()) {
        pg::raise(ERRCODE_T_R_SERIALIZATION_FAILURE, "a partition was attached during the erasure");
      }
      for_each_slice(ids, [&](std::span<const RowId> slice) {
        visit({&table, view, relation->second.get(), {slice.begin(), slice.end()}, {}});
      });
    }
  };
  const auto read = [&] {
    run(where, view, [&](const Datum* values, const bool* /*nulls*/) {
      found[DatumGetObjectId(values[0])].push_back(address_in(values[1]));
      if (++count % most_rows_at_once == 0) hand_over();
    });
  };
  where.access == Access::one_scan ? time_scan(read) : read();
  hand_over();
}

void Reader::search(const Match& match, const Keys& any_keys, View view, bool check_rows,
                    const RowsVisitor& visit_any) {
  Keys storage;
  const Keys& keys = without_blanks(match, any_keys, storage);
  if (keys.size() == 0) return;
  const pg::ScratchMemory scratch;
  const OpenTable& table = open(match.table());
  const Route& way = route(table, match);
  const auto visit = [&](Rows rows) {
    if (rows.is_known_empty()) return;
    if (!OidIsValid(match.partition) || rows.is_remote() ||
        catalog::is_within(RelationGetRelid(rows.leaf), match.partition)) {
      visit_any(std::move(rows));
    }
  };

  if (way.probes.empty()) {
    Statement where;
    where.role = table.owner();
    where.search_path = match.search_path();
    const bool is_few = keys.size() <= kFewKeys;
    where.access = !way.is_indexed              ? Access::one_scan
                   : is_few && !table.is_remote ? Access::few_keys
                                                : Access::many_keys;
    where.sql = match_sql(match, keys, is_few || table.is_remote ? Form::list : Form::join, where);
    if (match.has_condition()) where.sql += " AND " + match.condition->sql;
    return run_for_rows(table, std::move(where), {}, view, visit);
  }

  const bool needs_text = std::ranges::any_of(match.tests, &catalog::Test::value_as_text);
  const Keys converted = needs_text ? convert_keys(match, keys) : Keys{};
  const ViewSnapshot snapshot(view, baseline);
  for (const auto& way_in : way.probes) {
    Relation leaf = way_in.first;
    way_in.second->run(needs_text ? converted : keys, snapshot.get(), most_rows_at_once, [&](RowIds& ids) {
      if (!check_rows) return visit({&table, view, leaf, ids, {}});
      for_each_slice(ids, [&](std::span<const RowId> slice) {
        visit({&table, view, leaf, heap::visible(leaf, slice, snapshot.get()), {}});
      });
    });
  }
}

void Reader::find(const Match& match, const Keys& keys, View view, const RowsVisitor& visit) {
  search(match, keys, view, true, visit);
}

void Reader::find_candidates(const Match& match, const Keys& keys, const RowsVisitor& visit) {
  search(match, keys, View::before, false, visit);
}

void Reader::find_where(Oid table, const catalog::Fragment& condition, int64_t limit,
                        const RowsVisitor& visit) {
  const OpenTable& opened = open(table);
  Statement where{
      condition.empty() ? "true" : condition.sql, {}, Access::any, opened.owner(), condition.search_path};
  const std::string tail = " LIMIT " + where.add(limit);
  run_for_rows(opened, std::move(where), tail, View::before, visit);
}

Rows Reader::revisit(Oid table, Oid leaf, RowIds candidates) {
  const OpenTable& opened = open(table);
  const auto found = opened.leaves.find(leaf);
  if (opened.is_remote || found == opened.leaves.end()) return Rows::none(opened);
  Relation relation = found->second.get();
  // Vacuum may have cut the table short since.
  const BlockNumber blocks = pg::call(RelationGetNumberOfBlocksInFork, relation, MAIN_FORKNUM);
  std::erase_if(candidates, [&](RowId row) { return block_of(row) >= blocks; });
  const ViewSnapshot snapshot(View::before, baseline);
  return {&opened, View::before, relation, heap::visible(relation, candidates, snapshot.get()), {}};
}

Rows Reader::take_unchanged(Rows& rows) const {
  const ViewSnapshot snapshot(View::first, first_baseline_);
  Rows unchanged = rows.with(heap::visible(rows.leaf, rows.ids, snapshot.get()));
  unchanged.view = View::first;
  rows.ids = without(rows.ids, unchanged.ids);
  return unchanged;
}

Rows Reader::narrow(const Rows& rows, Statement where, const std::string& test) const {
  Rows narrowed = rows.with({});
  where.sql += " AND " + test;
  if (rows.is_remote()) {
    narrowed.where = std::move(where);
    return narrowed;
  }
  run(where, rows.view,
      [&](const Datum* values, const bool* /*nulls*/) { narrowed.ids.push_back(address_in(values[0])); });
  put_in_page_order(narrowed.ids);
  return narrowed;
}

Rows Reader::take_matching(Rows& rows, const catalog::Fragment& condition) const {
  if (rows.is_known_empty()) return rows;
  if (condition.empty()) return std::exchange(rows, Rows::none(*rows.table));
  const pg::ScratchMemory scratch;
  // IS TRUE keeps the planner from an index on the condition, which would lose the addresses.
  Rows matching = narrow(rows, narrowing(rows, condition.search_path),
                         condition.sql + (rows.is_remote() ? "" : " IS TRUE"));
  if (rows.is_remote()) {
    rows.where.sql += " AND " + condition.sql + " IS NOT TRUE";
    use_path(rows.where, condition.search_path);
  } else {
    rows.ids = without(rows.ids, matching.ids);
  }
  return matching;
}

Rows Reader::among(const Rows& rows, const Match& match, const Keys& any_keys) const {
  Keys storage;
  const Keys& keys = without_blanks(match, any_keys, storage);
  if (rows.is_known_empty() || keys.size() == 0) return Rows::none(*rows.table);
  const pg::ScratchMemory scratch;
  Statement where = narrowing(rows, match.key->search_path);
  const bool is_few = keys.size() <= kFewKeys || match.tests[0].term_is_array;
  if (!is_few) where.access = Access::address_and_keys;
  const std::string test = match_sql(match, keys, is_few ? Form::list : Form::join, where);
  return narrow(rows, std::move(where), is_few ? "(" + test + ") IS TRUE" : test);
}

void Reader::drop_among(Rows& rows, const Match& match, KeySet& keys) const {
  keys.for_each_chunk(
      [&](const Keys& chunk) { rows.ids = without(rows.ids, among(rows, match, chunk).ids); });
}

Rows Reader::matching(const Rows& rows, const Match& match, const Keys& keys) const {
  Rows found = among(rows, match, keys);
  return match.has_condition() ? take_matching(found, *match.condition) : found;
}

int64_t Reader::count_naming_others(Rows& rows, const Match& match, const Keys& keys) const {
  if (rows.is_known_empty()) return 0;
  const pg::ScratchMemory scratch;
  Statement where = narrowing(rows, match.search_path());
  std::string test = match.has_condition() ? match.condition->sql : "true";
  for (const catalog::Term& term : match.key->terms) test += " AND " + term.sql + " IS NOT NULL";
  if (match.skips_blanks)
    test += " AND pg_catalog.btrim((" + match.key->terms[0].sql +
            ")::pg_catalog.text) OPERATOR(pg_catalog.<>) ''";
  if (keys.size() > 0) test += " AND NOT (" + match_sql(match, keys, Form::list, where) + ")";
  const Rows others = narrow(rows, std::move(where), "(" + test + ") IS TRUE");
  const int64_t found = count(others);
  if (found > 0) rows = rows.is_remote() ? Rows::none(*rows.table) : rows.with(without(rows.ids, others.ids));
  return found;
}

void Reader::classify(const catalog::Edge& edge, Rows rows,
                      const std::function<void(const catalog::Step&, Rows)>& visit) const {
  for (const catalog::Step& step : edge.steps) {
    Rows matching = take_matching(rows, step.condition);
    if (!matching.is_known_empty()) visit(step, std::move(matching));
  }
}

void Reader::project(const Rows& rows, const catalog::Key& key, const RowSink& sink) const {
  if (rows.is_known_empty()) return;
  if (!rows.is_remote() && key.is_plain()) {
    const std::vector<AttrNumber> numbers = column_numbers(rows.leaf, key);
    if (!numbers.empty()) return heap::read(rows.leaf, rows.ids, numbers, sink);
  }
  const pg::ScratchMemory scratch;
  std::string columns = "ctid";
  for (const catalog::Term& term : key.terms) columns += ", " + term.sql;
  run(query_on(rows, columns, key.search_path), rows.view,
      [&](const Datum* values, const bool* nulls) { sink(address_in(values[0]), values + 1, nulls + 1); });
}

void Reader::collect(const Rows& rows, const catalog::Key& key, KeySet& into) const {
  project(rows, key, [&](RowId /*row*/, const Datum* values, const bool* nulls) { into.add(values, nulls); });
}

void Reader::collect_references(const Rows& rows, const catalog::Edge& edge, KeySet& into) const {
  if (!edge.is_array()) return collect(rows, edge.child, into);
  project(rows, edge.child, [&](RowId /*row*/, const Datum* values, const bool* nulls) {
    if (nulls[0]) return;
    const pg::ScratchMemory scratch;
    ArrayIterator elements =
        pg::guard([&] { return array_create_iterator(DatumGetArrayTypeP(values[0]), 0, nullptr); });
    Datum element = 0;
    bool is_null = false;
    while (pg::call(array_iterate, elements, &element, &is_null)) into.add(&element, &is_null);
  });
}

void Reader::identify(const Rows& rows, const std::function<void(Oid, RowId)>& visit) const {
  run(query_on(rows, "tableoid, ctid", {}), rows.view, [&](const Datum* values, const bool* /*nulls*/) {
    visit(DatumGetObjectId(values[0]), address_in(values[1]));
  });
}

int64_t Reader::count(const Rows& rows) const {
  auto found = static_cast<int64_t>(rows.ids.size());
  if (rows.is_remote()) identify(rows, [&](Oid /*leaf*/, RowId /*row*/) { ++found; });
  return found;
}

std::vector<Oid> types_of(const catalog::Key& key) {
  std::vector<Oid> types;
  for (const catalog::Term& term : key.terms) types.push_back(term.type);
  return types;
}

std::unique_ptr<KeySet> key_set_for(const catalog::Key& key) {
  return std::make_unique<KeySet>(types_of(key));
}

std::unique_ptr<KeySet> key_set_for(const Match& match) {
  std::vector<Oid> types;
  for (const catalog::Test& test : match.tests) types.push_back(test.value_type);
  return std::make_unique<KeySet>(types);
}

}  // namespace erasure::sweep
