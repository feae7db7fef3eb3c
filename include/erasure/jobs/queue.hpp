// One process's reader of one queue.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "erasure/jobs/leases.hpp"

namespace erasure::jobs {

// Finished jobs stay in the index until a vacuum, so a reader goes on from where it stopped. A job that was
// committed late, behind that place, is found through its wake, or else by an occasional scan from the start.
class Queue {
 public:
  struct Options {
    std::optional<OperationId> only{};  // take this operation's jobs alone
    bool recheck_blocked = false;       // at the first read, try blocked jobs without their wait
  };

  Queue(std::string name, Options options) : name_(std::move(name)), options_(options) {}

  // Leases up to `limit` due jobs, oldest first, among those that have waited for at least `least_wait`.
  std::vector<Job> claim(Leases& leases, size_t limit, std::chrono::milliseconds lease,
                         std::chrono::milliseconds least_wait = {});

  // For a reason that holds back the whole queue: notes it once on each due job, and moves none.
  void block(Leases& leases, const std::string& reason);

  // Jobs may have come that are due from this time.
  void rewind(Instant earliest) { from_ = std::min(from_, earliest); }

  // Whether the last read left due jobs behind.
  bool has_backlog() const { return backlog_; }

  // When to read again if nothing else happens.
  Instant next_read() const { return next_read_; }

  // The first time from `from` on at which a job is due, however far off; kNever if there is none.
  Instant first_due(JobTable& table, Instant from = kDawn) const;

 private:
  void read(Leases& leases, const std::string& blocker, std::chrono::microseconds least_wait,
            const JobTable::Visitor& visit);

  std::string name_;
  Options options_;
  bool recovered_ = false;
  std::string blocker_;
  Instant from_ = kDawn;
  Instant rescan_at_ = kDawn;
  Instant next_read_ = kDawn;
  bool backlog_ = false;
};

}  // namespace erasure::jobs
