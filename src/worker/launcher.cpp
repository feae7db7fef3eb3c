// Starts a worker when a database has work for it, and keeps the time of each database's next visit.
#include <algorithm>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "erasure/jobs/settings.hpp"
#include "erasure/jobs/switchboard.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/pg/table.hpp"
#include "erasure/worker/process.hpp"
#include "erasure/worker/transactions.hpp"

extern "C" {
#include "catalog/pg_database.h"
#include "storage/ipc.h"
}

namespace erasure::worker {
namespace {

using namespace std::chrono_literals;
using jobs::Instant;
using jobs::Post;
using jobs::Seat;
using jobs::Switchboard;
using jobs::SwitchboardLock;

constexpr std::chrono::seconds kListingInterval = 5s;
constexpr std::chrono::seconds kRestartDelay = 1s;

// By seat. Static, because the exit callback runs after a longjmp or a FATAL.
std::array<BackgroundWorkerHandle*, Switchboard::kMaxSeats> handles{};

// The next launcher could not watch these workers.
void dismiss_workers(int /*code*/, Datum /*argument*/) {
  {
    const SwitchboardLock locked;
    locked->launcher = nullptr;
    locked->seats.fill({});
  }
  for (BackgroundWorkerHandle* handle : handles) {
    if (handle != nullptr) TerminateBackgroundWorker(handle);
  }
}

Instant next_visit_after(const Seat& seat) {
  if (seat.next_visit != jobs::kDawn)
    return std::max(std::min(seat.next_visit, seat.wake.earliest), jobs::now());
  // It was stopped. One that was refused its connection would fill the log if it came back at once.
  return jobs::from_now(seat.connected || seat.evicted ? kRestartDelay : kListingInterval);
}

class Launcher {
 public:
  [[noreturn]] void run() {
    for (;;) {
      reload_settings_if_asked();
      collect_stopped_workers();
      collect_wakes();
      if (jobs::now() >= next_listing_ || !due_posts().empty()) list_databases();
      sleep_until(std::min(start_workers(), next_listing_));
    }
  }

 private:
  struct Visit {
    Instant at = jobs::kNever;
    bool seated = false;
  };

  void collect_stopped_workers() {
    for (size_t i = 0; i < handles.size(); ++i) {
      pid_t pid = 0;
      if (handles[i] == nullptr || pg::call(GetBackgroundWorkerPid, handles[i], &pid) != BGWH_STOPPED)
        continue;
      pfree(std::exchange(handles[i], nullptr));
      const Seat seat = std::exchange(SwitchboardLock()->seats[i], {});
      visits_[seat.wake.post] = {.at = next_visit_after(seat)};
    }
  }

  void collect_wakes() {
    std::array<jobs::Wake, Switchboard::kMaxWakes> wakes;
    size_t count = 0;
    bool lost = false;
    {
      const SwitchboardLock locked;
      count = std::exchange(locked->wake_count, 0);
      lost = std::exchange(locked->wakes_lost, false);
      std::copy_n(locked->wakes.begin(), count, wakes.begin());
    }
    if (lost) {
      for (const auto& [post, visit] : visits_) take({post, jobs::kDawn});
    }
    for (size_t i = 0; i < count; ++i) take(wakes[i]);
  }

  void take(const jobs::Wake& wake) {
    Visit& visit = visits_[wake.post];
    if (visit.seated) {
      Switchboard::deliver(wake);
    } else {
      // No earlier than now, so that a busy database cannot jump the line for a seat.
      visit.at = std::min(visit.at, std::max(wake.earliest, jobs::now()));
    }
  }

  // A database that is new here is visited once, to learn whether it has the extension.
  void list_databases() {
    std::map<Post, Visit> listed;
    in_transaction([&] {
      pg::scan(DatabaseRelationId, InvalidOid, {}, nullptr, [&](const pg::Tuple& row) {
        const auto* database = reinterpret_cast<const FormData_pg_database*>(GETSTRUCT(row.tuple));
        constexpr int kHalfDropped = -2;
        if (!database->datallowconn || database->datistemplate || database->datconnlimit == kHalfDropped) {
          return true;
        }
        for (const jobs::Lane lane : jobs::kLanes) {
          const auto known = visits_.find({database->oid, lane});
          listed[{database->oid, lane}] = known != visits_.end() ? known->second : Visit{.at = jobs::now()};
        }
        return true;
      });
    });
    for (const auto& [post, visit] : visits_) {
      if (visit.seated) listed[post] = visit;
    }
    visits_ = std::move(listed);
    next_listing_ = jobs::from_now(kListingInterval);
  }

  std::vector<std::pair<Instant, Post>> due_posts() const {
    std::vector<std::pair<Instant, Post>> due;
    const Instant now = jobs::now();
    for (const auto& [post, visit] : visits_) {
      if (!visit.seated && visit.at <= now) due.emplace_back(visit.at, post);
    }
    std::ranges::sort(due);
    return due;
  }

  // Returns when to look again.
  Instant start_workers() {
    const bool crowded =
        !std::ranges::all_of(due_posts(), [&](const auto& due) { return start(due.second); });
    announce_crowding(crowded);
    if (crowded) return jobs::from_now(kRestartDelay);
    Instant next = jobs::kNever;
    for (const auto& [post, visit] : visits_) {
      if (!visit.seated) next = std::min(next, visit.at);
    }
    return next;
  }

  bool start(const Post& post) {
    const auto running = std::ssize(handles) - std::ranges::count(handles, nullptr);
    if (running >= jobs::settings::max_workers()) return false;
    const size_t index = std::ranges::find(handles, nullptr) - handles.begin();

    BackgroundWorker worker = describe_worker("erasure_worker_main", "erasure worker", index);
    const uint64_t ticket = ++SwitchboardLock()->last_ticket;
    std::memcpy(worker.bgw_extra, &ticket, sizeof(ticket));
    SwitchboardLock()->seats[index] = {.ticket = ticket, .wake = {.post = post}};

    const pg::InMemory lasting(TopMemoryContext);
    const bool started = pg::call(RegisterDynamicBackgroundWorker, &worker, &handles[index]);
    if (!started) SwitchboardLock()->seats[index] = {};
    if (!started && running == 0) warn_of_no_slot();
    visits_[post].seated = started;
    return started;
  }

  void warn_of_no_slot() {
    if (jobs::now() < next_warning_) return;
    next_warning_ = jobs::from_now(1min);
    pg::report(WARNING, "erasure could not start a worker", "All background worker slots are in use.",
               "Raise max_worker_processes.");
  }

  static void announce_crowding(bool crowded) {
    if (std::exchange(SwitchboardLock()->crowded, crowded) || !crowded) return;
    const auto seats = SwitchboardLock()->seats;
    for (const Seat& seat : seats) {
      if (seat.latch != nullptr) SetLatch(seat.latch);
    }
  }

  std::map<Post, Visit> visits_;
  Instant next_listing_ = jobs::kDawn;
  Instant next_warning_ = jobs::kDawn;
};

}  // namespace
}  // namespace erasure::worker

ERASURE_WORKER_MAIN(erasure_launcher_main) {
  using namespace erasure;
  worker::handle_signals();
  pg::call(BackgroundWorkerInitializeConnection, nullptr, nullptr, 0);
  pg::call(before_shmem_exit, worker::dismiss_workers, 0);
  jobs::SwitchboardLock()->launcher = MyLatch;
  worker::Launcher().run();
}
