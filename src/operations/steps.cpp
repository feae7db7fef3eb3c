#include "erasure/operations/steps.hpp"

#include <algorithm>
#include <array>

#include "erasure/operations/object_keys.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::operations {
namespace {

constexpr std::array<std::string_view, 6> kStateNames = {"waiting", "running", "idle",
                                                         "done",    "kept",    "resolved"};

std::vector<StepRecord> read_records(const jobs::OperationId& operation, int64_t run) {
  std::vector<StepRecord> records;
  for (const pg::Row& row :
       pg::query("SELECT participant, resource, action, state, processed, detail, relation, service "
                 "FROM erasure.steps WHERE operation_id = $1 AND run = $2 ORDER BY position",
                 {uuid_of(operation), run})) {
    const auto* const state = std::find(kStateNames.begin(), kStateNames.end(), row[3].text());
    records.push_back({row[0].text(), row[1].text(), row[2].text(),
                       static_cast<StepState>(state - kStateNames.begin()), row[4].integer(), row[5].text(),
                       row[6].text(), row[7].text()});
  }
  return records;
}

}  // namespace

Steps::Steps(const Run& run, bool is_new)
    : operation_(run.operation),
      run_(run.number),
      participants_(participants()),
      steps_(plan_steps(run, *participants_, stores_with_keys(run.number))) {
  if (is_new) return;
  saved_ = read_records(operation_, run_);
  carry_over();
}

void Steps::carry_over() {
  std::vector<Step> history;
  for (const StepRecord& earlier : saved_) {
    if (earlier.state == StepState::kept) continue;
    const auto same = std::find_if(steps_.begin(), steps_.end(),
                                   [&](const Step& step) { return step.record.is_same_step(earlier); });
    if (same == steps_.end()) {
      // No longer asked for: what it has done stays on record.
      if (earlier.is_open() && earlier.processed == 0) continue;
      history.push_back({.record = earlier});
      if (earlier.is_open()) {
        history.back().record.state = StepState::done;
        history.back().record.detail = "Dropped from the set-up before it ended.";
      }
      continue;
    }
    const bool has_queued_keys = same->record.state == StepState::running;
    same->record = earlier;
    if (has_queued_keys) same->record.state = StepState::running;
  }
  steps_.insert(steps_.begin(), history.begin(), history.end());
}

Step* Steps::next() {
  const auto open =
      std::find_if(steps_.begin(), steps_.end(), [](const Step& step) { return step.record.is_open(); });
  return open == steps_.end() ? nullptr : &*open;
}

bool Steps::is_next_on_record(const Step& step) const {
  const auto open = std::ranges::find_if(saved_, &StepRecord::is_open);
  return open != saved_.end() && open->is_same_step(step.record);
}

bool Steps::has_swept_all() const {
  return std::ranges::any_of(steps_, [](const Step& step) {
    return step.work == Work::rows && step.clear.empty() && !step.record.is_open();
  });
}

void Steps::save() {
  const pg::Value operation = uuid_of(operation_);
  if (saved_.size() > steps_.size()) {
    pg::query("DELETE FROM erasure.steps WHERE operation_id = $1 AND run = $2 AND position >= $3",
              {operation, run_, static_cast<int32_t>(steps_.size())});
  }
  saved_.resize(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    const StepRecord& record = steps_[i].record;
    if (record == saved_[i]) continue;
    pg::query(
        "INSERT INTO erasure.steps VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) "
        "ON CONFLICT (operation_id, run, position) DO UPDATE "
        "SET (processed, participant, resource, action, state, detail, relation, service) "
        "= ROW($4, $5, $6, $7, $8, $9, $10, $11)",
        {operation, run_, static_cast<int32_t>(i), record.processed, record.participant, record.resource,
         record.action, kStateNames.at(static_cast<size_t>(record.state)), record.detail, record.relation,
         record.service});
    saved_[i] = record;
  }
}

std::vector<jobs::NewJob> jobs_for(const std::vector<Run>& runs) {
  std::vector<jobs::NewJob> jobs;
  for (const Run& run : runs) {
    Steps steps(run, true);
    steps.save();
    if (steps.next() != nullptr) jobs.push_back(run.job());
  }
  return jobs;
}

}  // namespace erasure::operations
