// Reads the object keys of rows that users' own statements delete or change, which no sweep's tap sees.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "erasure/fence/reference_reader.hpp"
#include "erasure/operations/participants.hpp"
#include "erasure/pg/memory.hpp"

extern "C" {
#include "catalog/objectaccess.h"
#include "executor/execdesc.h"
}

namespace erasure::operations {

// One chunk is one task for the store, and one look at the surviving rows.
inline constexpr size_t kChunkKeys = 5000;

// While it is the newest of its kind, it hears from the guard trigger of each keys_from table, and from the
// server before such a table or a partition of it is truncated, dropped or detached.
class LostKeys : pg::Pinned {
 public:
  using Sink = std::function<void(const StoreResource& store, std::string key)>;
  using ChunkSink = std::function<void(const StoreResource& store, std::vector<std::string> keys)>;

  // `chunk_sink` gets the keys of whole tables, within the savepoint of the statement that loses them.
  LostKeys(const Participants& setup, Sink sink, ChunkSink chunk_sink);
  ~LostKeys();

  // Raises RE004 if a table that was detached is still there: later, nothing would watch its rows go.
  void refuse_if_detached() const;

  // For every call of a guard trigger.
  static void on_trigger(FunctionCallInfo call);

 private:
  struct Reader {
    Reader(const catalog::Key& key, Relation table);

    pg::Memory memory;
    fence::Reference reference;
    std::unique_ptr<fence::ReferenceReader> keys;
    fence::ReferenceReader::State* state = nullptr;
  };

  static void on_statement_end(QueryDesc* query);
  static void on_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument);

  template <typename Visit>
  void for_each_store_on(Oid whole_table, Visit visit) const;
  void read(Relation table, TupleTableSlot* before, TupleTableSlot* after);
  void read_all(Oid leaf, Oid whole_table) const;
  void before_truncate(Oid table) const;
  void before_drop(Oid relation) const;
  void on_new_parentage(Oid child, Oid parent);
  void refuse_foreign_change(Oid table) const;
  void refuse_if_guard_is_off(Oid trigger) const;

  const Participants& setup_;
  Sink sink_;
  ChunkSink chunk_sink_;
  LostKeys* outer_;
  std::map<std::pair<const StoreResource*, Oid>, Reader> readers_;  // by partition
  std::set<std::pair<Oid, Oid>> detached_;  // each with the table that keys_from names
};

}  // namespace erasure::operations
