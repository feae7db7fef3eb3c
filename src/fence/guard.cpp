#include "erasure/fence/guard.hpp"

#include <algorithm>

#include "erasure/fence/layout.hpp"
#include "erasure/fence/locks.hpp"
#include "erasure/fence/root_rows.hpp"
#include "erasure/pg/session.hpp"

namespace erasure::fence {
namespace {

std::vector<jobs::OperationId> own_operations;
std::vector<const std::set<Key>*> open_keys;

bool is_own(const Key& key, const std::vector<Fence>& fences) {
  return std::ranges::any_of(open_keys, [&](const std::set<Key>* keys) { return keys->contains(key); }) ||
         std::ranges::any_of(fences, [](const Fence& fence) {
           return std::ranges::find(own_operations, fence.operation_id) != own_operations.end();
         });
}

bool is_live(const RootRow& row) {
  return !is_fenced(row.tombstone()) && std::ranges::none_of(row.names(), is_fenced);
}

// Whether someone else has the value now: the person who signed up again with the same address.
bool has_live_holder(const Key& key, const Source& source) {
  pg::Row values;
  // A text column can hold what the root's type cannot, and then no root row has it.
  const auto unparsable = pg::trial([&] {
    const char* text = key.text.c_str();
    for (size_t i = 0; i < source.forms.size(); ++i, text += strlen(text) + 1) {
      values.emplace_back(source.key.terms[i].type, source.forms[i].parse(text));
    }
  });
  const auto layout = layout_of(key.scope);
  return !unparsable && layout->root != nullptr &&
         std::ranges::any_of(RootRow::find(*layout, source.key, values, true), is_live);
}

bool still_drains(Oid table, const Fence& fence) {
  return pg::query("SELECT erasure.table_drains($1, $2)", {table, as_value(fence.operation_id)})
      .scalar()
      .boolean();
}

// Once the root row has gone, its key may be someone else's.
bool has_account_to_delete(const Fence& fence) {
  return !pg::query(R"(SELECT FROM erasure.jobs JOIN erasure.steps s USING (operation_id)
                       WHERE operation_id = $1 AND kind = 'subject.delete'
                         AND s.relation <> '' AND s.state IN ('waiting', 'running'))",
                    {as_value(fence.operation_id)})
              .empty();
}

// The fences that hold against this session. They are read after the lock is granted, so an eraser has
// either committed its fence or will wait, and then see this transaction's rows.
std::vector<Fence> lock_and_look(const Key& key) {
  if (is_cleared(key)) return {};
  lock_shared(key);
  std::vector<Fence> fences = find_fences(key);
  if (fences.empty()) remember_cleared(key);
  if (is_own(key, fences)) fences.clear();
  return fences;
}

}  // namespace

bool accepts_writes(const Key& key) {
  return lock_and_look(key).empty();
}

bool accepts_row(const Key& key, Oid table, const Reference& reference) {
  if (reference.gives_sub) {
    const Key account{key.scope, key.text.substr(0, key.text.rfind(kTermSeparator)), key.kind};
    return std::ranges::none_of(lock_and_look(account), has_account_to_delete);
  }
  const std::vector<Fence> fences = lock_and_look(key);
  if (fences.empty()) return true;
  if (key.kind == Kind::value && has_live_holder(key, reference.parent)) {
    // A new sub makes its account look live, and must still meet the check above. And the same value in
    // another linked column may have no live holder.
    if (layout_of(key.scope)->linked_values.size() == 1 &&
        std::ranges::none_of(fences, has_account_to_delete))
      remember_cleared(key);
    return true;
  }
  return std::ranges::all_of(fences, [&](const Fence& fence) { return still_drains(table, fence); });
}

bool is_being_purged(const Key& key) {
  return std::ranges::any_of(lock_and_look(key), is_purging);
}

bool is_closed(const Key& key) {
  const std::vector<Fence> fences = find_fences(key);
  return !fences.empty() && !is_own(key, fences);
}

OwnWrites::OwnWrites(const Key& key) : outer_count_(own_operations.size()) {
  for (const Fence& fence : find_fences(key)) own_operations.push_back(fence.operation_id);
}

OwnWrites::~OwnWrites() {
  own_operations.resize(outer_count_);
}

OpenKeys::OpenKeys() {
  open_keys.push_back(&keys_);
}

OpenKeys::~OpenKeys() {
  std::erase(open_keys, &keys_);
}

void OpenKeys::add(const Key& key) {
  if (is_fenced(key)) keys_.insert(key);
}

}  // namespace erasure::fence
