#include "erasure/sweep/row_ids.hpp"

#include <algorithm>
#include <iterator>

namespace erasure::sweep {

void put_in_page_order(RowIds& rows) {
  if (!std::ranges::is_sorted(rows)) std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
}

RowIds without(const RowIds& all, const RowIds& some) {
  if (some.empty()) return all;
  RowIds rest;
  std::ranges::set_difference(all, some, std::back_inserter(rest));
  return rest;
}

}  // namespace erasure::sweep
