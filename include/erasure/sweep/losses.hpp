// What users' own code has done to a goal's rows, found by a dry walk of the data as it was.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "erasure/sweep/walk.hpp"

namespace erasure::sweep {

// The edges whose work is lost if anything but a sweep deletes or changes the parent.
bool is_fragile_link(const catalog::Plan& plan, const catalog::Edge& edge);
bool is_fragile_key(const catalog::Plan& plan, const catalog::Edge& edge);

[[noreturn]] void refuse_hidden_keys(const catalog::Edge& edge, Oid table, const std::string& deed);

struct Deeds {
  CommandId since = InvalidCommandId;
  std::set<Oid> tables;
  heap::Follow is_by_code;
  heap::Follow may_change_key;
};

class Losses : pg::Pinned {
 public:
  // With `is_bare_sub`, the key is a sub that no account has.
  Losses(catalog::PlanPtr plan, std::string key, bool is_bare_sub, Deeds deeds);

  Anchor* anchor() { return anchor_ ? &*anchor_ : nullptr; }
  void start(Walk& walk) const;

  // Gives the walk the keys of deleted rows, and the parents that may be orphans. False if there are none.
  bool hand_to(Walk& walk);

  void refuse_if_keys_changed();
  void refuse_if_rules_skipped();

 private:
  void sort_by_fate(const Rows& rows);
  void note_former_parents(const catalog::Edge& edge, const Rows& rows);
  bool has_cut_off(const catalog::Edge& edge, const Rows& rows, const heap::Follow& follow) const;
  std::unique_ptr<KeySet> lost_keys(const catalog::Edge& link, const std::vector<Rows>& all);
  void collect_held(const catalog::Edge& link, const Keys& keys, KeySet& into);

  catalog::PlanPtr plan_;
  Deeds deeds_;
  Reader reader_;
  std::string key_;
  std::optional<Anchor> anchor_;
  std::vector<const catalog::Edge*> links_;
  std::vector<const catalog::Edge*> keys_;
  std::vector<Rows> deleted_;
  std::vector<Rows> updated_;
  std::map<Oid, RowSet> survivors_;                        // by partition, at their latest addresses
  std::map<int, std::unique_ptr<KeySet>> former_parents_;  // by edge
};

}  // namespace erasure::sweep
