#include <algorithm>

#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/sweep/walk.hpp"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace erasure::sweep {
namespace {

using catalog::Action;
using catalog::Edge;
using catalog::Step;

bool only_sets_null(const Edge& edge) {
  return !edge.is_array() && std::ranges::all_of(edge.steps, [&](const Step& step) {
    return !step.updates() || (step.action == Action::detach && !catalog::cleared_by(edge, step).empty() &&
                               !(step.rule.empty() && edge.on_delete == FKCONSTR_ACTION_SETDEFAULT));
  });
}

bool may_keep_reference(const Edge& edge, const Step& step) {
  return step.action == Action::retain ||
         (step.action == Action::anonymize &&
          !(edge.child.is_plain() && catalog::overlap(step.assignments.columns, edge.child.columns)));
}

}  // namespace

void Walk::check_edge(const Edge& edge) {
  const EdgeState& state = edges_.at(edge.id);
  const bool is_binding = edge.is_foreign_key() && !is_tombstoned(edge.parent.table);
  const bool must_be_clear = is_binding || std::ranges::none_of(edge.steps, [&](const Step& step) {
                               return may_keep_reference(edge, step);
                             });
  const bool has_updates = edge.may(Action::detach) || edge.may(Action::anonymize);
  const bool may_dangle = reader_.open(edge.child.table).is_remote ||
                          (is_binding && is_tombstoned(edge.child.table)) ||
                          (has_updates && state.has_acted && (ran_user_code_ || !only_sets_null(edge))) ||
                          (!has_updates && !state.repointed.empty());
  const bool is_undecided = edge.may(Action::undecided);
  const bool probes_again = !options_.is_dry && must_be_clear && may_dangle && !spares_shared_values(edge);
  const bool may_be_shared = edge.may_be_disputed() && state.has_acted && !spares_shared_values(edge);
  if (!is_undecided && !probes_again && !may_be_shared) return;

  state.keys->for_each_chunk([&](const Keys& keys) {
    const size_t known = report_.blockers.size();
    if (is_undecided) check_undecided(edge, keys);
    if (probes_again && report_.blockers.size() == known) check_dangling(edge, keys);
    if (may_be_shared) check_shared_parents(edge, keys);
  });
}

void Walk::check_undecided(const Edge& edge, const Keys& keys) {
  const Oid table = edge.child.table;
  const EdgeState& state = edges_.at(edge.id);
  // A tombstone may go on referring to a row that stays too, but not to one that goes.
  const bool counts_taken =
      is_tombstoned(table) && edge.is_foreign_key() && !is_tombstoned(edge.parent.table);
  int64_t outliving = 0;
  const auto add = [&](const Rows& rows) {
    outliving += counts_taken ? reader_.count(rows) : count_outside(rows, state_of(table).taken);
  };
  reader_.find(catalog::children_of(edge), keys, View::before, [&](Rows rows) {
    drop(rows, state.settled);
    drop(rows, state.repointed);
    Rows unjudged = rows;
    drop(unjudged, state.undecided);
    if (!rows.is_remote()) add(rows.with(without(rows.ids, unjudged.ids)));
    reader_.classify(edge, std::move(unjudged), [&](const Step& step, const Rows& some) {
      if (step.action == Action::undecided) add(some);
    });
  });
  if (outliving == 0) return;
  const bool can_detach = !edge.cleared_columns.empty() &&
                          !std::ranges::all_of(edge.cleared_columns, [&](const std::string& column) {
                            return catalog::is_not_null(table, column);
                          });
  block(table, &edge, outliving,
        "Key " + edge.describe() +
            (plan_->table(table).root_of ? " leads to another root row." : " is undecided."),
        catalog::set_rule_call(*plan_, edge, Action::remove) +
            (can_detach ? " or " + catalog::set_rule_call(*plan_, edge, Action::detach) : ""),
        Blocker::Cause::undecided);
}

// SET DEFAULT to the erased key, or assignments that keep it, leave the server nothing to notice.
void Walk::check_dangling(const Edge& edge, const Keys& keys) {
  int64_t dangling = 0;
  reader_.find(catalog::children_of(edge), keys, View::now,
               [&](const Rows& rows) { dangling += reader_.count(rows); });
  if (dangling == 0) return;
  block(edge.child.table, &edge, dangling,
        "Rows would still refer to erased rows by " + edge.describe() + ".",
        "Check the column's default, the rule's assignments and the table's triggers.");
}

// The rows that a round has taken or changed are hidden from the next.
int64_t Walk::count_children_in_any_round(const Edge& edge, KeySet& keys) {
  if (keys.end() == 0) return 0;
  const auto count = [&] {
    int64_t found = 0;
    keys.for_each_chunk([&](const Keys& chunk) {
      reader_.find(catalog::children_of(edge), chunk, View::before,
                   [&](const Rows& rows) { found += reader_.count(rows); });
    });
    return found;
  };
  int64_t most = count();
  for (CommandId& earlier : earlier_baselines_) {
    std::swap(reader_.baseline, earlier);
    most = std::max(most, count());
    std::swap(reader_.baseline, earlier);
  }
  // A foreign server cannot show its rows as they were, so any that the edge has acted on may be these.
  return !options_.is_dry && reader_.open(edge.child.table).is_remote ? std::max<int64_t>(most, 1) : most;
}

std::unique_ptr<KeySet> Walk::shared_values(const Edge& edge, const Keys& keys) {
  auto shared = key_set_for(edge.parent);
  for (const int id : plan_->table(edge.child.table).references) {
    const Edge& twin = plan_->edges[id];
    if (!catalog::name_the_same_values(edge, twin)) continue;
    catalog::Match holding = catalog::holders_of(twin.parent);
    for (size_t i = 0; i < holding.tests.size(); ++i) {
      if (twin.comparisons[i].is_looser_than_parent) holding.tests[i].equality = twin.comparisons[i].equality;
    }
    reader_.find(holding, keys, View::before, [&](Rows holders) {
      drop(holders, state_of(twin.parent.table).taken);
      if (holders.is_remote() && count_outside(holders, state_of(twin.parent.table).taken) == 0) return;
      if (options_.foresight != nullptr)
        holders.ids = without(holders.ids, options_.foresight->doomed(holders).ids);
      reader_.collect(holders, twin.parent, *shared);
    });
  }
  return shared;
}

bool Walk::spares_shared_values(const Edge& edge) {
  return options_.spares_shared_values && edge.may_be_disputed() && !reader_.open(edge.child.table).is_remote;
}

// Two people with one e-mail address: whose are the rows that name it?
void Walk::check_shared_parents(const Edge& edge, const Keys& keys) {
  const int64_t disputed = count_children_in_any_round(edge, *shared_values(edge, keys));
  if (disputed == 0) return;
  block(edge.child.table, &edge, disputed,
        "Link " + edge.describe() + " names a value that a row which stays holds too.",
        catalog::set_rule_call(*plan_, edge, Action::remove), Blocker::Cause::shared_value);
}

void Walk::block(Oid table, const Edge* edge, int64_t rows, const std::string& reason, const std::string& fix,
                 Blocker::Cause cause) {
  if (rows == 0) return;
  auto known = std::ranges::find(report_.blockers, reason, &Blocker::reason);
  if (known == report_.blockers.end())
    known = report_.blockers.insert(known, {table, edge != nullptr ? edge->id : -1, cause, 0, reason, fix});
  known->rows += rows;
}

void Walk::block_protected(const Edge& edge, const Step& step, int64_t rows) {
  if (rows == 0) return;
  const std::string rule = "Rule \"" + step.rule + "\" ";
  if (step.action == Action::block) {
    return block(edge.child.table, &edge, rows, rule + "restricts " + edge.describe() + ".",
                 "Settle or remove those rows first.");
  }
  block(edge.child.table, &edge, rows,
        rule + "on " + edge.describe() + " retains rows that another edge deletes.",
        "Make the two edges' rules agree.");
}

// A batch comes to its rows by one edge, where the whole sweep would come by all of theirs.
void Walk::check_protecting_edges(const Rows& rows, const Edge* via) {
  for (const int id : plan_->protecting_edges) {
    const Edge& edge = plan_->edges[id];
    if (edge.child.table != rows.table->oid || &edge == via) continue;
    reader_.classify(edge, rows, [&](const Step& step, const Rows& some) {
      if (step.action != Action::block && step.action != Action::retain) return;
      // A restriction of all an edge's rows says that their parent cannot go, and nothing about them.
      const bool guards_parent = step.action == Action::block && edge.steps.size() == 1;
      Foresight& purge = *options_.foresight;
      block_protected(
          edge, step,
          reader_.count(guards_parent ? purge.bereaved(edge, some) : purge.belonging(edge, some)));
    });
  }
}

void Walk::block_survivors(Oid table, const Edge* edge, size_t rows) {
  if (rows == 0) return;
  block(table, edge, static_cast<int64_t>(rows),
        "A trigger or rewrite rule kept rows of " + pg::table_name(table) + " as they were.",
        "Let it pass the erasure's statements, or set a rule that fits the table.");
}

Blocker endless_copies(Oid table) {
  return {.table = table,
          .rows = 1,
          .reason = "Triggers keep writing rows that have to be erased.",
          .fix = "Make sure that deleting a copy does not make another."};
}

void raise_blocked(const std::vector<Blocker>& blockers) {
  std::vector<std::string> reasons;
  std::vector<std::string> fixes;
  for (const Blocker& blocker : blockers) {
    reasons.push_back(blocker.reason + " Rows: " + std::to_string(blocker.rows) + ".");
    if (!catalog::contains(fixes, blocker.fix)) fixes.push_back(blocker.fix);
  }
  pg::refuse(pg::kBlocked, pg::join(reasons, "\n"), pg::join(fixes, "\n"));
}

Report unless_blocked(std::optional<Report> report) {
  if (!report.value().blockers.empty()) raise_blocked(report->blockers);
  return std::move(*report);
}

Report unless_too_soon(const std::function<Report()>& sweep) {
  Report report;
  hide_row_values([&] {
    try {
      report = sweep();
    } catch (const pg::Error& error) {
      if (error.code == ERRCODE_FOREIGN_KEY_VIOLATION || error.code == ERRCODE_RESTRICT_VIOLATION)
        throw NotYet();
      throw;
    }
  });
  if (report.blockers.empty()) return report;
  const auto may_go = [&](const Blocker& blocker) {
    return blocker.cause == Blocker::Cause::other_workspace
               ? catalog::reaches_further_rows(*report.plan, report.plan->start)
               : blocker.cause != Blocker::Cause::other;
  };
  if (std::ranges::all_of(report.blockers, may_go)) throw NotYet();
  raise_blocked(report.blockers);
}

void hide_row_values(const std::function<void()>& work) {
  try {
    work();
  } catch (const pg::Error& error) {
    const int category = ERRCODE_TO_CATEGORY(error.code);
    if (!error.from_server ||
        (category != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION && category != ERRCODE_DATA_EXCEPTION &&
         category != ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION &&
         category != ERRCODE_WITH_CHECK_OPTION_VIOLATION)) {
      throw;
    }
    std::string detail = "A change failed with SQLSTATE " + error.sqlstate();
    if (!error.table.empty()) detail += " on table " + error.schema + "." + error.table;
    if (!error.column.empty()) detail += ", column \"" + error.column + "\"";
    if (!error.constraint.empty()) detail += ", constraint \"" + error.constraint + "\"";
    pg::refuse(pg::kBlocked, detail + ".",
               "Check the table's rules, constraints and triggers; erasure.lint() may name the cause.");
  }
}

}  // namespace erasure::sweep
