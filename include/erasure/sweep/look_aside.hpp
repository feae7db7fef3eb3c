// Stands in for a missing index during one walk, so that a long chain does not cost a scan for each level.
#pragma once

#include <memory>
#include <vector>

#include "erasure/sweep/reader.hpp"

namespace erasure::sweep {

// It lacks the rows that others commit later, and those past maintenance_work_mem: a scan must follow.
class LookAside : pg::Pinned {
 public:
  // Reads the table once. Null if an index serves the match, or its keys cannot be hashed.
  static std::unique_ptr<LookAside> build(Reader& reader, const catalog::Match& match);

  LookAside(Reader& reader, catalog::Match match) : reader_(reader), match_(std::move(match)) {}

  // Visits only rows that match, as Reader::find does under View::before.
  void find(const Keys& keys, const RowsVisitor& visit) const;

 private:
  struct Entry {
    uint32_t hash;
    Oid leaf;
    RowId row;
  };

  bool choose_hashes();
  void fill();
  uint32_t hash(const std::vector<Oid>& functions, const Datum* values) const;

  Reader& reader_;
  catalog::Match match_;
  std::vector<Oid> term_hashes_;
  std::vector<Oid> value_hashes_;
  std::vector<Entry> entries_;  // by hash
};

}  // namespace erasure::sweep
