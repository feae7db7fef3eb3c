// The settings that govern jobs. docs/operations.md describes each.
#pragma once

#include <chrono>

#include "erasure/core/backoff.hpp"

namespace erasure::jobs::settings {

void define();

std::chrono::milliseconds batch_time();
std::chrono::milliseconds step_timeout();
std::chrono::milliseconds poll_interval();
std::chrono::milliseconds max_replica_lag();  // zero: never wait
core::Backoff backoff();
bool purge_in_worker();
double purge_share();
int max_workers();

}  // namespace erasure::jobs::settings
