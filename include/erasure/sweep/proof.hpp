// Proves, within one transaction, that rows still belong to a purge: it follows their keys up to the
// root and holds each ancestor FOR SHARE, so that none can move to another workspace before the commit.
#pragma once

#include <span>
#include <vector>

#include "erasure/sweep/walk.hpp"

namespace erasure::sweep {

// One edge on the way down from the root.
struct Hop {
  const catalog::Edge* edge = nullptr;
  const catalog::Step* step = nullptr;
  const Share* share = nullptr;  // where a purge of shares turns from passing through to deleting
};

class Proof : public Foresight {
 public:
  Proof(const catalog::Plan& plan, const Goal& goal, Reader& reader, Anchor& anchor)
      : plan_(plan), goal_(goal), reader_(reader), anchor_(anchor) {}

  // Those of `rows` that this path from the root reaches. Past a step that does not delete, any path will do.
  Rows along(std::span<const Hop> path, const Rows& rows);

  Rows doomed(const Rows& rows) override { return doomed_without(nullptr, rows); }
  // Those that the purge would still reach if `edge` were cut.
  Rows doomed_without(const catalog::Edge* edge, const Rows& rows);
  Rows bereaved(const catalog::Edge& edge, const Rows& rows) override;
  Rows belonging(const catalog::Edge& edge, const Rows& rows) override;
  Rows leaving(const catalog::Edge& edge, const Rows& rows) override;
  bool has_doubts() const override { return doubts_ > 0; }

 private:
  using ParentProof = std::function<Rows(const Rows&)>;

  // Those of `rows` whose parent is the anchor, or passes `prove`.
  Rows below(const catalog::Edge& edge, const Rows& rows, const ParentProof& prove);
  // With no shares, it is enough that the rows belong to the key.
  Rows below_shares(const std::vector<Share>& shares, const Rows& rows,
                    const catalog::Edge* cut_edge = nullptr);
  Rows by_any_path(const std::vector<Share>& shares, const Rows& rows);
  const std::vector<Share>& shares_at_last() const {
    return goal_.is_partial ? goal_.cleared_at_last : goal_.clear;
  }
  // One that asks only whose rows are, and whose doubts are its own.
  Proof of_belonging() const;
  Rows own_rows(const Rows& rows);
  // Takes out of `rows` those whose value someone else's row holds too.
  void drop_disputed(const catalog::Edge& edge, Rows& rows);
  Rows taking_step(const catalog::Edge& edge, const Rows& rows,
                   const std::function<bool(const catalog::Step&)>& wanted);
  void drop_other_workspaces(Rows& rows, const catalog::Edge& via, const catalog::Step& step);

  const catalog::Plan& plan_;
  const Goal& goal_;
  Reader& reader_;
  Anchor& anchor_;
  std::vector<Oid> tables_on_path_;
  const catalog::Edge* cut_edge_ = nullptr;
  int edges_left_ = 0;
  int doubts_ = 0;
  bool heeds_disputes_ = true;
};

}  // namespace erasure::sweep
