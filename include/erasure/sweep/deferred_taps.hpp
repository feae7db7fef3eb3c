#pragma once

#include <vector>

#include "erasure/pg/memory.hpp"
#include "erasure/sweep/sweep.hpp"

namespace erasure::sweep {

// Stands in for taps during work that may be rolled back, and hands the values on afterwards.
class DeferredTaps : pg::Pinned {
 public:
  explicit DeferredTaps(const std::vector<Tap>& taps);

  const std::vector<Tap>& taps() const { return stand_ins_; }
  void deliver();

 private:
  struct Row {
    const Tap* tap;
    Datum* values;
    bool* nulls;
  };
  void record(const Tap& tap, const Datum* values, const bool* nulls);

  pg::Memory memory_;
  std::vector<Tap> stand_ins_;
  std::vector<Row> rows_;
};

}  // namespace erasure::sweep
