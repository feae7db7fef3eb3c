#include "erasure/core/needles.hpp"

#include <gtest/gtest.h>

namespace erasure::core {
namespace {

TEST(Needles, SeeThroughCaseAndEscapes) {
  Needles needles({"Zoë", "a\"b", "€😀"}, {{"Ë", "ë"}});
  for (const char* text : {"ZOË", R"(zo\u00CB)", R"(\\u005aoë)", R"({"A\\\"B"})", R"(\u20ac\ud83d\ude00)"}) {
    EXPECT_TRUE(needles.found_in(text)) << text;
  }
  for (const char* text : {"", "zoe", "ab", "€"}) EXPECT_FALSE(needles.found_in(text)) << text;
}

TEST(Needles, ReadOnPastBrokenText) {
  Needles needles({"ann", "\\"}, {});
  for (const std::string text : {"\\", "\\u", "\\u12", "\\u-123", "\\ud83d", "\\ud83d\\", "\xf0"}) {
    EXPECT_FALSE(needles.found_in(text)) << text;
    EXPECT_TRUE(needles.found_in(text + "    ann")) << text;
  }
}

}  // namespace
}  // namespace erasure::core
