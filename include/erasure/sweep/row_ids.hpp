// Row addresses as integers, which sort in page order.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

namespace erasure::sweep {

using RowId = uint64_t;
using RowIds = std::vector<RowId>;

constexpr RowId row_id(uint32_t block, uint16_t offset) {
  return RowId{block} << 16U | offset;
}
constexpr uint32_t block_of(RowId row) {
  return static_cast<uint32_t>(row >> 16U);
}
constexpr uint16_t offset_of(RowId row) {
  return static_cast<uint16_t>(row);
}

// A bitmap whose size follows the pages touched, not the rows.
class RowSet {
 public:
  // Returns whether the row is new.
  bool insert(RowId row) {
    uint64_t& word = words_[row / kWordBits];
    const uint64_t before = word;
    word |= bit(row);
    return word != before;
  }

  bool contains(RowId row) const { return (word_at(row / kWordBits) & bit(row)) != 0; }

  void insert_all(const RowIds& rows) {
    for (const RowId row : rows) insert(row);
  }

  // Inserts the rows, and leaves only the new ones in `rows`. Both look each word up once for a run of rows.
  void insert_new(RowIds& rows) {
    uint64_t position = kNoWord;
    uint64_t* word = nullptr;
    std::erase_if(rows, [&](RowId row) {
      if (std::exchange(position, row / kWordBits) != row / kWordBits) word = &words_[position];
      return (std::exchange(*word, *word | bit(row)) & bit(row)) != 0;
    });
  }

  void remove_from(RowIds& rows) const {
    uint64_t position = kNoWord;
    uint64_t word = 0;
    std::erase_if(rows, [&](RowId row) {
      if (std::exchange(position, row / kWordBits) != row / kWordBits) word = word_at(position);
      return (word & bit(row)) != 0;
    });
  }

  // In no order.
  RowIds to_vector() const {
    RowIds rows;
    for (const auto& [position, word] : words_) {
      for (uint64_t rest = word; rest != 0; rest &= rest - 1)
        rows.push_back(position * kWordBits + __builtin_ctzll(rest));
    }
    return rows;
  }

 private:
  static constexpr uint64_t kWordBits = 64;
  static constexpr uint64_t kNoWord = ~uint64_t{0};
  static uint64_t bit(RowId row) { return uint64_t{1} << (row % kWordBits); }

  uint64_t word_at(uint64_t position) const {
    const auto word = words_.find(position);
    return word != words_.end() ? word->second : 0;
  }

  std::unordered_map<uint64_t, uint64_t> words_;
};

// Sorts, and drops duplicates.
void put_in_page_order(RowIds& rows);

// The rows of `all` that are not in `some`. Both are in page order.
RowIds without(const RowIds& all, const RowIds& some);

}  // namespace erasure::sweep
