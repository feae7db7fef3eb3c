#include "erasure/operations/erase_subject.hpp"

#include <algorithm>

#include "erasure/fence/guard_placement.hpp"
#include "erasure/fence/holds.hpp"
#include "erasure/fence/locks.hpp"
#include "erasure/fence/root_rows.hpp"
#include "erasure/operations/callback.hpp"
#include "erasure/operations/fencing.hpp"
#include "erasure/operations/follow_up.hpp"
#include "erasure/operations/give_way.hpp"
#include "erasure/operations/receipting.hpp"
#include "erasure/operations/root_changes.hpp"
#include "erasure/operations/steps.hpp"
#include "erasure/sweep/lost_parents.hpp"
#include "erasure/sweep/remote_snapshots.hpp"

extern "C" {
#include "tcop/utility.h"
}

namespace erasure::operations {
namespace {

constexpr auto kScope = catalog::Scope::subject;
constexpr std::string_view kKind = "erase";

struct Request {
  fence::Key subject;
  std::string as_given;
  jobs::OperationId operation = jobs::new_operation_id();
  std::optional<core::Digest> idempotency_hash{};
  bool in_batches = false;
  const Replay* replay = nullptr;  // its caller holds the whole scope
};

// The root row, and its subs as the identity provider spells them.
sweep::Account find_account(const catalog::Root& root, const Request& request) {
  if (!root.subject_from.terms.empty()) {
    lock_root(request.subject);
    sweep::Account account = sweep::find_account(request.subject.text, true);
    if (account.subjects.empty()) account.subjects.push_back(request.as_given);
    return account;
  }
  // A provider would answer "no such user" to a sub in the wrong letter case.
  if (root.delete_identity && fence::Form(root.key.terms.front().type).ignores_case()) {
    const auto layout = fence::layout_of(kScope);
    const auto rows = fence::find_by_key(*layout, request.subject.text);
    return {request.subject.text, {rows.empty() ? request.as_given : rows.front().key().text()}};
  }
  return {request.subject.text, {request.subject.text}};
}

// Fences and counts what `work` deletes, and returns the runs that must follow.
// The fences go up last, so that what triggers write during the sweep is swept instead of refused.
template <typename Work>
std::vector<Run> sweep_with(const catalog::PlanPtr& plan, const Request& request, Fencing& fencing,
                            jobs::NewOperation& operation, sweep::Report& report, Work work) {
  FollowUp follow_up(operation.operation_id, plan);
  std::vector<sweep::Tap> taps = fencing.taps();
  std::ranges::move(follow_up.taps(), std::back_inserter(taps));
  if (request.replay != nullptr) std::ranges::copy(request.replay->taps, std::back_inserter(taps));
  std::ranges::move(work(taps).counts, std::back_inserter(report.counts));
  operation.counts = counts_of(report);
  fencing.write();
  return follow_up.finish(fencing.keys());
}

// Returns the runs for the objects of the rows that the callback has deleted, and for their linked rows.
std::vector<Run> call_back(const catalog::PlanPtr& plan, const Request& request,
                           const sweep::Account& account, jobs::NewOperation& operation,
                           sweep::Report& report) {
  if (plan->root->callback.empty()) return {};
  sweep::LostParents lost({kScope, account.root_key.value_or(account.subjects.front()), {}, {}},
                          sweep::LostParents::Code::callback, !account.root_key);
  ObjectKeyCollector keys(nullptr, std::nullopt);
  run_callback(*plan->root, request.subject.text, account.root_key);
  std::vector<Run> runs;
  if (lost.may_have_any()) {
    Fencing fencing(request.operation);
    runs = sweep_with(plan, request, fencing, operation, report,
                      [&](const auto& taps) { return lost.follow(taps); });
  }
  if (const auto number = keys.flush())
    runs.push_back(Run::for_objects(request.operation, *number, &request.subject));
  return runs;
}

bool has_changed(const catalog::Root& root, const Request& request, const sweep::Account& account) {
  if (root.callback.empty() || root.subject_from.terms.empty()) return false;
  const sweep::Account now = sweep::find_account(request.subject.text, true);
  return now.root_key != account.root_key || !std::ranges::is_permutation(now.subjects, account.subjects);
}

void spare_lifted(const Replay& replay, const Fencing& fencing, std::vector<Run>& runs) {
  if (std::ranges::none_of(fencing.keys(), replay.is_lifted)) return;
  std::erase_if(runs, [&](const Run& run) {
    if (run.kind != RunKind::objects)
      return !run.key.empty() && replay.is_lifted(fence::canonical_key(run.scope, run.key));
    // Nothing says whose each key is, and a fence is lifted only once all the objects have gone.
    pg::query("DELETE FROM erasure.object_keys WHERE run = $1", {run.number});
    return true;
  });
}

bool keeps_account(const Request& request, const std::string& subject) {
  return request.replay != nullptr &&
         (request.replay->keeps_accounts || request.replay->is_lifted(fence::canonical_key(kScope, subject)));
}

// The caller holds the subject's exclusive lock: its writers have committed, and new ones wait.
jobs::Receipt erase(const Request& request) {
  if (fence::is_fenced(request.subject)) fence::refuse_fenced(kScope);
  pg::call(PreventCommandIfReadOnly, "erase_subject()");
  fence::ensure_guards();
  const catalog::PlanPtr plan = catalog::usable_plan(kScope);
  const catalog::Root& root = *plan->root;
  // Batches start from a root row, so the rows of a sub that has no account go at once.
  const bool in_batches = request.in_batches && (root.subject_from.terms.empty() ||
                                                 sweep::find_account(request.subject.text, true).root_key);
  if (!in_batches && request.replay == nullptr) sweep::require_fresh_remote_snapshots(plan);

  Fencing fencing(request.operation);
  fencing.add(request.subject);
  const sweep::Account account = find_account(root, request);
  for (const std::string& subject : account.subjects) fencing.add(fence::canonical_key(kScope, subject));

  jobs::NewOperation operation{.operation_id = request.operation,
                               .scope = name_of(kScope),
                               .kind = kKind,
                               .key_hash = fence::hash_of(request.subject),
                               .idempotency_hash = request.idempotency_hash};
  sweep::Report report;
  const std::vector<Run> callback_runs = call_back(plan, request, account, operation, report);
  std::vector<Run> runs;
  // Batches fence only the subs that the account still has after the callback.
  if (in_batches && !has_changed(root, request, account)) {
    fence_root(request.subject, request.operation, fence::Duration::permanent);
    runs = purge_subject_in_batches(request.operation, request.subject, account);
  } else {
    if (in_batches) sweep::require_fresh_remote_snapshots(plan);
    runs = sweep_with(plan, request, fencing, operation, report, [&](const auto& taps) {
      return account.root_key ? sweep::erase(kScope, *account.root_key, taps)
                              : sweep::erase_links_to_sub(account.subjects.front(), taps);
    });
  }
  std::ranges::copy(callback_runs, std::back_inserter(runs));
  if (account.subjects.size() > 1) {
    for (Run& run : runs) run.subs = account.subjects;
  }
  if (request.replay != nullptr) spare_lifted(*request.replay, fencing, runs);
  operation.jobs = jobs_for(runs);
  for (const std::string& subject : account.subjects) {
    if (root.delete_identity && !keeps_account(request, subject))
      operation.jobs.push_back(jobs::NewJob::delete_account(root.provider, subject, root.max_attempts));
  }
  return jobs::create_operation(operation);
}

}  // namespace

jobs::Receipt erase_subject(const std::string& subject, const std::optional<std::string>& idempotency_key,
                            bool in_batches) {
  fence::check_idempotency_key(idempotency_key);
  pin_roots();
  Request request{
      .subject = fence::canonical_key(kScope, subject), .as_given = subject, .in_batches = in_batches};
  jobs::Receipt receipt;
  giving_way([&] {
    fence::lock_exclusive(request.subject);
    const std::vector<core::Digest> hashes = fence::idempotency_hashes(idempotency_key);
    request.idempotency_hash = hashes.front();
    const auto repeated = find_replay(hashes, request.subject, kKind);
    receipt = repeated ? *repeated : erase(request);
  });
  return receipt;
}

jobs::Receipt erase_subject_again(const fence::Key& subject, const jobs::OperationId& operation,
                                  const Replay& replay) {
  pin_roots();
  return erase({.subject = subject, .as_given = subject.text, .operation = operation, .replay = &replay});
}

}  // namespace erasure::operations
