#include "erasure/fence/filter.hpp"

#include <array>
#include <atomic>
#include <cstring>

#include "erasure/jobs/switchboard.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/shared.hpp"
#include "erasure/pg/table.hpp"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace erasure::fence::filter {
namespace {

constexpr int kHashColumn = 5;
constexpr BlockNumber kMostPagesForASession = 128;

// With no initializers, so that pages which nothing touches take no memory. A new segment is all zeros.
struct Filter {
  // 16 MB, which sends about 1% of look-ups on to the index at ten million fences.
  std::array<uint64_t, size_t{1} << 21U> words;
  // The databases whose fences are loaded. One that another displaces is loaded again.
  std::array<uint64_t, size_t{1} << 16U> databases;
};
using Shared = pg::Shared<Filter>;

// A hash has all its bits in one word, so a look-up misses the processor's cache only once.
struct Place {
  explicit Place(const core::Digest& hash) {
    uint32_t position = 0;
    std::memcpy(&position, hash.data(), sizeof position);
    word = &Shared::get()->words[position % Shared::get()->words.size()];
    for (size_t i = 0; i < 4; ++i) bits |= uint64_t{1} << (hash[sizeof position + i] % 64U);
  }

  uint64_t* word;
  uint64_t bits = 0;
};

// The OID alone could be that of a database that has been dropped.
uint64_t own_database() {
  static const uint64_t identity = pg::guard([] {
    HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
    const uint64_t writer = HeapTupleHeaderGetRawXmin(row->t_data);
    ReleaseSysCache(row);
    return writer << 32U | MyDatabaseId;
  });
  return identity;
}

std::atomic_ref<uint64_t> own_entry() {
  auto& databases = Shared::get()->databases;
  return std::atomic_ref(databases[MyDatabaseId % databases.size()]);
}

bool seen_loaded = false;

bool is_loaded() {
  if (!seen_loaded) seen_loaded = own_entry().load() == own_database();
  return seen_loaded;
}

void load_or_ask_worker() {
  static bool has_asked = false;
  if (has_asked) return;
  const pg::OpenRelation table(pg::extension_relation("fences"), AccessShareLock);
  // A transaction that has written may have emptied the table, and may yet roll back.
  if (!TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
      pg::call(RelationGetNumberOfBlocksInFork, table.get(), MAIN_FORKNUM) <= kMostPagesForASession) {
    return load();
  }
  jobs::Switchboard::deliver({{MyDatabaseId, jobs::Lane::kSteps}, jobs::now()});
  has_asked = true;
}

}  // namespace

void request_shared_memory() {
  Shared::request("erasure fence filter");
}

void note(const core::Digest& hash) {
  if (Shared::get() == nullptr) return;
  const Place place(hash);
  std::atomic_ref(*place.word).fetch_or(place.bits);
}

bool may_hold(const core::Digest& hash) {
  if (Shared::get() == nullptr || RecoveryInProgress()) return true;
  if (!is_loaded()) {
    load_or_ask_worker();
    return true;
  }
  const Place place(hash);
  return (std::atomic_ref(*place.word).load() & place.bits) == place.bits;
}

bool awaits_loading() {
  return !seen_loaded;
}

void load() {
  if (is_loaded()) return;
  // Every version of every row: a prepared transaction may yet commit a fence, or roll its removal back.
  pg::scan(pg::extension_relation("fences"), InvalidOid, {}, SnapshotAny, [](const pg::Tuple& row) {
    bool is_null = false;
    note(core::to_digest(pg::bytes_of(heap_getattr(row.tuple, kHashColumn, row.descriptor, &is_null))));
    return true;
  });
  own_entry().store(own_database());
  seen_loaded = true;
}

}  // namespace erasure::fence::filter
