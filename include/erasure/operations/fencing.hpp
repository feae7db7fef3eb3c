// Fences all that goes with a root row: its names, the values that other rows know it by, its tombstone.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "erasure/fence/fences.hpp"
#include "erasure/fence/guard.hpp"
#include "erasure/fence/layout.hpp"
#include "erasure/fence/root_rows.hpp"
#include "erasure/pg/value.hpp"
#include "erasure/sweep/sweep.hpp"

namespace erasure::operations {

// Hears of each of the scope's root rows that a sweep takes.
sweep::Tap tap_rows(const std::shared_ptr<const fence::Layout>& layout,
                    std::function<void(const fence::RootRow&)> found);

// For the start of a reset or of a deletion in batches, while the root row is still there. Takes the
// exclusive locks, which wait for writers. It does not look for holds.
void fence_root(const fence::Key& key, const jobs::OperationId& operation, fence::Duration duration);

// Takes those locks alone. After it, no writer can give the root row another name.
void lock_root(const fence::Key& key);

// Undoes fence_root at the end of a reset.
void unfence_root(const fence::Key& key, const jobs::OperationId& operation);

// Follows one sweep or one batch, and fences the root rows, of either scope, that it deletes or keeps as
// tombstones. Pass taps() to the sweep and call write() after it. A held row raises RE004.
class Fencing : pg::Pinned {
 public:
  explicit Fencing(const jobs::OperationId& operation) : operation_(operation) {}

  // Locks a key now, and fences it with the rest.
  void add(const fence::Key& key);

  std::vector<sweep::Tap> taps();
  void write();

  const std::set<fence::Key>& keys() const { return keys_; }

 private:
  struct KeptRow {
    catalog::Scope scope;
    std::vector<pg::Value> primary_key;
  };

  void lock_on_sight(const std::shared_ptr<const fence::Layout>& layout, std::vector<sweep::Tap>& taps);

  jobs::OperationId operation_;
  // Of rows that an earlier erasure left as tombstones. The sweep changes them again, and takes what their
  // triggers write.
  fence::OpenKeys reopened_;
  std::set<fence::Key> keys_;
  // By row. With subject_from, a row's names can be read only until its children go.
  std::map<fence::Key, std::vector<fence::Key>> names_on_sight_;
  std::vector<KeptRow> kept_rows_;
};

}  // namespace erasure::operations
