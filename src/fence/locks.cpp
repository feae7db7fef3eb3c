// Each key has an advisory lock, in a space that SQL's advisory functions cannot reach. Its holder also
// holds the scope's lock in an intent mode, so that a lock on the whole scope conflicts with it:
//
//            one key                            every key
//   writer   key Share, scope RowShare          scope Share
//   eraser   key Exclusive, scope RowExclusive  scope Exclusive
//
// The key comes first, so whoever waits for their first key stands in the way of no escalation.
#include "erasure/fence/locks.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <vector>

#include "erasure/fence/cached.hpp"
#include "erasure/fence/fences.hpp"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "utils/inval.h"
#include "utils/resowner.h"
}

namespace erasure::fence {
namespace {

// SQL's advisory locks use 1 and 2.
constexpr uint16 kLockSpace = 0x4552;
// From the first count a transaction locks the scope if that is free; at the second it waits for it.
constexpr ptrdiff_t kTryEscalationAt = 48;
constexpr ptrdiff_t kEscalateAt = 256;
constexpr size_t kMaxCleared = 65536;

struct Held {
  Scope scope;
  LOCKMODE mode;
  int level;  // of the subtransaction that owns the lock
  uint64_t id = 0;
};

// A shared lock that was let go in order to wait for the exclusive one.
struct Yielded {
  Key key;
  int level;
  size_t fences;  // how many the key had until then
};

struct KeyHash {
  size_t operator()(const Key& key) const { return std::hash<std::string>()(key.text); }
};

std::vector<Held> scope_locks;
std::vector<Held> key_locks;
std::vector<Yielded> yielded;
std::unordered_set<Key, KeyHash> cleared;

// Makes the subtransaction at `level` own the locks that are taken or released in this scope. Otherwise
// the running statement would own them, and no later one could find them to let them go.
class OwnedBy : pg::Pinned {
 public:
  explicit OwnedBy(int level) {
    CurrentResourceOwner = CurTransactionResourceOwner;
    for (int at = GetCurrentTransactionNestLevel(); at > level; --at) {
      CurrentResourceOwner = ResourceOwnerGetParent(CurrentResourceOwner);
    }
  }
  ~OwnedBy() { CurrentResourceOwner = outer_; }

 private:
  ResourceOwner outer_ = CurrentResourceOwner;
};

LOCKTAG tag_of(uint64_t id) {
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, static_cast<uint32>(id >> 32U), static_cast<uint32>(id),
                       kLockSpace);
  return tag;
}

void take_key(const Held& lock) {
  const OwnedBy owner(lock.level);
  const LOCKTAG tag = tag_of(lock.id);
  pg::call(LockAcquire, &tag, lock.mode, false, false);
  key_locks.push_back(lock);
}

bool holds_scope(Scope scope, LOCKMODE mode) {
  return std::ranges::any_of(scope_locks, [&](const Held& lock) {
    return lock.scope == scope && (lock.mode == mode || lock.mode == ExclusiveLock);
  });
}

bool take_scope(Scope scope, LOCKMODE mode, bool wait) {
  static std::array relations{OwnRelation("all_subjects"), OwnRelation("all_workspaces")};
  if (holds_scope(scope, mode)) return true;
  const Oid relation = relations.at(static_cast<size_t>(scope)).oid();
  const int level = GetCurrentTransactionNestLevel();
  const OwnedBy owner(level);
  if (wait) {
    pg::call(LockRelationOid, relation, mode);
  } else if (!pg::call(ConditionalLockRelationOid, relation, mode)) {
    return false;
  }
  scope_locks.push_back({scope, mode, level});
  return true;
}

bool escalates(Scope scope, LOCKMODE mode) {
  const auto count = std::ranges::count_if(
      key_locks, [&](const Held& lock) { return lock.scope == scope && lock.mode == mode; });
  return count >= kTryEscalationAt && take_scope(scope, mode, count >= kEscalateAt);
}

auto find_held(uint64_t id, LOCKMODE mode) {
  return std::ranges::find_if(key_locks,
                              [&](const Held& lock) { return lock.id == id && lock.mode == mode; });
}

bool holds_key(uint64_t id, LOCKMODE mode) {
  return find_held(id, mode) != key_locks.end();
}

// Two holders of a shared lock that both want the exclusive one would wait for each other, as the two
// halves of a double click do. So a holder lets its shared lock go first.
void yield(const Key& key, uint64_t id) {
  const size_t fences = find_fences(key).size();
  const auto held = find_held(id, ShareLock);
  yielded.push_back({key, held->level, fences});
  const OwnedBy owner(held->level);
  key_locks.erase(held);
  forget_cleared();
  const LOCKTAG tag = tag_of(id);
  pg::call(LockRelease, &tag, ShareLock, false);
}

// If someone fenced the key in between, their sweep missed what this transaction had written under the
// shared lock. The entry then stays, so that the commit fails even if the caller catches this error.
void take_back(const Key& key) {
  const auto entry = std::ranges::find(yielded, key, &Yielded::key);
  if (entry == yielded.end()) return;
  take_key({key.scope, ShareLock, entry->level, lock_id(key)});
  pg::call(AcceptInvalidationMessages);
  if (TransactionIdIsValid(GetTopTransactionIdIfAny()) && find_fences(key).size() > entry->fences) {
    refuse_fenced(key.scope);
  }
  yielded.erase(entry);
}

void at_transaction_event(XactEvent event, void* /*unused*/) {
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
    if (yielded.empty()) return;
    pg::entry([] {
      while (!yielded.empty()) take_back(Key(yielded.back().key));
    });
    return;
  }
  scope_locks.clear();
  key_locks.clear();
  yielded.clear();
  forget_cleared();
}

void at_subtransaction_event(SubXactEvent event, SubTransactionId /*ended*/, SubTransactionId /*parent*/,
                             void* /*unused*/) {
  const int level = GetCurrentTransactionNestLevel();
  const auto settle = [&](auto& entries) {
    if (event == SUBXACT_EVENT_ABORT_SUB) {
      std::erase_if(entries, [&](const auto& entry) { return entry.level >= level; });
    } else if (event == SUBXACT_EVENT_COMMIT_SUB) {
      for (auto& entry : entries) entry.level = std::min(entry.level, level - 1);
    }
  };
  settle(scope_locks);
  settle(key_locks);
  settle(yielded);
  if (event == SUBXACT_EVENT_ABORT_SUB) forget_cleared();
}

void watch_transactions() {
  [[maybe_unused]] static const bool watching = pg::guard([] {
    RegisterXactCallback(at_transaction_event, nullptr);
    RegisterSubXactCallback(at_subtransaction_event, nullptr);
    return true;
  });
}

void lock(const Key& key, LOCKMODE mode) {
  // Nothing is written on a standby, so there is nothing to put in order.
  if (holds_scope(key.scope, mode) || RecoveryInProgress()) return;
  watch_transactions();
  const Held wanted{key.scope, mode, GetCurrentTransactionNestLevel(), lock_id(key)};
  if (!holds_key(wanted.id, mode) && !holds_key(wanted.id, ExclusiveLock)) {
    if (escalates(key.scope, mode)) return;
    if (holds_key(wanted.id, ShareLock)) yield(key, wanted.id);
    take_key(wanted);
  }
  take_scope(key.scope, mode == ShareLock ? RowShareLock : RowExclusiveLock, true);
  // The last holder may have stored its fence under a hash key that is new to this session.
  pg::call(AcceptInvalidationMessages);
}

}  // namespace

void lock_shared(const Key& key) {
  lock(key, ShareLock);
}

void lock_exclusive(const Key& key) {
  lock(key, ExclusiveLock);
  take_back(key);
}

void lock_whole_scope(Scope scope) {
  watch_transactions();
  take_scope(scope, ExclusiveLock, true);
}

bool is_cleared(const Key& key) {
  return cleared.contains(key);
}

void remember_cleared(const Key& key) {
  // Without a lock, as on a standby, a fence can arrive at any time.
  if (scope_locks.empty()) return;
  if (cleared.size() < kMaxCleared) cleared.insert(key);
}

void forget_cleared() {
  // clear() would keep a bulk load's buckets, and wipe them again after every later transaction.
  if (!cleared.empty()) cleared = decltype(cleared)();
}

}  // namespace erasure::fence
