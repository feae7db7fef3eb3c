// Turns the set-up into a run's steps.
#include <algorithm>

#include "erasure/operations/steps.hpp"
#include "erasure/pg/names.hpp"

namespace erasure::operations {
namespace {

using catalog::Action;

constexpr const char* kWhatIsLeft = "With all rows that are left.";

Step note(const std::string& participant, std::string resource, const char* action, std::string detail) {
  return {.record = {.participant = participant,
                     .resource = std::move(resource),
                     .action = action,
                     .state = StepState::kept,
                     .detail = std::move(detail)}};
}

Step function_step(const Participant& participant, Work work, const char* action,
                   const std::string& function) {
  return {.record = {.participant = participant.name, .resource = function, .action = action},
          .work = work,
          .participant = &participant};
}

Step store_step(const Participant& participant, const StoreResource& store) {
  return {.record = {.participant = participant.name,
                     .resource = store.label,
                     .action = "delete",
                     .service = store.service},
          .work = store.keys ? Work::objects : Work::store,
          .participant = &participant,
          .store = &store};
}

class Planner {
 public:
  Planner(const Run& run, const Participants& setup, const std::set<std::string>& queued)
      : run_(run), setup_(setup), queued_(queued) {}

  std::vector<Step> plan() {
    if (run_.kind != RunKind::objects) {
      plan_ = catalog::usable_plan(run_.scope);
      scope_ = &setup_.usable(run_.scope);
      if (run_.kind != RunKind::provision) add_removal();
      if (run_.kind == RunKind::provision || run_.kind == RunKind::reset) add_provisioning();
    }
    add_queued_objects();
    return std::move(steps_);
  }

 private:
  void add_removal() {
    for (const Participant& participant : scope_->in_order) {
      for (const TableResource& table : participant.tables) {
        claimed_.insert(table.share.table);
        if (participant.goes_last) claimed_late_.insert(table.share.table);
      }
    }
    bool has_late_participant = false;
    for (const Participant& participant : scope_->in_order) {
      if (participant.goes_last && !std::exchange(has_late_participant, true)) add_unclaimed();
      if (!participant.purge.empty() && !run_.key.empty()) {
        steps_.push_back(function_step(participant, Work::purge, "purge", participant.purge));
      }
      for (const StoreResource& store : participant.stores) add_store(participant, store);
      for (const TableResource& table : participant.tables) add_table(participant, table);
    }
    if (run_.kind == RunKind::reset) add_end_of_reset();
    if (run_.kind != RunKind::remove) return;
    if (run_.root_key) {
      const std::string root = pg::table_name(plan_->start);
      steps_.push_back({.record = {.resource = root,
                                   .action = plan_->tombstone ? "anonymize" : "delete",
                                   .detail = kWhatIsLeft,
                                   .relation = root},
                        .work = Work::rows,
                        .table = plan_->start});
    }
    add_retained();
  }

  // Earlier steps leave it the rows that had to wait, and triggers may have filled their tables again.
  void add_end_of_reset() {
    if (std::ranges::find(steps_, Work::rows, &Step::work) == steps_.end()) return;
    steps_.push_back({.record = {.resource = "cleared tables", .action = "delete", .detail = kWhatIsLeft},
                      .work = Work::rows});
  }

  bool is_kept(const Resource& resource) const {
    return run_.kind == RunKind::reset && !resource.cleared_on_reset;
  }

  void add_store(const Participant& participant, const StoreResource& store) {
    if (is_kept(store)) {
      steps_.push_back(note(participant.name, store.label, "keep", "A reset keeps it."));
    } else if (const auto interval = store.target.expires_after()) {
      steps_.push_back(note(participant.name, store.label, "expire",
                            "Its own lifecycle removes it after " + *interval + "."));
    } else if (store.keys ? run_.sweeps() : !(store.columns.empty() && run_.key.empty())) {
      steps_.push_back(store_step(participant, store));
    }
  }

  void add_table(const Participant& participant, const TableResource& table) {
    if (!run_.sweeps() || !run_.root_key) return;
    if (is_kept(table)) {
      steps_.push_back(note(participant.name, table.label, "keep", "A reset keeps it."));
    } else if (!plan_->table(table.share.table).deletable) {
      steps_.push_back(note(participant.name, table.label, "keep", "No edge deletes its rows."));
    } else {
      steps_.push_back({.record = {.participant = participant.name,
                                   .resource = table.label,
                                   .action = "delete",
                                   .relation = pg::table_name(table.share.table)},
                        .work = Work::rows,
                        .participant = &participant,
                        .table = table.share.table,
                        .clear = {table.share}});
      add_same_cycle(participant, table, steps_.back().clear);
      if (run_.kind == RunKind::remove) add_needed_sooner(table.share.table, steps_.back().clear);
    }
  }

  // Of tables that refer to each other, none can go first.
  void add_same_cycle(const Participant& participant, const TableResource& table,
                      std::vector<sweep::Share>& clear) const {
    const core::TableSet below = scope_->dependencies.below({table.share.table});
    if (!below.contains(table.share.table)) return;
    const core::TableSet above = scope_->dependencies.above({table.share.table});
    for (const TableResource& other : participant.tables) {
      const Oid oid = other.share.table;
      if (&other != &table && !is_kept(other) && below.contains(oid) && above.contains(oid)) {
        clear.push_back(other.share);
      }
    }
  }

  // Unclaimed rows that go anyway, and whose undecided key would block this table if they waited.
  void add_needed_sooner(Oid table, std::vector<sweep::Share>& clear) const {
    for (const Oid below : scope_->dependencies.below({table})) {
      const catalog::Table& facts = plan_->table(below);
      const bool would_block = std::any_of(facts.references.begin(), facts.references.end(), [&](int edge) {
        return plan_->edges[edge].may(Action::undecided);
      });
      if (would_block && facts.deletable && !claimed_.contains(below)) clear.push_back({below, {}});
    }
  }

  // What a late participant's tables hang below has to wait for it, and goes with the root.
  void add_unclaimed() {
    if (run_.kind != RunKind::remove || !run_.root_key) return;
    const core::TableSet held_back = scope_->dependencies.above(claimed_late_);
    Step step{.record = {.resource = "unclaimed tables", .action = "delete"}, .work = Work::rows};
    for (const Oid table : plan_->children_first) {
      if (plan_->table(table).deletable && table != plan_->start && !claimed_late_.contains(table) &&
          !held_back.contains(table)) {
        step.clear.push_back({table, {}});
      }
    }
    if (!step.clear.empty()) steps_.push_back(std::move(step));
  }

  void add_retained() {
    std::set<std::pair<std::string, std::string>> retained;
    for (const catalog::Edge& edge : plan_->edges) {
      for (const catalog::Step& rule : edge.steps) {
        if (rule.action != Action::retain || !plan_->table(edge.parent.table).deletable) continue;
        retained.emplace(pg::table_name(edge.child.table), rule.legal_basis);
      }
    }
    for (const auto& [table, legal_basis] : retained) {
      steps_.push_back(note({}, table, "retain", legal_basis));
      steps_.back().record.relation = table;
    }
  }

  // What is removed last is built first, so that parents exist before their children.
  void add_provisioning() {
    const std::vector<Participant>& all = scope_->in_order;
    for (auto each = all.rbegin(); each != all.rend(); ++each) {
      if (!each->provision.empty()) {
        steps_.push_back(function_step(*each, Work::provision, "provision", each->provision));
      }
    }
    for (auto each = all.rbegin(); each != all.rend(); ++each) {
      if (!each->verify.empty()) steps_.push_back(function_step(*each, Work::verify, "verify", each->verify));
    }
  }

  // Queued keys need a step even if their store has no other part in this run.
  void add_queued_objects() {
    for (const ScopeParticipants& scope : setup_.scopes) {
      for (const Participant& participant : scope.in_order) {
        for (const StoreResource& store : participant.stores) {
          if (!queued_.contains(store.id)) continue;
          auto step = std::find_if(steps_.begin(), steps_.end(),
                                   [&](const Step& other) { return other.store == &store; });
          if (step == steps_.end()) step = steps_.insert(steps_.begin(), store_step(participant, store));
          step->record.state = StepState::running;
        }
      }
    }
  }

  const Run& run_;
  const Participants& setup_;
  const std::set<std::string>& queued_;
  catalog::PlanPtr plan_;
  const ScopeParticipants* scope_ = nullptr;
  core::TableSet claimed_;
  core::TableSet claimed_late_;
  std::vector<Step> steps_;
};

}  // namespace

std::vector<Step> plan_steps(const Run& run, const Participants& setup, const std::set<std::string>& queued) {
  return Planner(run, setup, queued).plan();
}

sweep::Goal goal_of(const Run& run, const Participants& setup, std::vector<sweep::Share> clear) {
  sweep::Goal goal;
  goal.scope = run.scope;
  goal.key = run.root_key.value_or("");
  goal.is_partial = !clear.empty();
  goal.clear = std::move(clear);
  if (run.kind != RunKind::reset) return goal;
  for (const Participant& participant : setup.of(run.scope).in_order) {
    for (const TableResource& table : participant.tables) {
      std::vector<sweep::Share>& cleared = goal.is_partial ? goal.cleared_at_last : goal.clear;
      (table.cleared_on_reset ? cleared : goal.keep).push_back(table.share);
    }
  }
  return goal;
}

}  // namespace erasure::operations
