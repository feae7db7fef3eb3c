#include "erasure/operations/workspace.hpp"

#include <algorithm>
#include <map>

#include "erasure/catalog/relations.hpp"
#include "erasure/fence/guard_placement.hpp"
#include "erasure/fence/holds.hpp"
#include "erasure/fence/locks.hpp"
#include "erasure/jobs/job_table.hpp"
#include "erasure/operations/fencing.hpp"
#include "erasure/operations/give_way.hpp"
#include "erasure/operations/obstacles.hpp"
#include "erasure/operations/receipting.hpp"
#include "erasure/operations/root_changes.hpp"
#include "erasure/operations/steps.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::operations {
namespace {

using catalog::Scope;

// The workspace's unfinished operations, by kind.
std::map<std::string, jobs::OperationId> open_requests(const fence::Key& workspace) {
  std::map<std::string, jobs::OperationId> requests;
  for (const core::Digest& hash : fence::hashes_of(workspace)) {
    for (const pg::Row& row : pg::query("SELECT kind, uuid_send(operation_id) FROM erasure.open_requests "
                                        "WHERE key_hash = $1",
                                        {pg::Value::bytea(core::as_bytes(hash))})) {
      std::copy_n(row[1].text().begin(), sizeof(jobs::OperationId), requests[row[0].text()].begin());
    }
  }
  return requests;
}

// False if the workspace has an open request of that kind. Waits for a transaction that is adding one.
bool open_request(const fence::Key& workspace, const char* kind, const jobs::OperationId& operation) {
  return pg::query("INSERT INTO erasure.open_requests VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
                   {pg::Value::bytea(core::as_bytes(fence::hash_of(workspace))), kind, uuid_of(operation)})
             .processed > 0;
}

void close_request(const jobs::OperationId& operation) {
  pg::query("DELETE FROM erasure.open_requests WHERE operation_id = $1", {uuid_of(operation)});
}

void cancel_request(const jobs::OperationId& operation) {
  jobs::cancel_operation(operation);
  close_request(operation);
}

struct LockedJob {
  Run run;
  int number;
  jobs::Instant not_before;
  bool is_blocked;
};

// The operation's first job, unless it has ended. No step of it can commit until this transaction ends.
std::optional<LockedJob> lock_job(const jobs::OperationId& operation) {
  lock_jobs(operation);
  for (const jobs::Job& job : jobs::jobs_of(operation)) {
    if (!job.kind.starts_with("workspace.")) continue;
    return LockedJob{Run::of(job), job.number, job.first_due_at,
                     job.blocked_reason || job.status == jobs::JobStatus::kFailed};
  }
  return std::nullopt;
}

Run new_run(const fence::Key& workspace, RunKind kind, const jobs::OperationId& operation) {
  Run run = Run::create(operation, Scope::workspace, kind, workspace.text);
  run.find_root_row(workspace.text);
  // A deletion also serves a workspace that has left only linked rows or stored objects.
  if (run.root_values.empty() && kind != RunKind::remove) {
    pg::raise(ERRCODE_UNDEFINED_OBJECT, "the workspace does not exist",
              "Table " + pg::table_name(catalog::usable_root(Scope::workspace)->table) +
                  " has no row with that key.");
  }
  return run;
}

jobs::Receipt submit(const Run& run, const fence::Key& workspace, const char* kind,
                     const std::optional<core::Digest>& idempotency_hash,
                     std::optional<jobs::Instant> not_before = std::nullopt,
                     const std::vector<Run>& inherited = {}) {
  jobs::NewOperation operation{.operation_id = run.operation,
                               .scope = "workspace",
                               .kind = kind,
                               .key_hash = fence::hash_of(workspace),
                               .idempotency_hash = idempotency_hash};
  Steps steps(run, true);
  steps.save();
  if (steps.next() != nullptr) {
    operation.jobs.push_back(run.job());
    operation.jobs.back().not_before = not_before;
  } else {
    end_request(run);
  }
  std::ranges::move(jobs_for(inherited), std::back_inserter(operation.jobs));
  return jobs::create_operation(operation);
}

// Runs a request under the workspace's exclusive lock, unless its idempotency key has been used for it.
jobs::Receipt once(const fence::Key& workspace, const char* kind,
                   const std::optional<std::string>& idempotency_key,
                   const std::function<jobs::Receipt(const core::Digest&)>& request) {
  const std::vector<core::Digest> hashes = fence::idempotency_hashes(idempotency_key);
  std::optional<jobs::Receipt> receipt = find_replay(hashes, workspace, kind);
  if (receipt) return *receipt;
  fence::ensure_guards();
  giving_way([&] {
    fence::lock_exclusive(workspace);
    // The first of two clicks may have committed during the wait.
    receipt = find_replay(hashes, workspace, kind);
    if (!receipt) receipt = request(hashes.front());
  });
  return receipt.value();
}

// Until a scheduled deletion starts, nothing keeps its key from being changed, or passed to another row.
void refuse_if_other_row(const net::ColumnValues& requested, const net::ColumnValues& found) {
  const Oid table = catalog::usable_root(Scope::workspace)->table;
  const auto is_unchanged = [&](const std::string& column) {
    return !requested.contains(column) || requested.at(column) == found.at(column);
  };
  if (requested.empty() == found.empty() && std::ranges::all_of(catalog::primary_key(table), is_unchanged))
    return;
  pg::refuse(pg::kBlocked,
             "The key no longer names the row of " + pg::table_name(table) +
                 " that it did when the deletion was scheduled.",
             "Call erasure.cancel, and request the deletion again.");
}

// The rows that a reset has deleted are gone for good, so their objects and their follow-ups are still owed.
std::vector<Run> inherit_from_reset(const jobs::OperationId& reset, const jobs::OperationId& heir) {
  std::vector<Run> runs;
  for (const jobs::Job& job : jobs::jobs_of(reset)) {
    Run run = Run::of(job);
    run.operation = heir;
    if (run.kind == RunKind::reset) run.kind = RunKind::objects;
    runs.push_back(std::move(run));
  }
  // Those whom it erased are done with when the heir is.
  pg::query(R"(INSERT INTO erasure.fences
               SELECT $2, created_at, key_generation, permanent, key_hash, scope, kind
               FROM erasure.fences WHERE operation_id = $1 AND permanent ON CONFLICT DO NOTHING)",
            {uuid_of(reset), uuid_of(heir)});
  return runs;
}

// An earlier deletion replaces a scheduled one.
void replace_scheduled(const fence::Key& workspace, jobs::Instant not_before, bool starts_now) {
  const auto requests = open_requests(workspace);
  const auto scheduled = requests.find("delete");
  if (scheduled == requests.end()) return;
  const std::optional<LockedJob> job = lock_job(scheduled->second);
  if (job && !starts_now && job->not_before <= not_before) {
    pg::refuse(pg::kWorkspaceUnavailable,
               "Operation " + jobs::to_string(scheduled->second) + " already deletes the workspace by then.",
               "To put the deletion off, call erasure.cancel first.");
  }
  cancel_request(scheduled->second);
}

jobs::Receipt request_deletion(const fence::Key& workspace, const jobs::OperationId& operation,
                               const std::optional<core::Digest>& idempotency_hash,
                               jobs::Instant not_before) {
  const bool starts_now = not_before <= jobs::now();
  replace_scheduled(workspace, not_before, starts_now);
  Run run = new_run(workspace, RunKind::remove, operation);
  std::vector<Run> inherited;
  if (starts_now) {
    inherited = start_deletion(run);
  } else {
    fence::refuse_if_held(workspace);
    run.phase = Phase::scheduled;
  }
  open_request(workspace, "delete", operation);
  return submit(run, workspace, "delete", idempotency_hash,
                starts_now ? std::nullopt : std::optional(not_before), inherited);
}

}  // namespace

jobs::Receipt provision_workspace(const std::string& name) {
  pin_roots();
  const fence::Key workspace = fence::canonical_key(Scope::workspace, name);
  fence::lock_shared(workspace);
  if (fence::is_fenced(workspace)) fence::refuse_fenced(Scope::workspace);
  const Run run = new_run(workspace, RunKind::provision, jobs::new_operation_id());
  for (;;) {
    const auto requests = open_requests(workspace);
    if (const auto earlier = requests.find("provision"); earlier != requests.end()) {
      if (jobs::require_receipt(earlier->second).status == jobs::ReceiptStatus::kFailed)
        jobs::retry(earlier->second);
      return jobs::require_receipt(earlier->second);
    }
    if (open_request(workspace, "provision", run.operation)) return submit(run, workspace, "provision", {});
    pg::check_interrupts();
  }
}

jobs::Receipt reset_workspace(const std::string& name, const std::optional<std::string>& idempotency_key) {
  pin_roots();
  const fence::Key workspace = fence::canonical_key(Scope::workspace, name);
  return once(workspace, "reset", idempotency_key, [&](const core::Digest& idempotency_hash) {
    if (fence::is_fenced(workspace)) fence::refuse_fenced(Scope::workspace);
    fence::refuse_if_held(workspace);
    const Run run = new_run(workspace, RunKind::reset, jobs::new_operation_id());
    cancel_upkeep(workspace, run.operation);
    fence_root(workspace, run.operation, fence::Duration::reset);
    refuse_if_blocked(run);
    open_request(workspace, "reset", run.operation);
    return submit(run, workspace, "reset", idempotency_hash);
  });
}

jobs::Receipt delete_workspace(const std::string& name, const std::optional<std::string>& idempotency_key,
                               jobs::Instant not_before) {
  if (not_before == jobs::kNever) pg::bad_argument("not_before must not be infinity");
  pin_roots();
  const fence::Key workspace = fence::canonical_key(Scope::workspace, name);
  return once(workspace, "delete", idempotency_key, [&](const core::Digest& idempotency_hash) {
    if (fence::is_fenced_for_good(workspace)) fence::refuse_fenced(Scope::workspace);
    return request_deletion(workspace, jobs::new_operation_id(), idempotency_hash, not_before);
  });
}

jobs::Receipt delete_workspace_again(const fence::Key& workspace, const jobs::OperationId& operation) {
  pin_roots();
  fence::ensure_guards();
  fence::lock_exclusive(workspace);
  // The backup may have it as scheduled.
  if (std::optional<LockedJob> scheduled = lock_job(operation)) {
    const std::vector<Run> inherited = start_deletion(scheduled->run);
    jobs::JobTable(jobs::JobTable::Access::kWrite).change(operation, scheduled->number, [&](jobs::Job& job) {
      job.state = scheduled->run.state();
      job.run_at = job.first_due_at = jobs::now();
      return jobs::JobTable::Change::kUpdate;
    });
    jobs::add_jobs(operation, jobs_for(inherited));
    return jobs::require_receipt(operation);
  }
  return request_deletion(workspace, operation, std::nullopt, jobs::kDawn);
}

std::vector<Run> start_deletion(Run& run) {
  const fence::Key workspace = fence::canonical_key(Scope::workspace, run.key);
  fence::lock_exclusive(workspace);
  fence::refuse_if_held(workspace);
  const net::ColumnValues requested = run.root_values;
  run.find_root_row(workspace.text);
  if (run.phase == Phase::scheduled && !fence::is_fenced_for_good(workspace))
    refuse_if_other_row(requested, run.root_values);
  std::vector<Run> inherited = cancel_upkeep(workspace, run.operation);
  fence_root(workspace, run.operation, fence::Duration::permanent);
  refuse_if_blocked(run);
  run.phase = Phase::accepted;
  return inherited;
}

std::vector<Run> cancel_upkeep(const fence::Key& workspace, const jobs::OperationId& heir) {
  std::vector<Run> inherited;
  for (const auto& [kind, operation] : open_requests(workspace)) {
    if (kind == "delete" || !lock_job(operation)) continue;
    if (kind == "reset") {
      inherited = inherit_from_reset(operation, heir);
      unfence_root(workspace, operation);
    }
    cancel_request(operation);
  }
  return inherited;
}

void end_request(const Run& run) {
  if (run.scope != Scope::workspace || run.kind == RunKind::follow_up || run.kind == RunKind::objects) return;
  close_request(run.operation);
  if (run.kind == RunKind::reset)
    unfence_root(fence::canonical_key(Scope::workspace, run.key), run.operation);
}

const char* workspace_state(const std::string& name) {
  const fence::Key workspace = fence::canonical_key(Scope::workspace, name);
  // A deletion opens its request before its fence goes up, so this order never skips a state.
  const auto requests = open_requests(workspace);
  bool is_deleting = false;
  for (const fence::Fence& fence : fence::find_fences(workspace)) {
    if (fence.duration != fence::Duration::permanent) continue;
    const std::optional<jobs::Receipt> receipt = jobs::find_receipt(fence.operation_id);
    if (!receipt || receipt->status == jobs::ReceiptStatus::kCompleted) return "deleted";
    is_deleting = true;
  }
  if (is_deleting) return "deleting";
  if (requests.contains("reset")) return "resetting";
  if (requests.contains("delete")) return "deletion_scheduled";
  return requests.contains("provision") ? "provisioning" : "active";
}

jobs::Receipt cancel(const jobs::OperationId& operation) {
  const std::optional<LockedJob> job = lock_job(operation);
  jobs::Receipt receipt = jobs::require_receipt(operation);
  if (receipt.status == jobs::ReceiptStatus::kCancelled) return receipt;
  // Past its time, a deletion that could not start can still be taken back.
  const bool is_waiting =
      job && job->run.phase == Phase::scheduled && (job->is_blocked || job->not_before > jobs::now());
  if (!is_waiting && !(job && job->run.kind == RunKind::provision)) {
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              "operation " + jobs::to_string(operation) + " can no longer be cancelled",
              "Only a provisioning, or a deletion before its not_before, can be.");
  }
  cancel_request(operation);
  return jobs::require_receipt(operation);
}

}  // namespace erasure::operations
