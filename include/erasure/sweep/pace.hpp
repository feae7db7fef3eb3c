// Learns how many rows of an edge fit in a given time, and how much hangs below each.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace erasure::sweep {

class Pace {
 public:
  using Seconds = std::chrono::duration<double>;

  // How many rows to try. It starts from one, for the first may have a slow trigger.
  size_t slice(Seconds time) const {
    if (seconds_per_row_ == 0) return 1;
    const double fitting = time.count() / (seconds_per_row_ * fan_out_);
    return static_cast<size_t>(std::clamp(fitting, 1.0, static_cast<double>(ceiling_)));
  }

  // How many rows below them are too many.
  int64_t budget(Seconds time) const {
    const double fitting = seconds_per_row_ == 0 ? 0 : 2 * time.count() / seconds_per_row_;
    return std::max(static_cast<int64_t>(fitting), least_budget_);
  }

  // Such parents are few and far apart: going table by table below them visits each page once.
  bool is_heavy() const { return fan_out_ > kHeavyFanOut; }

  // What a slice spends on tables with no index, whatever its size.
  Seconds scan_time() const { return scan_time_; }

  void record(size_t slice, int64_t rows_changed, Seconds elapsed, Seconds scan_time) {
    const auto rows = static_cast<double>(std::max(rows_changed, static_cast<int64_t>(slice)));
    ceiling_ = std::min(std::max(ceiling_, slice * kGrowth), kMostRows);
    // Candidates that had gone already say nothing about the cost of those that have not.
    if (rows_changed == 0 && seconds_per_row_ > 0) return;
    scan_time_ = scan_time;
    seconds_per_row_ = std::max((elapsed - scan_time).count(), kLeastSeconds) / rows;
    fan_out_ = rows / static_cast<double>(slice);
  }

  // After a slice was too much. A single row cannot be split, so it gets more room instead.
  void shrink(size_t slice) {
    ceiling_ = std::max<size_t>(slice / 2, 1);
    if (slice == 1) least_budget_ = std::min(least_budget_ * int64_t{kGrowth}, kNoBudget);
  }

 private:
  static constexpr size_t kGrowth = 8;
  static constexpr size_t kMostRows = size_t{1} << 17U;
  static constexpr double kHeavyFanOut = 256;
  static constexpr double kLeastSeconds = 1e-6;
  static constexpr int64_t kNoBudget = int64_t{1} << 56U;

  double seconds_per_row_ = 0;
  Seconds scan_time_{};
  double fan_out_ = 1;
  size_t ceiling_ = 1;
  int64_t least_budget_ = 1024;
};

}  // namespace erasure::sweep
