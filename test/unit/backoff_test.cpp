#include "erasure/core/backoff.hpp"

#include <gtest/gtest.h>

#include <climits>
#include <set>

namespace erasure::core {
namespace {

using std::chrono::seconds;

const Backoff kBackoff{seconds(2), seconds(60)};

TEST(Backoff, DoublesUpToItsCeiling) {
  EXPECT_EQ(kBackoff.after(1, 1), seconds(2));
  EXPECT_EQ(kBackoff.after(3, 1), seconds(8));
  EXPECT_EQ(kBackoff.after(3, 0), seconds(4));
  EXPECT_EQ(kBackoff.after(6, 1), seconds(60));
  EXPECT_EQ(kBackoff.after(INT_MAX, 1), seconds(60));
}

TEST(Backoff, JitterSpreadsWaitsOverTheUpperHalf) {
  std::set<std::chrono::milliseconds> waits;
  for (int i = 0; i < 200; ++i) waits.insert(kBackoff.after(10));
  EXPECT_GT(waits.size(), 100U);
  EXPECT_GE(*waits.begin(), seconds(30));
  EXPECT_LE(*waits.rbegin(), seconds(60));
}

}  // namespace
}  // namespace erasure::core
