// Reads the object keys of rows that users' own statements delete or change, which no sweep's tap sees.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "erasure/fence/reference_reader.hpp"
#include "erasure/operations/participants.hpp"
#include "erasure/pg/memory.hpp"

namespace erasure::operations {

// While it is the newest of its kind, it hears from the guard trigger of each keys_from table.
class LostKeys : pg::Pinned {
 public:
  using Sink = std::function<void(const StoreResource& store, std::string key)>;

  LostKeys(const Participants& setup, Sink sink);
  ~LostKeys();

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

  void read(Relation table, TupleTableSlot* before, TupleTableSlot* after);

  const Participants& setup_;
  Sink sink_;
  LostKeys* outer_;
  std::map<std::pair<const StoreResource*, Oid>, Reader> readers_;  // by partition
};

}  // namespace erasure::operations
