// The queue between a deleted row and its object. A key is written in the transaction that deletes its row.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "erasure/operations/participants.hpp"

namespace erasure::operations {

// Follows one sweep or one batch. A row takes its object with it whichever scope or policy deletes it:
// afterwards nothing would know the key.
class ObjectKeyCollector : pg::Pinned {
 public:
  // With no run, one is numbered at the first key.
  ObjectKeyCollector(const catalog::Plan& plan, std::optional<int64_t> run);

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
  void write(Source& source);

  std::shared_ptr<const Participants> participants_;
  std::vector<Source> sources_;
  std::optional<int64_t> run_;
  bool has_written_ = false;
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

void discard_keys(int64_t run, const StoreResource& store);
void hand_over_keys(int64_t from_run, int64_t to_run);

// Those of the keys that a row still names, in any table whose objects share the store's bucket.
std::set<std::string> keys_in_use(const Participants& setup, const StoreResource& store,
                                  const std::vector<std::string>& keys);

}  // namespace erasure::operations
