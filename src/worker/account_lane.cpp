#include <algorithm>
#include <tuple>

#include "erasure/fence/holds.hpp"
#include "erasure/pg/encoding.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/worker/lane.hpp"

namespace erasure::worker {
namespace {

using namespace std::chrono_literals;
using jobs::Job;

// While calls are under way, outcomes gather for a few times as long as the last transaction took.
constexpr int kGatherFactor = 3;
constexpr std::chrono::microseconds kLongestGather = 20ms;

constexpr std::chrono::microseconds kIdleReadInterval = 1s;

// Nothing if the subject has no UTF-8 form: its raw bytes might spell another's.
std::optional<std::string> to_utf8(const std::string& subject) {
  if (GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII) return subject;
  std::optional<std::string> converted;
  pg::trial([&] { converted = pg::to_utf8(subject); });
  return converted;
}

class AccountLane : public Lane {
 public:
  AccountLane(Transactions& transactions, Calls& calls, jobs::Queue::Options options)
      : transactions_(transactions), calls_(calls), options_(options) {}

  bool work(bool claiming) override {
    const Instant start = jobs::now();
    std::vector<Claim> claims;
    woken_ = false;
    continues_at_ = jobs::kNever;
    next_read_ = claiming ? jobs::from_now(kIdleReadInterval) : jobs::kNever;
    transactions_.run([&] {
      if (claiming) calls_.load_services();
      {
        jobs::Leases leases;
        record_outcomes(leases);
        if (claiming) claim_all(leases, claims);
        if (!claims.empty()) block_held(leases, claims);
      }
      for (Claim& claim : claims) claim.subject = to_utf8(claim.job.key);
    });

    const bool moved = !ended_.empty() || !claims.empty();
    ended_.clear();
    for (Claim& claim : claims) submit(std::move(claim));
    gather_until_ = jobs::now() + std::min(kGatherFactor * (jobs::now() - start), kLongestGather.count());
    return moved;
  }

  Instant due() const override {
    const Instant wanted = woken_ || has_outcomes() ? jobs::kDawn : std::min(next_read_, continues_at_);
    return under_way_ == 0 ? wanted : std::max(wanted, gather_until_);
  }

  Instant continues_at() const override { return woken_ ? jobs::kDawn : continues_at_; }
  bool has_outcomes() const override { return !ended_.empty(); }

  void wake(Instant earliest) override {
    for (auto& [service, queue] : queues_) queue.rewind(earliest);
    if (earliest <= jobs::now()) woken_ = true;
    next_read_ = std::min(next_read_, earliest);
  }

  Instant next_visit() override {
    jobs::JobTable table(jobs::JobTable::Access::kRead);
    Instant visit = jobs::kNever;
    for (const auto& [name, endpoint] : calls_.endpoints()) {
      // Blocked jobs are visited because a secret's file appears without a wake. Adoption sends one.
      const Instant from = endpoint.service.adopted ? jobs::kDawn : jobs::now();
      const Instant least = endpoint.blocker.empty() ? jobs::kDawn : jobs::from_now(kBlockedVisitInterval);
      visit = std::min(visit, std::max(queue_of(name).first_due(table, from), least));
    }
    return visit;
  }

 private:
  struct Claim {
    Job job;
    std::optional<std::string> subject;
  };

  struct Ended {
    Job job;
    net::Outcome outcome;
  };

  jobs::Queue& queue_of(const std::string& service) {
    return queues_.try_emplace(service, std::string(jobs::kServiceQueuePrefix) + service, options_)
        .first->second;
  }

  void record_outcomes(jobs::Leases& leases) {
    // One order of locks for every process, which is also the order of the pages.
    std::vector<const Ended*> ordered;
    ordered.reserve(ended_.size());
    for (const Ended& ended : ended_) ordered.push_back(&ended);
    std::ranges::sort(ordered, {}, [](const Ended* ended) { return std::tie(ended->job.operation_id); });

    for (const Ended* ended : ordered) {
      const auto& [job, outcome] = *ended;
      if (outcome.status == net::Status::kDone || outcome.status == net::Status::kAbsent) {
        const jobs::ServiceOutcome proof{.service = job.service(),
                                         .outcome = outcome.status == net::Status::kDone
                                                        ? jobs::ServiceOutcome::kDeleted
                                                        : jobs::ServiceOutcome::kAlreadyAbsent};
        leases.complete(job, &proof);
      } else {
        Job settled = job;  // the transaction may yet fail, and this be recorded again
        leases.settle(settled, jobs::StepResult::after(outcome));
      }
    }
  }

  void claim_all(jobs::Leases& leases, std::vector<Claim>& claims) {
    for (const auto& [name, endpoint] : calls_.endpoints()) {
      if (!net::deletes_accounts(endpoint.service.settings.kind)) continue;
      jobs::Queue& queue = queue_of(name);
      std::chrono::microseconds pause = 0ms;
      if (endpoint.blocker.empty()) {
        for (Job& job : queue.claim(leases, calls_.capacity(name), calls_.lease_for(name))) {
          claims.push_back({std::move(job), {}});
        }
        // With no throttle, the backlog goes on as soon as one of the service's calls ends.
        pause = calls_.throttled_for(name);
        if (pause == 0ms) pause = kIdleReadInterval;
      } else {
        queue.block(leases, endpoint.blocker);
      }
      next_read_ = std::min(next_read_, queue.next_read());
      if (queue.has_backlog()) continues_at_ = std::min(continues_at_, jobs::from_now(pause));
    }
  }

  void block_held(jobs::Leases& leases, std::vector<Claim>& claims) {
    const auto halted = fence::halted_operations();
    std::erase_if(claims, [&](const Claim& claim) {
      const auto hold = halted.find(claim.job.operation_id);
      if (hold == halted.end()) return false;
      Job blocked = claim.job;
      leases.settle(blocked, jobs::StepResult::blocked(hold->second));
      // No call will end and wake the lane for the jobs behind this one.
      woken_ = true;
      return true;
    });
  }

  void submit(Claim claim) {
    if (!claim.subject) {
      net::Outcome refusal;
      refusal.error_class = "text_not_utf8";
      ended_.push_back({std::move(claim.job), std::move(refusal)});
      return;
    }
    net::Task task{.service = claim.job.service(),
                   .operation_id = jobs::to_string(claim.job.operation_id),
                   .work = net::DeleteAccount{std::move(*claim.subject)}};
    ++under_way_;
    calls_.submit(std::move(task), [this, job = std::move(claim.job)](net::Outcome outcome) mutable {
      --under_way_;
      ended_.push_back({std::move(job), std::move(outcome)});
    });
  }

  Transactions& transactions_;
  Calls& calls_;
  jobs::Queue::Options options_;
  std::map<std::string, jobs::Queue> queues_;
  std::vector<Ended> ended_;
  size_t under_way_ = 0;
  bool woken_ = true;
  Instant gather_until_ = jobs::kDawn;
  Instant next_read_ = jobs::kNever;
  Instant continues_at_ = jobs::kNever;
};

}  // namespace

std::unique_ptr<Lane> make_account_lane(Transactions& transactions, Calls& calls,
                                        jobs::Queue::Options options) {
  return std::make_unique<AccountLane>(transactions, calls, options);
}

}  // namespace erasure::worker
