// The walk behind every sweep, dry run and batch.
//
// It takes some rows, keeps the keys that others refer to them by, and then, under a new snapshot,
// acts on each edge with those keys. That is sound for the reason the server's own key triggers are: a
// writer of a child holds FOR KEY SHARE on the parent, so the delete waits for it and the new snapshot
// sees its row.
//
// Deletes come first, so that no row is updated on its way out; then the rows that stay; then
// orphaned parents; then the triggers. If users' code ran, it all repeats, for the rows that it wrote.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "erasure/sweep/anchor.hpp"
#include "erasure/sweep/look_aside.hpp"
#include "erasure/sweep/purge.hpp"
#include "erasure/sweep/writer.hpp"

namespace erasure::sweep {

// What a batch must know about the rest of its purge, to act as the whole sweep would.
class Foresight {
 public:
  virtual ~Foresight() = default;
  // Those of `rows` that the purge will delete for its present goal.
  virtual Rows doomed(const Rows& rows) = 0;
  // Those whose parent by this edge it will delete, for that goal or a later one.
  virtual Rows bereaved(const catalog::Edge& edge, const Rows& rows) = 0;
  // Those whose parent by this edge belongs to the key, whether or not it goes now.
  virtual Rows belonging(const catalog::Edge& edge, const Rows& rows) = 0;
  // Those that may no longer refer to their parent by this edge once it has ended.
  virtual Rows leaving(const catalog::Edge& edge, const Rows& rows) = 0;
  // Whether `doomed` or `bereaved` may have left rows out.
  virtual bool has_doubts() const = 0;
};

struct WalkOptions {
  bool is_dry = false;
  const std::vector<Tap>* taps = nullptr;
  const std::vector<Share>* keep = nullptr;
  Anchor* anchor = nullptr;
  // Rows that name a value which a row that stays holds too are left to that one, and do not block.
  bool spares_shared_values = false;

  // For a dry walk: the edges worth following, whether to hold rows FOR SHARE, and who wants them.
  const std::vector<bool>* wanted_edges = nullptr;
  bool locks_rows = false;
  std::function<void(const Rows&)> on_taken = nullptr;
  std::function<void(const catalog::Edge&, const Rows&)> on_orphaning = nullptr;

  // For a batch: past this many rows below those it starts from, it throws OverBudget.
  std::optional<int64_t> budget = std::nullopt;
  Foresight* foresight = nullptr;
  // Tables that only the last step may change: reaching their rows throws NotYet.
  const std::unordered_set<Oid>* left_to_last = nullptr;
};

inline constexpr int kMostRounds = 32;
// For a sweep whose last round still found rows.
Blocker endless_copies(Oid table);

struct OverBudget : std::exception {};
struct NotYet : std::exception {};

// Hides everything that this transaction does from now on from View::before.
CommandId new_baseline();

// Whether these are the subs of further people whom the plan may delete. Subs go in the same slice as their
// person, or they could not be fenced.
bool holds_subs(const catalog::Plan& plan, Oid table);

bool conditions_read_any(const catalog::Edge& edge, const std::vector<std::string>& columns);

// Only a row that lets go of its parent is not found again when the parent goes.
bool lets_go(const catalog::Edge& edge, const catalog::Step& step);

class Walk : pg::Pinned {
 public:
  Walk(catalog::PlanPtr plan, Reader& reader, Writer& writer, WalkOptions options);

  // Ways to start: from the anchor, from rows that go, or from rows of an edge whose parent will.
  void take_root();
  // As if a row with this value of a one-column key had gone.
  void take_value(const catalog::Key& key, const Datum* value);
  // As if rows with these references to the edge's parent had gone.
  void take_if_orphaned(const catalog::Edge& edge, const Keys& references);
  void take(Rows rows, const catalog::Edge* edge = nullptr, const catalog::Step* step = nullptr,
            bool follows_triggers = false);
  // The same for rows that are known not to be another workspace's.
  void take_proven(Rows rows, const catalog::Edge& edge) { take(std::move(rows), &edge); }
  void keep(const catalog::Edge& edge, const catalog::Step& step, Rows rows, const Keys* keys = nullptr);

  // Nothing, if a migration outdated the plan before any row was updated: a walk of the new plan from
  // the same baseline then takes over. Blockers are in the report, and the caller must roll back.
  std::optional<Report> finish();

 private:
  using RowSets = std::map<Oid, RowSet>;  // by partition

  // The values of one key of a table, and the edges that refer to it.
  struct Source {
    const catalog::Edge* first_edge;
    std::unique_ptr<KeySet> keys;
    std::vector<int> edges;
    std::set<std::vector<uint64_t>> remote_keys{};
  };
  struct TableState {
    std::vector<Source> sources;
    RowSets taken;
    RowSets retained;
    RowSets counted;
  };
  // An edge with no index that the walk keeps coming back to.
  struct Chain {
    std::unique_ptr<LookAside> look_aside;
    size_t looked_up_to = 0;
    RowSets met;  // through the look-aside
  };
  struct EdgeState {
    KeySet* keys = nullptr;
    size_t deleted_up_to = 0;  // positions in `keys`
    size_t kept_up_to = 0;
    int levels = 0;
    std::unique_ptr<Chain> chain;
    RowSets settled;    // rows that stay, and have had their step
    RowSets undecided;  // rows that met no rule's condition, whatever triggers make of them
    RowSets repointed;  // rows whose key some step has assigned
    bool has_acted = false;
    std::unique_ptr<KeySet> former_parents;
    size_t orphans_up_to = 0;
    bool has_spared_parents = false;
  };

  // Rows as they were before a step's assignments.
  struct Update {
    const catalog::Edge* edge;
    const catalog::Step* step;
    Rows rows;
  };

  // walk.cpp: rows that go.
  bool run_round();
  bool delete_all();
  void delete_children(const catalog::Edge& edge);
  void follow_chain(const catalog::Edge& edge);
  void scan_behind_chain(const catalog::Edge& edge);
  void visit_children(const catalog::Edge& edge, const Keys& keys, const LookAside* look_aside,
                      const std::function<void(const catalog::Step&, Rows)>& act);
  void act_while_deleting(const catalog::Edge& edge, const catalog::Step& step, Rows rows, const Keys& keys);
  void take_rewritten(const catalog::Edge& edge, Rows rows, const Keys& keys);
  void spare_others(Rows& rows, const catalog::Edge* edge, const catalog::Step* step);
  Rows remove(const Rows& rows, const catalog::Edge* edge, bool follows_triggers);
  void pass_on(const Rows& rows);
  void queue(const Source& source);
  void start_next_round();

  // walk_keeping.cpp: rows that stay.
  void keep_all();
  void keep_children(const catalog::Edge& edge);
  void retain(const catalog::Edge& edge, const catalog::Step& step, const Rows& rows);
  void update(const catalog::Edge* edge, const catalog::Step& step, const Rows& rows, const Keys* keys);
  void assign(const catalog::Edge* edge, const catalog::Step& step, const Rows& locked, const Keys* keys);
  void apply_entangled_steps(const catalog::Edge& edge, const std::vector<std::string>& columns,
                             const Rows& rows);
  void make_tombstones();

  // walk_remote.cpp
  void collect_new_keys(const Rows& rows, Source& source);
  void put_off_remote_delete(Rows rows, const catalog::Edge* edge);
  void change_remote_rows(std::vector<const catalog::Edge*> keeping);
  void check_remote_conditions(const catalog::Edge& edge);
  void check_remote_update(const catalog::Edge& edge, const std::vector<std::string>& columns,
                           const Rows& rows);

  // walk_orphans.cpp
  KeySet& former_parents(const catalog::Edge& edge);
  void note_former_parents(const Rows& rows);
  void delete_orphans(const catalog::Edge& edge);
  void release_former_referrers(const Rows& orphans);
  bool reconsider_spared_parents();
  Rows take_leaving(const catalog::Edge& edge, Rows& referrers);
  Rows unreferenced(const Rows& parents);

  // walk_checks.cpp: what stands in the way.
  void check_edge(const catalog::Edge& edge);
  void check_undecided(const catalog::Edge& edge, const Keys& keys);
  void check_dangling(const catalog::Edge& edge, const Keys& keys);
  int64_t count_children_in_any_round(const catalog::Edge& edge, KeySet& keys);
  // Those of the keys that a row which stays holds too.
  std::unique_ptr<KeySet> shared_values(const catalog::Edge& edge, const Keys& keys);
  bool spares_shared_values(const catalog::Edge& edge);
  void check_shared_parents(const catalog::Edge& edge, const Keys& keys);
  void block(Oid table, const catalog::Edge* edge, int64_t rows, const std::string& reason,
             const std::string& fix, Blocker::Cause cause = Blocker::Cause::other);
  void block_protected(const catalog::Edge& edge, const catalog::Step& step, int64_t rows);
  void check_protecting_edges(const Rows& rows, const catalog::Edge* via);
  void block_survivors(Oid table, const catalog::Edge* edge, size_t rows);

  // walk_restores.cpp
  void check_restored(const Update& update);

  // walk_state.cpp: what all of them keep track of.
  TableState& state_of(Oid table);
  bool is_outdated();
  bool is_tombstoned(Oid table) const { return plan_->tombstone && table == plan_->start; }
  bool is_stopped() const { return !options_.is_dry && !report_.blockers.empty(); }
  static void drop(Rows& rows, const RowSets& sets);
  // Adds the rows to the sets, leaves only the new ones in `rows`, and returns how many those are.
  int64_t add_new(Rows& rows, RowSets& sets) const;
  int64_t count_outside(Rows rows, const RowSets& sets) const;
  // What this transaction's updates have made of the rows, unless it has deleted them.
  static Rows latest_versions(const Rows& rows);
  // Those of `rows` whose latest version this transaction now holds. `attempt` gets those versions, a
  // partition at a time, and returns the ones that it lost.
  Rows claim(const Rows& rows, const std::function<RowIds(const Rows&)>& attempt, bool keeps_deleted,
             bool follows_triggers = false);
  Rows lock(const Rows& rows, LockTupleMode mode, bool keeps_deleted = false);
  void count(Oid table, const catalog::Edge* edge, catalog::Action action, const std::string& legal_basis,
             int64_t rows);
  void feed_taps(const Rows& rows, catalog::Action action);
  void spend(const Rows& rows);
  void check_turn(const Rows& rows) const;
  void check_turn_of_subs(const Rows& rows, const catalog::Edge* edge) const;

  catalog::PlanPtr plan_;
  Reader& reader_;
  Writer& writer_;
  WalkOptions options_;
  Report report_;
  uint64_t generation_;

  std::unordered_map<Oid, TableState> tables_;
  std::map<int, EdgeState> edges_;
  std::set<std::pair<int, int>> queue_;  // parents first, so that keys gather into large sets
  std::map<std::tuple<Oid, int, catalog::Action, std::string>, size_t> count_positions_;
  std::vector<Rows> tombstones_;
  std::vector<std::pair<Rows, const catalog::Edge*>> remote_deletes_;
  std::vector<Update> updates_;
  std::vector<CommandId> earlier_baselines_;
  int round_ = 1;
  bool starts_from_root_ = false;
  bool can_restart_ = true;
  bool lost_a_race_ = false;
  bool met_rewritten_row_ = false;
  bool ran_user_code_ = false;
  bool took_orphans_ = false;
};

// What Walk::finish returned, if it found no blocker.
Report unless_blocked(std::optional<Report> report);

// Runs a batch's sweep, and throws NotYet if all that is in its way may go later.
Report unless_too_soon(const std::function<Report()>& sweep);

// Runs `work`, and turns the server's complaints about rows into RE004 without their values.
void hide_row_values(const std::function<void()>& work);

}  // namespace erasure::sweep
