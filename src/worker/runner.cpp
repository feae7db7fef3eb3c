#include "erasure/worker/runner.hpp"

#include <algorithm>

#include "erasure/jobs/settings.hpp"

namespace erasure::worker {

Runner::Runner(Transactions& transactions, jobs::Lane lane) : transactions_(transactions) {
  lanes_.push_back(lane == jobs::Lane::kAccounts ? make_account_lane(transactions, calls_, {})
                                                 : make_step_lane(transactions, calls_, {}, false));
}

Runner::Runner(Transactions& transactions, std::optional<jobs::OperationId> only)
    : transactions_(transactions) {
  const jobs::Queue::Options options{.only = only, .recheck_blocked = true};
  lanes_.push_back(make_account_lane(transactions, calls_, options));
  if (!only || jobs::settings::purge_in_worker()) {
    lanes_.push_back(make_step_lane(transactions, calls_, options, true));
  }
}

bool Runner::advance(bool claiming) {
  bool moved = false;
  for (const auto& lane : lanes_) {
    calls_.poll();
    if (lane->due() <= jobs::now()) moved = lane->work(claiming) || moved;
  }
  return moved;
}

void Runner::wait(Instant deadline) {
  for (const auto& lane : lanes_) deadline = std::min(deadline, lane->due());
  calls_.wait(deadline);
}

void Runner::wake(Instant earliest) {
  for (const auto& lane : lanes_) lane->wake(earliest);
}

bool Runner::has_jobs() const {
  return calls_.pending() > 0 || std::ranges::any_of(lanes_, &Lane::has_outcomes);
}

Instant Runner::continues_at() const {
  Instant first = jobs::kNever;
  for (const auto& lane : lanes_) first = std::min(first, lane->continues_at());
  return first;
}

Instant Runner::next_visit() {
  Instant first = jobs::kNever;
  transactions_.run([&] {
    for (const auto& lane : lanes_) first = std::min(first, lane->next_visit());
  });
  return first;
}

void Runner::finish() {
  for (const auto& lane : lanes_) lane->finish();
}

void Runner::run_until(Instant deadline, bool wait_for_calls) {
  // However short the time, one round is done.
  advance(true);
  while (jobs::now() < deadline && (has_jobs() || continues_at() < deadline)) {
    wait(deadline);
    advance(true);
  }
  if (!wait_for_calls) calls_.abandon();
  while (has_jobs()) {
    wait(jobs::kNever);
    advance(false);
  }
  finish();
}

}  // namespace erasure::worker
