#include "erasure/sweep/descent.hpp"

#include <algorithm>

#include "erasure/catalog/condition_reads.hpp"

namespace erasure::sweep {
namespace {

using catalog::Action;
using catalog::Edge;
using catalog::Step;

constexpr size_t kMostLevels = 32;
// 16 MB. More than that are listed in several passes, in address order.
constexpr size_t kMostCandidates = size_t{1} << 21U;

// Keeps the first kMostCandidates, and returns the first address that it cut off.
std::optional<std::pair<Oid, RowId>> keep_lowest(std::map<Oid, RowIds>& found) {
  size_t room = kMostCandidates;
  for (auto entry = found.begin(); entry != found.end(); ++entry) {
    RowIds& ids = entry->second;
    put_in_page_order(ids);
    if (ids.size() > room) {
      const std::pair cut{entry->first, ids[room]};
      ids.resize(room);
      found.erase(std::next(entry), found.end());
      return cut;
    }
    room -= ids.size();
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> columns_to_unlink(const catalog::Plan& plan, const Goal& goal, const Edge& edge) {
  // An orphan rule has yet to read the reference.
  if (!edge.is_foreign_key() || !edge.orphan_rules.empty()) return {};
  const catalog::Table& table = plan.table(edge.child.table);
  std::vector<std::string> columns = edge.child.columns;
  std::erase_if(columns, [&](const std::string& column) {
    const auto leads_here = [&](int id) {
      const Edge& other = plan.edges[id];
      return conditions_read_any(other, {column}) ||
             (&other != &edge && catalog::contains(other.child.columns, column));
    };
    const auto leads_on = [&](int id) { return catalog::contains(plan.edges[id].parent.columns, column); };
    const auto picks_share = [&](const Share& share) {
      return share.table == table.oid && catalog::contains(share.condition.columns, column);
    };
    return catalog::is_not_null(table.oid, column) || std::ranges::any_of(table.references, leads_here) ||
           std::ranges::any_of(table.referrers, leads_on) || std::ranges::any_of(goal.clear, picks_share) ||
           std::ranges::any_of(goal.keep, picks_share);
  });
  return columns;
}

std::vector<bool> edges_leading_to(const catalog::Plan& plan, std::vector<Oid> targets) {
  std::vector<bool> edges(plan.edges.size());
  std::unordered_set<Oid> seen(targets.begin(), targets.end());
  while (!targets.empty()) {
    const Oid table = targets.back();
    targets.pop_back();
    for (const int id : plan.table(table).references) {
      const Edge& edge = plan.edges[id];
      if (!edge.may(Action::remove) || !plan.table(edge.parent.table).deletable) continue;
      edges[id] = true;
      if (seen.insert(edge.parent.table).second) targets.push_back(edge.parent.table);
    }
  }
  return edges;
}

Descent::Descent(catalog::PlanPtr plan, const Goal& goal, bool is_second_pass)
    : plan_(std::move(plan)),
      goal_(goal),
      is_second_pass_(is_second_pass),
      edges_to_shares_(edges_to_shares(*plan_, goal)),
      left_to_last_(catalog::tables_read_by_conditions(*plan_)) {
  levels_.emplace_back().table = plan_->start;
  levels_.back().tasks = tasks_below(plan_->start, goal.clear.empty(), false);
}

bool Descent::is_on_stack(Oid table) const {
  return std::ranges::find(levels_, table, &Level::table) != levels_.end();
}

std::deque<Task> Descent::tasks_below(Oid table, bool parents_go, bool breaks_cycles) const {
  std::vector<int> edges = plan_->table(table).referrers;
  std::ranges::sort(
      edges, {}, [&](int id) { return std::pair(plan_->table(plan_->edges[id].child.table).position, id); });
  std::deque<Task> tasks;
  std::deque<Task> updates;
  for (const int id : edges) {
    const Edge& edge = plan_->edges[id];
    const catalog::Table& child = plan_->table(edge.child.table);
    // Whether the rows are in dispute shows only once their parent goes.
    if (edge.may_be_disputed() && parents_go) continue;
    if (holds_subs(*plan_, edge.child.table) || &edge == catalog::edge_of_subs(*plan_)) continue;
    const bool leads_on =
        std::ranges::any_of(child.referrers, [&](int next) { return edges_to_shares_[next]; });
    for (const Step& step : edge.steps) {
      const Hop hop{&edge, &step};
      if (!parents_go) {
        if (!step.deletes() || !edges_to_shares_[id]) continue;
        for (const Share& share : goal_.clear) {
          if (share.table == child.oid) tasks.push_back({Task::Kind::remove, {&edge, &step, &share}});
        }
        if (leads_on) tasks.push_back({Task::Kind::pass, hop});
      } else if (step.deletes() || (step.action == Action::undecided && child.deletable)) {
        if (breaks_cycles && is_on_stack(child.oid) && !columns_to_unlink(*plan_, goal_, edge).empty())
          tasks.push_back({Task::Kind::unlink, hop});
        tasks.push_back({Task::Kind::remove, hop});
      } else if (lets_go(edge, step)) {
        updates.push_back({Task::Kind::update, hop});
      }
    }
  }
  tasks.insert(tasks.end(), updates.begin(), updates.end());
  return tasks;
}

Rows Descent::find_parents(Level& level, Reader& reader) const {
  Rows parents = reader.revisit(level.table, level.parents.leaf, level.parents.ids);
  if (level.identity == nullptr) {
    for (const int id : plan_->table(level.table).referrers) {
      if (level.identity == nullptr && plan_->edges[id].parent_is_unique)
        level.identity = &plan_->edges[id].parent;
    }
    if (level.identity == nullptr) return parents;
    const auto keys = key_set_for(*level.identity);
    reader.collect(parents, *level.identity, *keys);
    size_t position = 0;
    level.identities = keys->read(position);
  } else if (parents.ids.size() < level.parents.ids.size()) {
    reader.find(catalog::holders_of(*level.identity), level.identities, View::before, [&](const Rows& rows) {
      if (rows.leaf == parents.leaf) parents.ids.insert(parents.ids.end(), rows.ids.begin(), rows.ids.end());
    });
    put_in_page_order(parents.ids);
  }
  level.parents.ids = parents.ids;
  return parents;
}

// The parents take their turn above, at today's addresses.
void Descent::leave_level(Reader& reader) {
  const RowIds parents = levels_.size() > 1 ? find_parents(levels_.back(), reader).ids : RowIds();
  levels_.pop_back();
  if (levels_.empty()) return;
  Level& level = levels_.back();
  RowIds& ids = level.candidates.front().ids;
  const size_t count = std::min(parents.size(), level.cleared_up_to - level.next);
  if (level.next + count < level.cleared_up_to) note_missed_rows();
  level.next = level.cleared_up_to - count;
  std::copy_n(parents.begin(), count, ids.begin() + static_cast<ptrdiff_t>(level.next));
  consume(0, false);
}

void Descent::list_candidates(Level& level, Reader& reader, Anchor& anchor) {
  const Task& task = level.tasks.front();
  const Edge& edge = *task.hop.edge;
  std::map<Oid, RowIds> found;
  std::optional<std::pair<Oid, RowId>> cut;
  size_t count = 0;
  const auto add = [&](const Rows& rows) {
    if (rows.is_remote()) return;
    const Oid leaf = RelationGetRelid(rows.leaf);
    RowIds& ids = found[leaf];
    for (const RowId row : rows.ids) {
      if (std::pair(leaf, row) >= level.resume_at && (!cut || std::pair(leaf, row) < *cut))
        ids.push_back(row);
    }
    if ((count += rows.ids.size()) < kMostCandidates) return;
    count = 0;
    if (const auto lower = keep_lowest(found)) cut = lower;
  };
  const catalog::Match match = catalog::children_of(edge);
  // An index knows an updated row by its first address, and the stack by its latest.
  const bool may_be_known = is_on_stack(edge.child.table) || !stayed_.empty();
  const auto find = [&](const Keys& keys) {
    may_be_known || is_second_pass_ ? reader.find(match, keys, View::before, add)
                                    : reader.find_candidates(match, keys, add);
  };
  if (levels_.size() == 1) {
    find(anchor.values_of(edge.parent, false));
  } else {
    const auto keys = key_set_for(edge.parent);
    reader.collect(find_parents(level, reader), edge.parent, *keys);
    keys->for_each_chunk(find);
  }
  if (const auto lower = keep_lowest(found)) cut = lower;

  for (auto& [leaf, ids] : found) {
    // Rows that are on the stack have their turn there, so cycles in the data end.
    for (const Level& above : levels_) {
      if (task.kind == Task::Kind::remove && above.parents.leaf == leaf)
        ids = without(ids, above.parents.ids);
    }
    if (task.kind == Task::Kind::pass) passed_[leaf].insert_new(ids);
    RowIds cleared;
    if (const auto stayed = stayed_.find(leaf); stayed != stayed_.end() && task.kind == Task::Kind::remove) {
      const RowIds all = ids;
      stayed->second.remove_from(ids);
      cleared = without(all, ids);
    }
    if (!ids.empty()) level.candidates.push_back({leaf, std::move(ids)});
    if (!cleared.empty()) level.candidates.push_back({leaf, std::move(cleared), true});
  }
  level.is_listed = true;
  level.has_more = cut.has_value();
  level.resume_at = cut.value_or(std::pair<Oid, RowId>{});
}

bool Descent::advance(Reader& reader, Anchor& anchor) {
  if (levels_.empty()) return false;
  Level& level = levels_.back();
  if (!level.candidates.empty()) return true;
  if (level.is_listed && !level.has_more) level.tasks.pop_front();
  if (!level.tasks.empty()) {
    list_candidates(level, reader, anchor);
    return true;
  }
  leave_level(reader);
  return !levels_.empty();
}

std::vector<Hop> Descent::path() const {
  std::vector<Hop> hops;
  hops.reserve(levels_.size());
  for (const Level& level : levels_) hops.push_back(level.tasks.front().hop);
  return hops;
}

Candidates Descent::peek(size_t most) const {
  const Level& level = levels_.back();
  const Candidates& all = level.candidates.front();
  const size_t end =
      std::min(level.next + most, level.next < level.cleared_up_to ? level.cleared_up_to : all.ids.size());
  return {
      all.leaf,
      {all.ids.begin() + static_cast<ptrdiff_t>(level.next), all.ids.begin() + static_cast<ptrdiff_t>(end)}};
}

bool Descent::are_children_cleared() const {
  const Level& level = levels_.back();
  return level.next < level.cleared_up_to || level.candidates.front().are_cleared;
}

void Descent::consume(size_t count, bool may_have_stayed) {
  Level& level = levels_.back();
  if (may_have_stayed && task().kind == Task::Kind::remove && are_children_cleared()) {
    const Candidates slice = peek(count);
    stayed_[slice.leaf].insert_all(slice.ids);
  }
  level.next += count;
  if (level.next < level.candidates.front().ids.size()) return;
  level.candidates.pop_front();
  level.next = level.cleared_up_to = 0;
}

bool Descent::can_descend() const {
  const Task::Kind kind = task().kind;
  return (kind == Task::Kind::remove || kind == Task::Kind::pass) && !are_children_cleared() &&
         levels_.size() < kMostLevels && !plan_->table(task().hop.edge->child.table).referrers.empty();
}

void Descent::descend(size_t count, bool breaks_cycles) {
  const bool parents_go = task().kind == Task::Kind::remove;
  Level below;
  below.table = task().hop.edge->child.table;
  below.parents = peek(count);
  levels_.back().cleared_up_to = levels_.back().next + below.parents.ids.size();
  levels_.push_back(std::move(below));
  levels_.back().tasks = tasks_below(levels_.back().table, parents_go, breaks_cycles);
}

}  // namespace erasure::sweep
