#include "erasure/core/ordering.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace erasure::core {
namespace {

using Names = std::vector<std::string>;

TableDependencies edges(std::initializer_list<std::pair<TableId, TableId>> child_to_parent) {
  TableDependencies dependencies;
  for (const auto& [child, parent] : child_to_parent) dependencies.add(child, parent);
  return dependencies;
}

Names ordered(const std::vector<Claim>& claims, const TableDependencies& dependencies = {}) {
  Names names;
  for (const std::size_t index : order_claims(claims, dependencies)) names.push_back(claims[index].name);
  return names;
}

Names cycle_of(const std::vector<Claim>& claims, const TableDependencies& dependencies = {}) {
  Names steps;
  try {
    order_claims(claims, dependencies);
  } catch (const Contradiction& contradiction) {
    for (const Precedence& step : contradiction.cycle()) steps.push_back(step.first + "<" + step.second);
  }
  return steps;
}

TEST(Ordering, NamesBreakTies) {
  EXPECT_EQ(ordered({{"b", {}, {}}, {"c", {}, {}}, {"a", {}, {}}}), (Names{"a", "b", "c"}));
}

TEST(Ordering, FollowsAfter) {
  EXPECT_EQ(ordered({{"a", {"c"}, {}}, {"b", {}, {}}, {"c", {"b"}, {}}}), (Names{"b", "c", "a"}));
}

TEST(Ordering, ChildrenGoFirstThroughUnclaimedTables) {
  EXPECT_EQ(ordered({{"a", {}, {1}}, {"b", {}, {3}}}, edges({{3, 2}, {2, 1}})), (Names{"b", "a"}));
}

TEST(Ordering, ThoseAfterEveryoneAreOrderedAmongThemselves) {
  EXPECT_EQ(ordered({{"a", {"*", "b"}, {}}, {"b", {"*"}, {}}, {"c", {}, {}}}), (Names{"c", "b", "a"}));
}

TEST(Ordering, ASharedOrSelfReferringTableOrdersNobody) {
  EXPECT_EQ(ordered({{"a", {}, {1}}, {"b", {}, {1}}}, edges({{1, 1}})), (Names{"a", "b"}));
}

TEST(Ordering, ReportsOnlyTheCycle) {
  EXPECT_EQ(cycle_of({{"a", {"b"}, {}}, {"b", {"c"}, {}}, {"c", {"b"}, {}}}), (Names{"b<c", "c<b"}));
  EXPECT_EQ(cycle_of({{"a", {"a"}, {}}}), (Names{"a<a"}));
}

TEST(Ordering, AfterCannotOverrideAnEdge) {
  EXPECT_EQ(cycle_of({{"a", {"b"}, {2}}, {"b", {}, {1}}}, edges({{2, 1}})), (Names{"a<b", "b<a"}));
  EXPECT_EQ(cycle_of({{"a", {"*"}, {2}}, {"b", {}, {1}}}, edges({{2, 1}})), (Names{"a<b", "b<a"}));
}

TEST(Ordering, ReachEndsOnCycles) {
  const TableDependencies dependencies = edges({{2, 1}, {3, 2}, {2, 3}});
  EXPECT_EQ(dependencies.below({1}), (TableSet{2, 3}));
  EXPECT_EQ(dependencies.above({3}), (TableSet{1, 2, 3}));
}

TEST(Ordering, HonoursEveryConstraintOfRandomAcyclicSetUps) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    Names names{"a", "b", "c", "d", "e", "f", "g", "h"};
    std::shuffle(names.begin(), names.end(), random);
    std::vector<Claim> claims;
    TableDependencies dependencies;
    std::vector<std::pair<std::string, std::string>> required;
    for (TableId later = 0; later < names.size(); ++later) {
      claims.push_back({names[later], {}, {later}});
      for (TableId earlier = 0; earlier < later; ++earlier) {
        const auto kind = random() % 8;
        if (kind == 0) claims.back().after.push_back(names[earlier]);
        if (kind == 1) dependencies.add(earlier, later);
        if (kind <= 1) required.emplace_back(names[earlier], names[later]);
      }
    }
    const Names order = ordered(claims, dependencies);
    ASSERT_EQ(order.size(), names.size());
    for (const auto& [first, second] : required) {
      EXPECT_LT(std::find(order.begin(), order.end(), first), std::find(order.begin(), order.end(), second))
          << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace erasure::core
