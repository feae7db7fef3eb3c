#pragma once

#include <chrono>

namespace erasure::core {

// Waits that double from `first` up to `ceiling`.
struct Backoff {
  std::chrono::milliseconds first = std::chrono::seconds(1);
  std::chrono::milliseconds ceiling = std::chrono::hours(1);

  // The wait after the given number of failures (1 for the first). `jitter`, from 0 to 1, places it between
  // half of the full wait and all of it, so that jobs that failed together do not return together.
  [[nodiscard]] std::chrono::milliseconds after(int failures, double jitter) const;

  // The same with random jitter.
  [[nodiscard]] std::chrono::milliseconds after(int failures) const;
};

}  // namespace erasure::core
