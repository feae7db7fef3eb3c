#include "erasure/core/backoff.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace erasure::core {

std::chrono::milliseconds Backoff::after(int failures, double jitter) const {
  const double doubled = std::ldexp(static_cast<double>(first.count()), std::max(failures, 1) - 1);
  const double full = std::min(doubled, static_cast<double>(ceiling.count()));
  return std::chrono::milliseconds(std::llround(full * (1 + jitter) / 2));
}

std::chrono::milliseconds Backoff::after(int failures) const {
  static std::minstd_rand generator(std::random_device{}());
  return after(failures, std::uniform_real_distribution<>()(generator));
}

}  // namespace erasure::core
