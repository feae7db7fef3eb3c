// The key values of swept rows, kept in memory up to work_mem and in a temporary file beyond.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "erasure/pg/boundary.hpp"

struct BufFile;

namespace erasure::sweep {

// Some keys, one vector of values for each term.
struct Keys {
  std::vector<std::vector<Datum>> columns;
  std::vector<uint64_t> storage;  // what the values that are passed by reference point into

  Keys() = default;
  Keys(Keys&&) = default;
  Keys& operator=(Keys&&) = default;

  size_t size() const { return columns.empty() ? 0 : columns[0].size(); }

  template <typename Visit>
  void for_each(Visit visit) const {
    std::vector<Datum> key(columns.size());
    for (size_t row = 0; row < size(); ++row) {
      for (size_t term = 0; term < key.size(); ++term) key[term] = columns[term][row];
      visit(key.data());
    }
  }
};

// Turns keys into words and back.
class KeyCodec {
 public:
  explicit KeyCodec(const std::vector<Oid>& types);

  bool has_null(const bool* nulls) const;
  void append(const Datum* values, std::vector<uint64_t>& words) const;
  Keys decode(std::vector<uint64_t> words) const;

 private:
  struct Layout {
    int16 length;
    bool by_value;
  };
  std::vector<Layout> layouts_;
};

// Keys are only ever appended, so each reader keeps its own position.
class KeySet : pg::Pinned {
 public:
  explicit KeySet(const std::vector<Oid>& types) : codec_(types) {}
  ~KeySet() noexcept(false);

  // A key with a NULL in it refers to nothing, and is left out.
  void add(const Datum* values, const bool* nulls = nullptr);

  size_t end() const { return spilled_ + words_.size(); }
  // As many keys as fit in memory, from `position`, which moves past them.
  Keys read(size_t& position);

  template <typename Visit>
  void for_each_chunk(Visit visit) {
    for (size_t position = 0; position < end();) visit(read(position));
  }

 private:
  void spill();

  pg::Unwinding unwinding_;
  KeyCodec codec_;
  std::vector<uint64_t> words_;
  BufFile* file_ = nullptr;
  size_t spilled_ = 0;
  std::vector<size_t> spill_ends_;
};

}  // namespace erasure::sweep
