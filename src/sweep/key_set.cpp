#include "erasure/sweep/key_set.hpp"

#include <algorithm>
#include <cstring>

#include "erasure/pg/memory.hpp"

extern "C" {
#include "commands/tablespace.h"
#include "storage/buffile.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
}

namespace erasure::sweep {
namespace {

constexpr size_t kWordBytes = sizeof(uint64_t);
// Chunks become SQL arrays, which must stay well below a gigabyte.
constexpr size_t kMaxChunkBytes = size_t{64} << 20U;

size_t words_for(size_t bytes) {
  return (bytes + kWordBytes - 1) / kWordBytes;
}

void seek(BufFile* file, size_t word) {
  const size_t byte = word * kWordBytes;
  if (pg::call(BufFileSeekBlock, file, byte / BLCKSZ) != 0 ||
      pg::call(BufFileSeek, file, 0, byte % BLCKSZ, SEEK_CUR) != 0) {
    pg::raise(ERRCODE_IO_ERROR, "could not seek in a temporary file of keys");
  }
}

}  // namespace

KeyCodec::KeyCodec(const std::vector<Oid>& types) {
  for (const Oid type : types) {
    Layout& layout = layouts_.emplace_back();
    pg::call(get_typlenbyval, type, &layout.length, &layout.by_value);
  }
}

bool KeyCodec::has_null(const bool* nulls) const {
  return nulls != nullptr && std::find(nulls, nulls + layouts_.size(), true) != nulls + layouts_.size();
}

void KeyCodec::append(const Datum* values, std::vector<uint64_t>& words) const {
  for (const Layout& layout : layouts_) {
    const Datum value = *values++;
    if (layout.by_value) {
      words.push_back(value);
      continue;
    }
    auto* stored = reinterpret_cast<varlena*>(DatumGetPointer(value));
    const bool is_toasted =
        layout.length == -1 && (VARATT_IS_COMPRESSED(stored) || VARATT_IS_EXTERNAL(stored));
    varlena* plain = is_toasted ? pg::call(pg_detoast_datum_packed, stored) : stored;
    const size_t bytes = datumGetSize(PointerGetDatum(plain), false, layout.length);
    words.push_back(words_for(bytes));
    words.resize(words.size() + words_for(bytes));
    std::memcpy(&words[words.size() - words_for(bytes)], plain, bytes);
    if (plain != stored) pfree(plain);
  }
}

Keys KeyCodec::decode(std::vector<uint64_t> words) const {
  Keys keys;
  keys.columns.resize(layouts_.size());
  if (layouts_.size() == 1 && layouts_[0].by_value) {
    keys.columns[0].assign(words.begin(), words.end());
    return keys;
  }
  keys.storage = std::move(words);
  for (size_t next = 0; next < keys.storage.size();) {
    for (size_t i = 0; i < layouts_.size(); ++i) {
      const uint64_t word = keys.storage[next++];
      keys.columns[i].push_back(layouts_[i].by_value ? word : PointerGetDatum(&keys.storage[next]));
      if (!layouts_[i].by_value) next += word;
    }
  }
  return keys;
}

KeySet::~KeySet() noexcept(false) {
  if (file_ != nullptr && !unwinding_) pg::call(BufFileClose, file_);
}

void KeySet::add(const Datum* values, const bool* nulls) {
  if (codec_.has_null(nulls)) return;
  if (words_.size() * kWordBytes >= std::min(static_cast<size_t>(work_mem) * 1024, kMaxChunkBytes)) spill();
  codec_.append(values, words_);
}

void KeySet::spill() {
  if (file_ == nullptr) {
    // The caller's context may be a short-lived one.
    const pg::InMemory memory(CurTransactionContext);
    pg::call(PrepareTempTablespaces);
    file_ = pg::call(BufFileCreateTemp, false);
  }
  seek(file_, spilled_);
  pg::call(BufFileWrite, file_, words_.data(), words_.size() * kWordBytes);
  spilled_ += words_.size();
  spill_ends_.push_back(spilled_);
  words_.clear();
}

Keys KeySet::read(size_t& position) {
  std::vector<uint64_t> words;
  if (position >= spilled_) {
    words.assign(words_.begin() + static_cast<ptrdiff_t>(position - spilled_), words_.end());
  } else {
    words.resize(*std::ranges::upper_bound(spill_ends_, position) - position);
    seek(file_, position);
    if (pg::call(BufFileRead, file_, words.data(), words.size() * kWordBytes) != words.size() * kWordBytes) {
      pg::raise(ERRCODE_IO_ERROR, "could not read a temporary file of keys");
    }
  }
  position += words.size();
  return codec_.decode(std::move(words));
}

}  // namespace erasure::sweep
