#include "erasure/operations/follow_up.hpp"

#include <algorithm>

#include "erasure/fence/layout.hpp"
#include "erasure/operations/obstacles.hpp"
#include "erasure/operations/steps.hpp"
#include "erasure/operations/workspace.hpp"

namespace erasure::operations {
namespace {

using catalog::Scope;

constexpr std::array kScopes = {Scope::subject, Scope::workspace};

bool has_work_outside_tables(const ScopeParticipants& scope) {
  return std::any_of(scope.in_order.begin(), scope.in_order.end(), [](const Participant& participant) {
    return !participant.purge.empty() || !participant.stores.empty();
  });
}

// A stale registration stops only the sweeps that could take one of its root rows, and skip its participants.
bool has_follow_ups(Scope scope, const Participants& setup, const catalog::Plan& plan) {
  const auto root = catalog::find_root(scope);
  if (!root || !has_work_outside_tables(setup.of(scope))) return false;
  return root->problem.empty() ||
         std::ranges::count(fence::layout_of(plan.root->scope)->further_roots, scope) > 0;
}

}  // namespace

FollowUp::FollowUp(const jobs::OperationId& operation, const catalog::PlanPtr& plan, const Run* own)
    : operation_(operation),
      plan_(plan),
      own_(own),
      participants_(participants()),
      keys_(plan.get(), own != nullptr ? std::optional(own->number) : std::nullopt) {}

std::vector<sweep::Tap> FollowUp::taps() {
  std::vector<sweep::Tap> taps = keys_.taps();
  for (const Scope scope : kScopes) {
    if (!has_follow_ups(scope, *participants_, *plan_)) continue;
    taps.push_back(root_values_tap(scope, [this, scope](net::ColumnValues row) {
      root_rows_.at(static_cast<size_t>(scope)).insert(std::move(row));
    }));
  }
  return taps;
}

// Purge functions and webhooks need each name, and targets need each root row. A row usually holds its name.
// With subject_from it does not, and since nothing needs both, any name can go with any row.
std::vector<Run> FollowUp::runs_for(Scope scope, const std::vector<fence::Key>& names) const {
  const auto root = catalog::usable_root(scope);
  const bool row_holds_name = root->subject_from.terms.empty();
  const bool is_own_scope = own_ != nullptr && own_->scope == scope;
  std::set<fence::Key> left(names.begin(), names.end());
  if (is_own_scope) left.erase(fence::canonical_key(scope, own_->key));

  std::vector<Run> runs;
  for (const net::ColumnValues& row : root_rows_.at(static_cast<size_t>(scope))) {
    const std::string root_key = row.at(root->key.terms[0].column).value_or("");
    if (is_own_scope && root_key == own_->root_key) continue;
    std::string name = root_key;
    if (row_holds_name) {
      if (!name.empty()) left.erase(fence::canonical_key(scope, name));
    } else if (!left.empty()) {
      name = left.extract(left.begin()).value().text;
    } else {
      name.clear();
    }
    runs.push_back(Run::create(operation_, scope, RunKind::follow_up, name));
    runs.back().root_values = row;
  }
  for (const fence::Key& name : left)
    runs.push_back(Run::create(operation_, scope, RunKind::follow_up, name.text));
  return runs;
}

std::vector<Run> FollowUp::finish(const std::set<fence::Key>& fenced) {
  keys_run_ = keys_.flush();
  std::vector<Run> runs;

  for (const Scope scope : kScopes) {
    const bool has_work = has_follow_ups(scope, *participants_, *plan_);
    std::vector<fence::Key> names;
    for (const fence::Key& key : fenced) {
      if (key.scope != scope || key.kind != fence::Kind::name) continue;
      if (has_work) names.push_back(key);
      if (scope == Scope::workspace)
        std::ranges::move(cancel_upkeep(key, operation_), std::back_inserter(runs));
    }
    if (!has_work) continue;
    const std::vector<Run> further = runs_for(scope, names);
    if (scope == Scope::workspace && !further.empty())
      refuse_if_purge_function_skipped(participants_->of(scope));
    runs.insert(runs.end(), further.begin(), further.end());
  }
  if (keys_run_ && own_ == nullptr) {
    const auto erased = std::ranges::find(fenced, fence::Kind::name, &fence::Key::kind);
    runs.push_back(Run::for_objects(operation_, *keys_run_, erased == fenced.end() ? nullptr : &*erased));
  }
  return runs;
}

std::vector<Run> purge_subject_in_batches(const jobs::OperationId& operation, const fence::Key& subject,
                                          const sweep::Account& account) {
  std::vector<Run> runs{Run::create(operation, Scope::subject, RunKind::remove, subject.text)};
  if (account.root_key) runs.front().find_root_row(*account.root_key);
  refuse_if_blocked(runs.front());
  for (const std::string& name : account.subjects) {
    if (fence::canonical_key(Scope::subject, name) == subject) continue;
    runs.push_back(Run::create(operation, Scope::subject, RunKind::follow_up, name));
  }
  return runs;
}

}  // namespace erasure::operations
