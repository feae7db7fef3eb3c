// How long operations plug into the worker and run_due.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "erasure/jobs/jobs.hpp"
#include "erasure/net/task.hpp"

namespace erasure::jobs {

struct StepResult {
  enum class Next : std::uint8_t {
    kMore,     // progress: the attempts start again
    kWait,     // not an attempt
    kBlocked,  // not an attempt; the reason shows in operations and health, and the step is tried again
    kRetry,    // a passing fault: an attempt, with backoff
    kFailed,
    kDone,  // the job is deleted, and the receipt is completed if it was the last
    kCall,  // the task runs after the commit, and the next step gets its outcome
  };

  static StepResult more() { return {.next = Next::kMore}; }
  static StepResult wait(std::chrono::milliseconds delay) { return {.next = Next::kWait, .delay = delay}; }
  static StepResult blocked(std::string why) { return {.next = Next::kBlocked, .reason = std::move(why)}; }
  static StepResult failed(std::string why) { return {.next = Next::kFailed, .reason = std::move(why)}; }
  static StepResult done() { return {.next = Next::kDone}; }
  // Set the task's service and work; the rest is filled in.
  static StepResult call(net::Task task) { return {.next = Next::kCall, .task = std::move(task)}; }

  // What a call's outcome means for its job. kDone and kAbsent give kMore.
  static StepResult after(const net::Outcome& outcome);

  Next next = Next::kMore;
  std::string reason{};  // free of subjects and rows' values
  std::chrono::milliseconds delay{0};
  std::optional<net::Task> task{};
  std::optional<std::string> state{};  // if set, it replaces the job's, in the step's transaction
};

struct StepInput {
  // erasure.batch_time, halved for each timeout since the last step that succeeded.
  std::chrono::microseconds budget;
  int timeouts = 0;
  // Of the call that this object's last step asked for, or null.
  const net::Outcome* outcome = nullptr;
};

// Each method runs in a READ COMMITTED transaction of its own, as the bootstrap superuser, with all
// constraints immediate, an active snapshot, and erasure.step_timeout. The job's row is not locked until the
// step has answered; if the job was cancelled meanwhile, the step is rolled back. No two steps of a job run
// at once.
//
// The object is only a hint: it is dropped after an error, a wait, or another process's step, and made again
// from the tables. It must hold no server memory.
class Resumable {
 public:
  virtual ~Resumable() = default;

  // An error rolls the step back and uses an attempt, except for a lock timeout, a deadlock or 40001, which
  // wait a little, and RE004 or RE006, which block the job with the error's detail.
  virtual StepResult step(const StepInput& input) = 0;

  // After step raised and was rolled back, with the text that the job records.
  virtual void note_error(const std::string& /*error*/) {}

  // Whether the object is still a sound hint after its step raised, so that it need not be dropped.
  virtual bool survives_errors() const { return false; }

  // Whether a new object would have to repeat the last step before it got any further.
  virtual bool has_unsaved_progress() const { return false; }

  // An admin did the failed or blocked step by hand: record that (jobs::add_outcome) and move past it, or
  // raise if that step cannot be done by hand. The job then goes on. Runs in the admin's transaction.
  virtual void resolve(const std::string& reason) = 0;
};

// Work with no job or receipt, such as a retention policy. It takes turns with purges until it answers
// anything but kMore, or raises.
struct Chore {
  std::string name;  // for the log
  std::unique_ptr<Resumable> work;
  bool has_started = false;
};

}  // namespace erasure::jobs

// Defined in src/operations. Both are called in a transaction.
namespace erasure::operations {

std::unique_ptr<jobs::Resumable> resume(const jobs::Job& job);

// Asked for once in each run_due, and each erasure.poll_interval in the worker.
std::vector<jobs::Chore> chores();

}  // namespace erasure::operations
