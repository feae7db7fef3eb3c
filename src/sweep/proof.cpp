#include "erasure/sweep/proof.hpp"

#include <algorithm>
#include <string_view>

namespace erasure::sweep {
namespace {

using catalog::Edge;
using catalog::Step;

// Paths can be exponentially many. Rows that these do not prove are in doubt.
constexpr int kMostEdgesToTry = 256;

// Rows with the same bytes in their key have the same parent, so one speaks for all.
struct Siblings {
  RowIds spokesmen;
  std::vector<std::pair<RowId, RowId>> spokesman_of;
};

Siblings group_by_parent(const Reader& reader, const Edge& edge, const Rows& rows) {
  const KeyCodec codec(types_of(edge.child));
  Siblings siblings;
  std::unordered_map<std::string, RowId> known;
  std::vector<uint64_t> words;
  std::string bytes;
  reader.project(rows, edge.child, [&](RowId row, const Datum* values, const bool* nulls) {
    if (codec.has_null(nulls)) return;
    words.clear();
    codec.append(values, words);
    bytes.assign(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t));
    const auto [entry, is_new] = known.try_emplace(bytes, row);
    if (is_new) siblings.spokesmen.push_back(row);
    siblings.spokesman_of.emplace_back(row, entry->second);
  });
  put_in_page_order(siblings.spokesmen);
  return siblings;
}

// No path from the root shows that such rows go.
bool may_be_orphaned(const catalog::Plan& plan, Oid table) {
  return std::ranges::any_of(plan.table(table).referrers,
                             [&](int id) { return catalog::may_orphan(plan, plan.edges[id]); });
}

void add_to(Rows& all, const Rows& more) {
  all.ids.insert(all.ids.end(), more.ids.begin(), more.ids.end());
  put_in_page_order(all.ids);
}

}  // namespace

Rows Proof::below(const Edge& edge, const Rows& rows, const ParentProof& prove) {
  if (rows.is_remote() || rows.ids.empty()) return Rows::none(*rows.table);
  Rows candidates = rows;
  const Siblings siblings = group_by_parent(reader_, edge, reader_.take_matching(candidates, edge.condition));
  const Rows spokesmen = rows.with(siblings.spokesmen);
  const catalog::Match match = catalog::children_of(edge);

  Rows proven = rows.with({});
  if (!prove) {
    add_to(proven, reader_.among(spokesmen, match, anchor_.values_of(edge.parent, true)));
  } else {
    const auto references = key_set_for(catalog::parents_of(edge));
    const auto parent_keys = key_set_for(edge.parent);
    reader_.collect_references(spokesmen, edge, *references);
    size_t parent_count = 0;
    references->for_each_chunk([&](const Keys& keys) {
      reader_.find(catalog::parents_of(edge), keys, View::before, [&](const Rows& found) {
        Rows parents = prove(found);
        // Only the very version that was proven can be locked.
        const RowIds changed = heap::lock(parents.leaf, parents.ids, LockTupleShare);
        if (!changed.empty()) ++doubts_;
        parents.ids = without(parents.ids, changed);
        reader_.collect(parents, edge.parent, *parent_keys);
        parent_count += parents.ids.size();
      });
    });
    // A foreign key gives a row one parent at most, so as many parents as rows leaves none out.
    if (edge.is_foreign_key() && !OidIsValid(edge.parent_partition) && parent_count == spokesmen.ids.size()) {
      proven = spokesmen;
    } else {
      parent_keys->for_each_chunk(
          [&](const Keys& keys) { add_to(proven, reader_.among(spokesmen, match, keys)); });
    }
  }

  if (edge.may_be_disputed() && heeds_disputes_) drop_disputed(edge, proven);

  RowIds children;
  const bool are_all_proven = proven.ids.size() == spokesmen.ids.size();
  for (const auto& [row, spokesman] : siblings.spokesman_of) {
    if (are_all_proven || std::ranges::binary_search(proven.ids, spokesman)) children.push_back(row);
  }
  put_in_page_order(children);
  return rows.with(std::move(children));
}

Proof Proof::of_belonging() const {
  Proof proof(plan_, goal_, reader_, anchor_);
  proof.heeds_disputes_ = false;
  return proof;
}

Rows Proof::own_rows(const Rows& rows) {
  if (rows.table->oid != plan_.start) return below_shares({}, rows);
  const catalog::Key& key = plan_.root->key;
  return reader_.among(rows, catalog::holders_of(key), anchor_.values_of(key, true));
}

// The step that takes all that is left reports such rows.
void Proof::drop_disputed(const Edge& edge, Rows& rows) {
  const size_t before = rows.ids.size();
  for (const int id : plan_.table(edge.child.table).references) {
    const Edge& twin = plan_.edges[id];
    if (!catalog::name_the_same_values(edge, twin)) continue;
    const auto references = key_set_for(catalog::parents_of(twin));
    const auto held_by_others = key_set_for(twin.parent);
    reader_.collect_references(rows, twin, *references);
    references->for_each_chunk([&](const Keys& keys) {
      reader_.find(catalog::parents_of(twin), keys, View::before, [&](Rows holders) {
        holders.ids = without(holders.ids, of_belonging().own_rows(holders).ids);
        reader_.collect(holders, twin.parent, *held_by_others);
      });
    });
    reader_.drop_among(rows, catalog::children_of(twin), *held_by_others);
  }
  if (rows.ids.size() < before) ++doubts_;
}

Rows Proof::taking_step(const Edge& edge, const Rows& rows, const std::function<bool(const Step&)>& wanted) {
  Rows chosen = rows.is_remote() ? Rows::none(*rows.table) : rows.with({});
  reader_.classify(edge, rows, [&](const Step& step, Rows some) {
    if (!wanted(step)) return;
    if (step.deletes()) drop_other_workspaces(some, edge, step);
    add_to(chosen, some);
  });
  return chosen;
}

// The walk reports such a row when it gets there. Until then nothing below it may go.
void Proof::drop_other_workspaces(Rows& rows, const Edge& via, const Step& step) {
  for (const Edge* own : other_owner_edges(plan_, via, step)) {
    reader_.count_naming_others(rows, catalog::children_of(*own), anchor_.values_of(own->parent, true));
  }
}

Rows Proof::along(std::span<const Hop> path, const Rows& rows) {
  const Hop& hop = path.back();
  const std::span<const Hop> above = path.first(path.size() - 1);
  ParentProof prove;
  if (!above.empty()) {
    prove = [&](const Rows& parents) {
      return above.back().step->deletes() ? along(above, parents) : doomed(parents);
    };
  }
  Rows proven = taking_step(*hop.edge, below(*hop.edge, rows, prove),
                            [&](const Step& step) { return &step == hop.step; });
  return hop.share != nullptr ? reader_.take_matching(proven, hop.share->condition) : proven;
}

Rows Proof::by_any_path(const std::vector<Share>& shares, const Rows& rows) {
  if (rows.is_remote()) ++doubts_;
  if (rows.is_remote() || rows.ids.empty()) return Rows::none(*rows.table);
  const Oid table = rows.table->oid;
  Rows proven = rows.with({});
  for (const Share& share : shares) {
    if (share.table != table) continue;
    Rows rest = rows;
    add_to(proven, by_any_path({}, reader_.take_matching(rest, share.condition)));
  }

  std::vector<int> edges = plan_.table(table).references;
  std::ranges::sort(edges, {}, [&](int id) { return -plan_.table(plan_.edges[id].parent.table).position; });
  const int earlier_doubts = doubts_;
  tables_on_path_.push_back(table);
  for (const int id : edges) {
    const Edge& edge = plan_.edges[id];
    const Oid parent = edge.parent.table;
    const bool is_to_root = parent == plan_.start;
    if (proven.ids.size() == rows.ids.size() || &edge == cut_edge_ || !edge.may(catalog::Action::remove) ||
        !plan_.table(parent).deletable || (is_to_root && !shares.empty())) {
      continue;
    }
    const Rows rest = rows.with(without(rows.ids, proven.ids));
    if ((!is_to_root && catalog::contains(tables_on_path_, parent)) || --edges_left_ < 0) {
      if (!group_by_parent(reader_, edge, rest).spokesmen.empty()) ++doubts_;
      continue;
    }
    ParentProof prove;
    if (!is_to_root) prove = [&](const Rows& parents) { return by_any_path(shares, parents); };
    add_to(proven, taking_step(edge, below(edge, rest, prove), &Step::deletes));
  }
  tables_on_path_.pop_back();
  if (may_be_orphaned(plan_, table)) ++doubts_;
  if (proven.ids.size() == rows.ids.size()) doubts_ = earlier_doubts;
  return proven;
}

Rows Proof::doomed_without(const Edge* edge, const Rows& rows) {
  return below_shares(goal_.clear, rows, edge);
}

Rows Proof::below_shares(const std::vector<Share>& shares, const Rows& rows, const Edge* cut_edge) {
  cut_edge_ = cut_edge;
  edges_left_ = kMostEdgesToTry;
  tables_on_path_.clear();
  return by_any_path(shares, rows);
}

Rows Proof::bereaved(const Edge& edge, const Rows& rows) {
  if (edge.parent.table != plan_.start)
    return below(edge, rows, [&](const Rows& parents) { return below_shares(shares_at_last(), parents); });
  return shares_at_last().empty() ? below(edge, rows, {}) : Rows::none(*rows.table);
}

Rows Proof::belonging(const Edge& edge, const Rows& rows) {
  Proof proof = of_belonging();
  if (edge.parent.table == plan_.start) return proof.below(edge, rows, {});
  return proof.below(edge, rows, [&](const Rows& parents) { return proof.own_rows(parents); });
}

Rows Proof::leaving(const Edge& edge, const Rows& rows) {
  const int earlier_doubts = doubts_;
  Rows found = below_shares(shares_at_last(), rows);
  if (rows.table->oid == plan_.start && shares_at_last().empty()) add_to(found, own_rows(rows));
  for (const int id : plan_.table(edge.child.table).references) {
    const Edge& other = plan_.edges[id];
    const auto repoints = [&](const Step& step) {
      return catalog::overlap(catalog::assigned_by(other, step), edge.child.columns);
    };
    if (&other != &edge && plan_.table(other.parent.table).deletable &&
        std::ranges::any_of(other.steps, repoints))
      add_to(found, taking_step(other, bereaved(other, rows), repoints));
  }
  return doubts_ > earlier_doubts ? rows : found;
}

}  // namespace erasure::sweep
