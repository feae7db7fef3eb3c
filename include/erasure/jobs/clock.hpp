#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <string>

namespace erasure::jobs {

// The server's TimestampTz: microseconds since 2000.
using Instant = std::int64_t;

// -infinity and infinity.
inline constexpr Instant kDawn = std::numeric_limits<Instant>::min();
inline constexpr Instant kNever = std::numeric_limits<Instant>::max();

Instant now();

inline Instant from_now(std::chrono::microseconds delay) {
  return now() + delay.count();
}

// 2027-01-02T12:00:00.000000Z
std::string to_rfc3339(Instant instant);

}  // namespace erasure::jobs
