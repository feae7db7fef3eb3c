// The steps that call a participant's own functions.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "erasure/jobs/step.hpp"
#include "erasure/operations/steps.hpp"

namespace erasure::operations {

// A number of rows that follows the time a batch may take.
class BatchSize {
 public:
  int32_t get(int timeouts) const;
  void shrink_to(int32_t rows) { rows_ = std::min(rows_, rows); }
  void adjust(int32_t used, std::chrono::steady_clock::duration took, std::chrono::microseconds budget);

 private:
  int32_t rows_ = 1000;
};

jobs::StepResult call_provision(const Run& run, Step& step);
jobs::StepResult call_verify(const Run& run, Step& step, const Participants& setup);
jobs::StepResult call_purge(const Run& run, Step& step, const jobs::StepInput& input, BatchSize& size);

}  // namespace erasure::operations
