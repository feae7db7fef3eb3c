#include "erasure/sweep/courtesy.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "erasure/pg/compat.hpp"

namespace erasure::sweep {
namespace {

using namespace std::chrono_literals;

// Less than a commit takes, so that none finds much of the purge's WAL before its own.
constexpr auto kLongestStretch = 100us;
// A rare commit slows a purge for a moment, and steady traffic throughout.
constexpr auto kBusyAfterACommit = 100ms;
// A pause does not look for a cancel.
constexpr auto kLongestPause = 100ms;

Courtesy* current = nullptr;
Courtesy::Clock::time_point busy_until;

}  // namespace

Courtesy::Courtesy(double busy_share, Clock::time_point deadline)
    : outer_(std::exchange(current, this)),
      busy_share_(busy_share),
      deadline_(deadline),
      commits_(pg::compat::transactions_ended()) {}

Courtesy::~Courtesy() {
  current = outer_;
}

void Courtesy::pause_if_due() {
  if (current != nullptr && Clock::now() - current->working_since_ >= kLongestStretch) current->pause();
}

double Courtesy::share() const {
  return Clock::now() < busy_until ? busy_share_ : 1;
}

void Courtesy::ignore_commits_so_far() {
  commits_ = pg::compat::transactions_ended();
}

void Courtesy::pause() {
  const Clock::time_point now = Clock::now();
  if (commits_ != pg::compat::transactions_ended()) busy_until = now + kBusyAfterACommit;
  ignore_commits_so_far();
  std::this_thread::sleep_for(
      std::min<Seconds>({(now - working_since_) * (1 / share() - 1), deadline_ - now, kLongestPause}));
  working_since_ = Clock::now();
  paused_ += working_since_ - now;
}

}  // namespace erasure::sweep
