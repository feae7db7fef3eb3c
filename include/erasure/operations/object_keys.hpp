// The queue between a deleted row and its object. A key is written in the transaction that deletes its row.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "erasure/operations/lost_keys.hpp"
#include "erasure/operations/participants.hpp"

namespace erasure::operations {

// Follows one sweep, one batch or one call of a user's function. A row takes its object with it whichever
// scope, policy, function or trigger deletes it: afterwards nothing would know the key.
class ObjectKeyCollector : pg::Pinned {
 public:
  // A function has no plan. With no run, one is numbered at the first key.
  ObjectKeyCollector(const catalog::Plan* plan, std::optional<int64_t> run);

  std::vector<sweep::Tap> taps();

  // Writes the keys that are left. Returns the run that has them, unless there were none.
  std::optional<int64_t> flush();

 private:
  struct Source {
    const StoreResource* store;
    const catalog::Key* key;
    std::vector<catalog::Action> actions;
    std::vector<std::string> keys{};
  };

  void add(Source& source, std::string key);
  void write(const StoreResource& store, std::vector<std::string> keys);

  std::shared_ptr<const Participants> participants_;
  std::vector<Source> sources_;
  std::optional<int64_t> run_;
  bool has_written_ = false;
  LostKeys lost_keys_;
};

struct KeyChunk {
  std::string id;
  std::vector<std::string> keys;
};

// The ids of the stores that have keys queued for a run.
std::set<std::string> stores_with_keys(int64_t run);

std::optional<KeyChunk> next_chunk(int64_t run, const StoreResource& store);

// Writes back the keys that are left of a chunk.
void save_chunk(int64_t run, const StoreResource& store, const KeyChunk& chunk);

// Gives up the keys that the store was last asked to delete. It has not seen the others yet.
void discard_next_chunk(int64_t run, const StoreResource& store);

// Those of the keys that a row still names, in any table whose objects share the store's bucket.
std::set<std::string> keys_in_use(const Participants& setup, const StoreResource& store,
                                  const std::vector<std::string>& keys);

}  // namespace erasure::operations
