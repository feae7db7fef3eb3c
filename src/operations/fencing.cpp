#include "erasure/operations/fencing.hpp"

#include <algorithm>
#include <functional>

#include "erasure/core/text.hpp"
#include "erasure/fence/guard_placement.hpp"
#include "erasure/fence/holds.hpp"
#include "erasure/fence/locks.hpp"
#include "erasure/fence/root_rows.hpp"
#include "erasure/sweep/walk.hpp"

namespace erasure::operations {
namespace {

using fence::Key;
using fence::Layout;
using LayoutPtr = std::shared_ptr<const Layout>;

void tap_linked_values(const LayoutPtr& layout, const std::function<void(const Key&)>& found,
                       std::vector<sweep::Tap>& taps) {
  for (const fence::Source& source : layout->linked_values) {
    taps.push_back(
        {.key = source.key, .sink = [layout, &source, found](const Datum* values, const bool* nulls) {
           if (auto text = source.spell(values, nulls); text && !core::is_blank(*text)) {
             found({layout->root->scope, std::move(*text), fence::Kind::value});
           }
         }});
  }
}

// The sweep may have come to some of a person's subs by another edge, and taken them first.
std::vector<Key> names_since(CommandId baseline, const Layout& layout, const fence::RootRow& row) {
  std::vector<Key> names = row.names();
  if (layout.subject_edge == nullptr) return names;
  std::vector<Datum> parent;
  for (const pg::Value& value : row.known_to_subs_by()) {
    if (value.is_null()) return names;
    parent.push_back(value.datum());
  }
  for (const std::string& sub :
       sweep::subs_before(baseline, *layout.root, *layout.subject_edge, parent.data()))
    names.push_back(fence::canonical_key(layout.root->scope, sub));
  return names;
}

// The key, and the other names and linked values of its root row.
std::set<Key> keys_of_root(const Key& key) {
  const LayoutPtr layout = fence::layout_of(key.scope);
  std::set<Key> keys{key};
  if (layout->root == nullptr) return keys;
  std::optional<std::string> root_key = key.text;
  if (layout->subject_edge != nullptr) {
    const sweep::Account account = sweep::find_account(key.text, true);
    for (const std::string& subject : account.subjects) keys.insert(fence::canonical_key(key.scope, subject));
    root_key = account.root_key;
  }
  std::vector<sweep::Tap> taps;
  tap_linked_values(layout, [&](const Key& value) { keys.insert(value); }, taps);
  if (root_key && !taps.empty()) sweep::read_root(key.scope, *root_key, taps);
  return keys;
}

}  // namespace

sweep::Tap tap_rows(const LayoutPtr& layout, std::function<void(const fence::RootRow&)> found) {
  const catalog::Key columns = fence::RootRow::columns(*layout);
  return {.key = columns,
          .sink = [layout, columns, found = std::move(found)](const Datum* values, const bool* nulls) {
            found(fence::RootRow(*layout, columns, values, nulls));
          }};
}

void lock_root(const Key& key) {
  for (const Key& each : keys_of_root(key)) fence::lock_exclusive(each);
}

void fence_root(const Key& key, const jobs::OperationId& operation, fence::Duration duration) {
  fence::ensure_guards();
  fence::lock_exclusive(key);
  for (const Key& each : keys_of_root(key)) {
    fence::lock_exclusive(each);
    fence::raise_fence(each, operation, duration);
  }
}

void unfence_root(const Key& key, const jobs::OperationId& operation) {
  for (const Key& each : keys_of_root(key)) fence::drop_fence(each, operation);
}

void Fencing::add(const Key& key) {
  if (!keys_.insert(key).second) return;
  fence::lock_exclusive(key);
  if (key.kind == fence::Kind::name) fence::refuse_if_held(key);
}

// Each lock must be granted, and its writers must have committed, before the sweep looks for the rows
// that they wrote. A batch tells ordinary taps of a row only after its children have gone.
void Fencing::lock_on_sight(const std::shared_ptr<const fence::Layout>& layout,
                            std::vector<sweep::Tap>& taps) {
  const size_t first = taps.size();
  const bool is_kept = !layout->frozen_columns.empty();
  const auto meet = [this, is_kept](const Key& key) {
    fence::lock_exclusive(key);
    if (is_kept) reopened_.add(key);
  };
  tap_linked_values(layout, meet, taps);
  const CommandId baseline = sweep::new_baseline();
  taps.push_back(tap_rows(layout, [this, layout, is_kept, meet, baseline](const fence::RootRow& row) {
    std::ranges::for_each(names_on_sight_[row.tombstone()] = names_since(baseline, *layout, row), meet);
    if (is_kept) reopened_.add(row.tombstone());
  }));
  for (size_t i = first; i < taps.size(); ++i) taps[i].tentative = true;
}

std::vector<sweep::Tap> Fencing::taps() {
  std::vector<sweep::Tap> taps;
  const std::array layouts{fence::layout_of(fence::Scope::subject),
                           fence::layout_of(fence::Scope::workspace)};
  for (const LayoutPtr& layout : layouts) {
    if (layout->root == nullptr) continue;
    const fence::Scope scope = layout->root->scope;
    const bool is_kept = !layout->frozen_columns.empty();
    const bool is_further = std::ranges::any_of(
        layouts, [&](const LayoutPtr& from) { return std::ranges::count(from->further_roots, scope) > 0; });

    if (is_further) lock_on_sight(layout, taps);
    tap_linked_values(layout, [this](const Key& value) { add(value); }, taps);
    if (!is_kept && !is_further) continue;
    taps.push_back(tap_rows(layout, [this, scope, is_kept](const fence::RootRow& row) {
      const auto seen = names_on_sight_.find(row.tombstone());
      for (const Key& name : seen != names_on_sight_.end() ? seen->second : row.names()) add(name);
      if (is_kept) kept_rows_.push_back({scope, row.primary_key()});
    }));
  }
  return taps;
}

void Fencing::write() {
  for (const KeptRow& kept : kept_rows_) {
    const LayoutPtr layout = fence::layout_of(kept.scope);
    for (const fence::RootRow& row : fence::RootRow::find(*layout, layout->primary_key, kept.primary_key)) {
      keys_.insert(row.tombstone());
    }
  }
  for (const Key& key : keys_) fence::raise_fence(key, operation_, fence::Duration::permanent);
}

}  // namespace erasure::operations
