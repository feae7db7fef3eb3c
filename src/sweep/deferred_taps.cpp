#include "erasure/sweep/deferred_taps.hpp"

extern "C" {
#include "utils/datum.h"
#include "utils/lsyscache.h"
}

namespace erasure::sweep {

DeferredTaps::DeferredTaps(const std::vector<Tap>& taps) {
  for (const Tap& tap : taps) {
    if (tap.tentative) {
      stand_ins_.push_back(tap);
      continue;
    }
    stand_ins_.push_back({tap.key, tap.actions, [this, &tap](const Datum* values, const bool* nulls) {
                            record(tap, values, nulls);
                          }});
  }
}

void DeferredTaps::record(const Tap& tap, const Datum* values, const bool* nulls) {
  const pg::InMemory memory(memory_.get());
  const size_t width = tap.key.terms.size();
  rows_.push_back(pg::guard([&] {
    const Row row{&tap, static_cast<Datum*>(palloc(width * sizeof(Datum))),
                  static_cast<bool*>(palloc(width))};
    for (size_t i = 0; i < width; ++i) {
      int16 length = 0;
      bool by_value = false;
      get_typlenbyval(tap.key.terms[i].type, &length, &by_value);
      row.nulls[i] = nulls[i];
      row.values[i] = nulls[i] ? 0 : datumCopy(values[i], by_value, length);
    }
    return row;
  }));
}

void DeferredTaps::deliver() {
  const pg::LatestSnapshot snapshot;  // for toasted values
  const pg::ScratchMemory scratch;
  for (const Row& row : rows_) row.tap->sink(row.values, row.nulls);
}

}  // namespace erasure::sweep
