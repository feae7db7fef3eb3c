// Serves one lane of one database for as long as it has work, and then gives its slot back.
#include <algorithm>
#include <cstring>
#include <utility>

#include "erasure/fence/filter.hpp"
#include "erasure/jobs/settings.hpp"
#include "erasure/worker/confinement.hpp"
#include "erasure/worker/process.hpp"
#include "erasure/worker/runner.hpp"

extern "C" {
#include "pgstat.h"
#include "storage/proc.h"
#include "utils/guc.h"
}

namespace erasure::worker {
namespace {

using namespace std::chrono_literals;
using jobs::Seat;
using jobs::SwitchboardLock;

// After a job it keeps its connections and tokens this long, in case another comes.
constexpr std::chrono::seconds kLinger = 10s;
// While other databases wait for a seat, a busy worker leaves after this long.
constexpr std::chrono::seconds kTimeSlice = 2s;
constexpr std::chrono::seconds kPauseAfterError = 1s;
constexpr std::chrono::seconds kPauseAfterFailedVisit = 5s;

class OwnSeat {
 public:
  OwnSeat(size_t index, uint64_t ticket) : index_(index), ticket_(ticket) {}

  // False if the seat is no longer this worker's, because its launcher has ended.
  template <typename Edit>
  bool edit(Edit edit) const {
    const SwitchboardLock locked;
    Seat& seat = locked->seats[index_];
    if (seat.ticket == ticket_) edit(seat);
    return seat.ticket == ticket_;
  }

 private:
  size_t index_;
  uint64_t ticket_;
};

class Worker {
 public:
  Worker(const OwnSeat& seat, jobs::Lane lane) : seat_(seat), lane_(lane), runner_(transactions_, lane) {}

  // Returns when the launcher should send the next one.
  Instant serve() {
    try {
      while (!finished_) {
        const auto error = error_from([&] { advance(); });
        if (error && !recover_from(*error)) return jobs::from_now(kPauseAfterFailedVisit);
      }
      const Instant next_visit = runner_.next_visit();
      if (const auto error = error_from([&] { runner_.finish(); })) recover_from(*error);
      return std::min(std::max(next_visit, jobs::from_now(100ms)),
                      jobs::from_now(jobs::settings::poll_interval()));
    } catch (const Unavailable& reason) {
      // An extension that was dropped under this worker may have been created again, with its wake spent.
      const bool never_seen = reason == Unavailable::kNoExtension && !has_run_;
      return never_seen ? jobs::kNever : jobs::from_now(kPauseAfterError);
    }
  }

 private:
  void advance() {
    if (reload_settings_if_asked()) runner_.wake(jobs::kDawn);
    Instant woken_for = jobs::kNever;
    const bool seated =
        seat_.edit([&](Seat& seat) { woken_for = std::exchange(seat.wake.earliest, jobs::kNever); });
    if (woken_for != jobs::kNever) runner_.wake(woken_for);

    const bool crowded = SwitchboardLock()->crowded;
    leaving_ = leaving_ || !seated || (crowded && jobs::now() > slice_ends_);
    if (runner_.advance(!leaving_)) linger_until_ = jobs::from_now(kLinger);
    has_run_ = true;
    if (lane_ == jobs::Lane::kSteps && fence::filter::awaits_loading())
      transactions_.run(fence::filter::load);

    // A service's throttle is kept in this process, so a backlog behind one keeps the worker here.
    const bool idle = runner_.continues_at() == jobs::kNever && (crowded || jobs::now() >= linger_until_);
    finished_ = !runner_.has_jobs() && (leaving_ || idle);
    if (finished_) return;

    // Autovacuum learns of the dead jobs from these.
    pg::call(pgstat_report_stat, false);
    runner_.wait(jobs::from_now(1s));
  }

  // The jobs in hand are kept, and their outcomes are recorded by the next transaction that succeeds.
  bool recover_from(const pg::Error& error) {
    pg::report(WARNING, "erasure worker could not run jobs: " + error.sqlstate(),
               error.from_server ? "" : error.detail, error.from_server ? "" : error.hint);
    if (!runner_.has_jobs()) return false;
    runner_.wake(jobs::kDawn);
    error_from([] { sleep_until(jobs::from_now(kPauseAfterError)); });
    return true;
  }

  const OwnSeat& seat_;
  jobs::Lane lane_;
  WorkerTransactions transactions_;
  Runner runner_;
  Instant slice_ends_ = jobs::from_now(kTimeSlice);
  Instant linger_until_ = jobs::kDawn;
  bool has_run_ = false;
  bool leaving_ = false;
  bool finished_ = false;
};

void connect_to(const jobs::Post& post) {
  pg::call(BackgroundWorkerInitializeConnectionByOid, post.database, InvalidOid, 0);
  const std::string deadlock_timeout = std::to_string(std::max(DeadlockTimeout / 2, 1));
  pg::guard([&] {
    // A database's owner can set these for every session in it.
    SetConfigOption("search_path", "pg_catalog, pg_temp", PGC_SUSET, PGC_S_OVERRIDE);
    SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
    SetConfigOption("default_transaction_read_only", "off", PGC_SUSET, PGC_S_OVERRIDE);
    SetConfigOption("lock_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
    // The first to look for a deadlock is its victim, and a worker can try again without anyone's help.
    SetConfigOption("deadlock_timeout", deadlock_timeout.c_str(), PGC_SUSET, PGC_S_OVERRIDE);
    pgstat_report_appname(post.lane == jobs::Lane::kAccounts ? "erasure accounts" : "erasure steps");
  });
}

}  // namespace
}  // namespace erasure::worker

ERASURE_WORKER_MAIN(erasure_worker_main) {
  using namespace erasure;
  using jobs::Seat;
  worker::handle_signals();
  uint64_t ticket = 0;
  std::memcpy(&ticket, MyBgworkerEntry->bgw_extra, sizeof(ticket));
  const worker::OwnSeat seat(argument, ticket);

  jobs::Post post;
  const bool seated = seat.edit([&](Seat& own) {
    post = own.wake.post;
    own.pid = MyProcPid;
    own.latch = MyLatch;
  });
  if (!seated) return;
  worker::connect_to(post);
  seat.edit([](Seat& own) { own.connected = true; });

  const jobs::Instant next_visit = worker::Worker(seat, post.lane).serve();
  seat.edit([&](Seat& own) { own.next_visit = next_visit; });
}
