#include "erasure/sweep/sweep.hpp"

#include <algorithm>

#include "erasure/pg/errors.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/sweep/walk.hpp"

extern "C" {
#include "storage/lmgr.h"
#include "tcop/utility.h"
}

namespace erasure::sweep {
namespace {

using catalog::Action;
using catalog::Edge;
using catalog::PlanPtr;
using catalog::Scope;

// The root is locked before the plan is read, so that the plan has every key that was added to it.
PlanPtr locked_plan(Scope scope, LOCKMODE lock) {
  pg::call(LockRelationOid, catalog::usable_root(scope)->table, lock);
  return catalog::usable_plan(scope);
}

// A foreign server cannot show its rows as they were, so the order of the walk could hide such a blocker.
bool needs_rehearsal(const catalog::Plan& plan) {
  return std::ranges::any_of(plan.protecting_edges, [&](int id) {
    return OpenTable(plan.edges[id].child.table, AccessShareLock).is_remote;
  });
}

std::optional<Report> walk_from_root(const PlanPtr& plan, const std::string& key, CommandId baseline,
                                     Writer& writer, WalkOptions options) {
  const pg::ScratchMemory scratch;
  Reader reader(options.is_dry ? AccessShareLock : RowExclusiveLock, baseline);
  Anchor anchor(*plan->root, reader, key);
  options.anchor = &anchor;
  Walk walk(plan, reader, writer, options);
  walk.take_root();
  // After the root's taps, which lock out writers, so that the foreign server's snapshot misses none.
  if (!options.is_dry && needs_rehearsal(*plan)) {
    std::optional<Report> rehearsal = walk_from_root(plan, key, baseline, writer, {.is_dry = true});
    if (!rehearsal.value().blockers.empty()) return rehearsal;
  }
  return walk.finish();
}

Report walk_from_sub(const PlanPtr& plan, const std::string& subject, const WalkOptions& options) {
  const catalog::Key& subs = plan->root->subject_from;
  std::optional<Report> report;
  hide_row_values([&] {
    const pg::ScratchMemory scratch;
    Reader reader(options.is_dry ? AccessShareLock : RowExclusiveLock, new_baseline());
    Writer writer;
    Walk walk(plan, reader, writer, options);
    const Keys given = parse_key_value(subs.terms[0].type, subject);
    // Where the value is no sub, but another kind of identity, the rows that name it are that one's.
    int64_t others = 0;
    reader.find(catalog::holders_of(subs), given, View::before, [&](Rows rows) {
      reader.take_matching(rows, plan->root->subject_condition);
      others += reader.count(rows);
    });
    if (others == 0 || !catalog::is_unique(subs.table, subs.columns))
      walk.take_value(subs, given.columns[0].data());
    report = walk.finish();
  });
  return std::move(report).value();
}

const Edge& edge_to_root(const catalog::Plan& plan) {
  const Oid holder = plan.root->subject_from.table;
  const Edge* found = catalog::edge_of_subs(plan);
  if (found == nullptr) {
    pg::refuse(
        pg::kMisconfigured,
        "No single key leads from " + pg::table_name(holder) + " to " + pg::table_name(plan.start) + ".",
        "Add a foreign key or a link, and call erasure.register_subject again.");
  }
  return *found;
}

void read_text(const Reader& reader, const Rows& rows, const catalog::Key& key,
               std::vector<std::string>& into) {
  reader.project(rows, key, [&](RowId /*row*/, const Datum* values, const bool* nulls) {
    if (!nulls[0]) into.push_back(pg::to_text(key.terms[0].type, values[0]));
  });
}

std::vector<std::string> read_subs(Reader& reader, View view, const catalog::Root& root, const Edge& edge,
                                   KeySet& parents) {
  std::vector<std::string> subs;
  parents.for_each_chunk([&](const Keys& keys) {
    reader.find(catalog::children_of(edge), keys, view, [&](Rows rows) {
      read_text(reader, reader.take_matching(rows, root.subject_condition), root.subject_from, subs);
    });
  });
  // A blank one names nobody.
  std::erase(subs, "");
  return subs;
}

Account read_account(const std::string& subject, bool lock) {
  const PlanPtr plan = locked_plan(Scope::subject, lock ? RowExclusiveLock : AccessShareLock);
  const catalog::Root& root = *plan->root;
  const Edge& edge = edge_to_root(*plan);
  const pg::ScratchMemory scratch;
  Reader reader(lock ? RowShareLock : AccessShareLock, new_baseline());
  const Keys given = parse_key_value(root.subject_from.terms[0].type, subject);

  // The sub may move to another account while we wait for the lock, so look until two looks agree.
  for (std::vector<std::string> locked;;) {
    const auto references = key_set_for(catalog::parents_of(edge));
    const auto root_values = key_set_for(edge.parent);
    std::vector<std::string> root_keys;
    bool is_held = true;
    reader.find(catalog::holders_of(root.subject_from), given, View::now, [&](Rows rows) {
      Rows linked = reader.take_matching(rows, edge.condition);
      reader.collect_references(reader.take_matching(linked, root.subject_condition), edge, *references);
    });
    references->for_each_chunk([&](const Keys& keys) {
      reader.find(catalog::parents_of(edge), keys, View::now, [&](const Rows& rows) {
        if (lock && !heap::lock(rows.leaf, rows.ids, LockTupleExclusive).empty()) is_held = false;
        read_text(reader, rows, root.key, root_keys);
        reader.collect(rows, edge.parent, *root_values);
      });
    });
    if (root_keys.size() > 1) {
      pg::refuse(pg::kBlocked, "Several rows of " + pg::table_name(root.table) + " have this subject.",
                 "Narrow subject_from with a subject_condition.");
    }
    if (lock && (!is_held || std::exchange(locked, root_keys) != root_keys)) continue;

    Account account;
    if (!root_keys.empty()) account.root_key = root_keys[0];
    account.subjects = read_subs(reader, View::now, root, edge, *root_values);
    return account;
  }
}

}  // namespace

int64_t Report::rows_deleted() const {
  int64_t total = 0;
  for (const Count& count : counts) total += count.action == Action::remove ? count.rows : 0;
  return total;
}

void Report::add_counts(const Report& part) {
  for (const Count& count : part.counts) {
    const auto known = std::ranges::find_if(counts, [&](const Count& other) {
      return std::tie(other.table, other.edge, other.action, other.legal_basis) ==
             std::tie(count.table, count.edge, count.action, count.legal_basis);
    });
    if (known == counts.end()) {
      counts.push_back(count);
    } else {
      known->rows += count.rows;
    }
  }
}

Report erase(Scope scope, const std::string& key, const std::vector<Tap>& taps) {
  pg::call(PreventCommandIfReadOnly, "an erasure");
  const CommandId baseline = new_baseline();
  Writer writer;
  std::optional<Report> report;
  hide_row_values([&] {
    while (!report)
      report = walk_from_root(locked_plan(scope, RowExclusiveLock), key, baseline, writer, {.taps = &taps});
  });
  return unless_blocked(std::move(report));
}

Report erase_links_to_sub(const std::string& subject, const std::vector<Tap>& taps) {
  return unless_blocked(
      walk_from_sub(locked_plan(Scope::subject, RowExclusiveLock), subject, {.taps = &taps}));
}

Report dry_run_links_to_sub(const PlanPtr& plan, const std::string& subject, const std::vector<Tap>& taps) {
  return walk_from_sub(plan, subject, {.is_dry = true, .taps = &taps});
}

Report dry_run(const PlanPtr& plan, const std::string& key, const std::vector<Tap>& taps) {
  Writer unused;
  std::optional<Report> report;
  hide_row_values(
      [&] { report = walk_from_root(plan, key, new_baseline(), unused, {.is_dry = true, .taps = &taps}); });
  return std::move(report).value();
}

Report dry_run(Scope scope, const std::string& key, const std::vector<Tap>& taps) {
  return dry_run(locked_plan(scope, AccessShareLock), key, taps);
}

bool read_root(Scope scope, const std::string& key, const std::vector<Tap>& taps) {
  const auto root = catalog::usable_root(scope);
  const pg::ScratchMemory scratch;
  Reader reader(AccessShareLock, new_baseline());
  return Anchor(*root, reader, key).find([&](const Rows& rows) {
    for (const Tap& tap : taps) {
      if (tap.key.table != root->table) continue;
      reader.project(rows, tap.key,
                     [&](RowId /*row*/, const Datum* values, const bool* nulls) { tap.sink(values, nulls); });
    }
  });
}

std::vector<std::string> subs_before(CommandId baseline, const catalog::Root& root, const Edge& edge,
                                     const Datum* parent) {
  const pg::ScratchMemory scratch;
  Reader reader(AccessShareLock, baseline);
  const auto parents = key_set_for(edge.parent);
  parents->add(parent);
  return read_subs(reader, View::before, root, edge, *parents);
}

Account find_account(const std::string& subject, bool lock) {
  Account account;
  hide_row_values([&] { account = read_account(subject, lock); });
  return account;
}

}  // namespace erasure::sweep
