#include "erasure/sweep/look_aside.hpp"

#include <algorithm>

#include "erasure/pg/memory.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/sweep/clauses.hpp"

extern "C" {
#include "common/hashfn.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
}

namespace erasure::sweep {

std::unique_ptr<LookAside> LookAside::build(Reader& reader, const catalog::Match& match) {
  if (!reader.must_scan(match)) return nullptr;
  auto built = std::make_unique<LookAside>(reader, match);
  if (!built->choose_hashes()) return nullptr;
  reader.time_scan([&] { built->fill(); });
  return built;
}

bool LookAside::choose_hashes() {
  return std::ranges::all_of(match_.tests, [&](const catalog::Test& test) {
    Oid& of_term = term_hashes_.emplace_back();
    Oid& of_value = value_hashes_.emplace_back();
    return !test.term_is_array && !test.term_as_text && pg::guard([&] {
      Oid left = InvalidOid;
      Oid right = InvalidOid;
      op_input_types(test.equality, &left, &right);
      return IsBinaryCoercible(test.term->type, left) &&
             IsBinaryCoercible(test.value_as_text ? TEXTOID : test.value_type, right) &&
             op_hashjoinable(test.equality, test.term->type) &&
             get_op_hash_functions(test.equality, &of_term, &of_value);
    });
  });
}

uint32_t LookAside::hash(const std::vector<Oid>& functions, const Datum* values) const {
  return pg::guard([&] {
    uint32_t combined = 0;
    for (size_t i = 0; i < functions.size(); ++i) {
      const Datum one = OidFunctionCall1Coll(functions[i], match_.tests[i].collation, values[i]);
      combined = hash_combine(combined, DatumGetUInt32(one));
    }
    return combined;
  });
}

void LookAside::fill() {
  const pg::ScratchMemory scratch;
  std::vector<std::string> tests;
  if (match_.has_condition()) tests.push_back(match_.condition->sql);
  for (const catalog::Term& term : match_.key->terms) tests.push_back(term.sql + " IS NOT NULL");
  const auto most = static_cast<int64_t>(maintenance_work_mem * size_t{1024} / sizeof(Entry));
  reader_.find_where(
      match_.table(), {pg::join(tests, " AND "), {}, match_.search_path()}, most, [&](const Rows& rows) {
        const pg::ScratchMemory for_hashing;
        reader_.project(rows, *match_.key, [&](RowId row, const Datum* values, const bool* nulls) {
          if (std::none_of(nulls, nulls + term_hashes_.size(), std::identity()))
            entries_.push_back({hash(term_hashes_, values), RelationGetRelid(rows.leaf), row});
        });
      });
  std::ranges::sort(entries_, {}, &Entry::hash);
}

void LookAside::find(const Keys& keys, const RowsVisitor& visit) const {
  const pg::ScratchMemory scratch;
  std::vector<uint32_t> hashes;
  convert_keys(match_, keys).for_each([&](const Datum* key) { hashes.push_back(hash(value_hashes_, key)); });
  std::ranges::sort(hashes);
  hashes.erase(std::unique(hashes.begin(), hashes.end()), hashes.end());

  std::map<Oid, RowIds> candidates;
  for (const uint32_t wanted : hashes) {
    for (const Entry& entry : std::ranges::equal_range(entries_, wanted, {}, &Entry::hash))
      candidates[entry.leaf].push_back(entry.row);
  }
  for (auto& [leaf, ids] : candidates) {
    put_in_page_order(ids);
    Rows rows = reader_.matching(reader_.revisit(match_.table(), leaf, std::move(ids)), match_, keys);
    if (!rows.is_known_empty()) visit(std::move(rows));
  }
}

}  // namespace erasure::sweep
