#include "erasure/jobs/clock.hpp"

#include <array>
#include <ctime>

#include "erasure/pg/server.hpp"

extern "C" {
#include "utils/timestamp.h"
}

namespace erasure::jobs {

Instant now() {
  return GetCurrentTimestamp();
}

std::string to_rfc3339(Instant instant) {
  // A batch of completions asks for the same second again and again.
  static std::time_t formatted_second = 0;
  static std::array<char, 32> formatted{};
  const std::time_t second = timestamptz_to_time_t(instant);
  if (second != formatted_second) {
    std::tm parts{};
    std::strftime(formatted.data(), formatted.size(), "%Y-%m-%dT%H:%M:%S.", gmtime_r(&second, &parts));
    formatted_second = second;
  }
  return formatted.data() + std::to_string(USECS_PER_SEC + instant % USECS_PER_SEC).substr(1) + "Z";
}

}  // namespace erasure::jobs
