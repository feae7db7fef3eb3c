// What a run has to do, in order, and how far it has come.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "erasure/operations/participants.hpp"
#include "erasure/operations/run.hpp"

namespace erasure::operations {

enum class Work : uint8_t { none, provision, verify, purge, store, objects, rows };

enum class StepState : uint8_t { waiting, running, idle, done, kept, resolved };

// A row of the steps table.
struct StepRecord {
  std::string participant{};
  std::string resource{};
  std::string action{};
  StepState state = StepState::waiting;
  int64_t processed = 0;
  std::string detail{};
  std::string relation{};
  std::string service{};

  bool operator==(const StepRecord&) const = default;
  bool is_open() const { return state == StepState::waiting || state == StepState::running; }
  bool is_same_step(const StepRecord& other) const {
    return participant == other.participant && resource == other.resource && action == other.action;
  }
};

struct Step {
  StepRecord record;
  Work work = Work::none;
  const Participant* participant = nullptr;
  const StoreResource* store = nullptr;
  Oid table = InvalidOid;             // whose rows count as processed
  std::vector<sweep::Share> clear{};  // of Work::rows; empty for all that the run has left
};

// The steps follow the set-up as it is now, so a participant that is added or mended while an operation
// waits takes part in it. Progress carries over by each step's name.
class Steps {
 public:
  // `is_new` saves the look for earlier progress.
  explicit Steps(const Run& run, bool is_new = false);

  // False once the set-up or the schema may have changed.
  bool is_current() const { return participants_->generation == catalog::generation(); }
  const Participants& setup() const { return *participants_; }

  // The first open step, or null.
  Step* next();
  // False if a change to the set-up has put it first since the steps were last saved.
  [[nodiscard]] bool is_next_on_record(const Step& step) const;
  std::vector<Step>& all() { return steps_; }

  // Whether the step that takes all rows that are left is done. In a deletion, a root row with the run's key
  // is then a tombstone or someone else's.
  bool has_swept_all() const;

  // Writes what has changed. The caller has locked the job.
  void save();

 private:
  void carry_over();

  jobs::OperationId operation_;
  int64_t run_;
  std::shared_ptr<const Participants> participants_;
  std::vector<Step> steps_;
  std::vector<StepRecord> saved_;
};

// Saves the steps of runs that are new to their operation, and returns the jobs of those that have any.
std::vector<jobs::NewJob> jobs_for(const std::vector<Run>& runs);

// All that the set-up asks of a run, with no progress. `queued` holds the ids of the stores with keys.
std::vector<Step> plan_steps(const Run& run, const Participants& setup, const std::set<std::string>& queued);

// What a run's sweep is to reach when it clears these shares, or with none, all that the run clears.
sweep::Goal goal_of(const Run& run, const Participants& setup, std::vector<sweep::Share> clear = {});

}  // namespace erasure::operations
