// Reads and writes many rows of one of the extension's own tables, with no statement for each.
// No defaults, checks, triggers or privileges apply. Reads see the latest commit at any isolation level.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "erasure/pg/memory.hpp"
#include "erasure/pg/table.hpp"

extern "C" {
#include "access/genam.h"
#include "executor/tuptable.h"
#include "nodes/execnodes.h"
}

namespace erasure::pg {

// A row's cells, numbered from 0.
class Cells {
 public:
  explicit Cells(TupleTableSlot* slot) : slot_(slot) {}

  Datum operator[](int column) const { return slot_->tts_values[column]; }
  bool is_null(int column) const { return slot_->tts_isnull[column]; }
  std::string_view bytes(int column) const { return bytes_of((*this)[column]); }
  std::optional<std::string> optional_text(int column) const;

  void set(int column, Datum value) const;
  void set_null(int column) const { slot_->tts_isnull[column] = true; }
  void set_bytes(int column, std::string_view bytes) const;
  void set_optional_text(int column, const std::optional<std::string>& text) const;

 private:
  TupleTableSlot* slot_;
};

// What the server allocates while a store is open is freed with it.
class RowStore : Pinned {
 public:
  enum class Access : uint8_t { kRead, kWrite };
  enum class Change : uint8_t { kNone, kUpdate, kDelete };

  // Keys number the index's columns, from 1.
  using Keys = std::span<ScanKeyData>;

  RowStore(const char* table, const char* primary_key, int columns, Access access);
  ~RowStore() noexcept(false);

  // `fill` sets the cells that are not NULL.
  void insert(const std::function<void(Cells)>& fill);

  // Visits rows in the index's order until `visit` returns false, and sees none of its own changes.
  void scan(const char* index, Keys keys, const std::function<bool(Cells)>& visit);

  // During a scan: stores the visited cells, unless another transaction is changing the row or has.
  bool try_update();

  // During a scan: whether this transaction wrote the visited row.
  bool is_uncommitted() const;

  // Lets `decide` edit the row with this primary key. It is asked again, about the new version, if another
  // transaction changes the row first. Returns whether anything was written.
  bool change(Keys key, const std::function<Change(Cells)>& decide);

 private:
  void refresh_snapshot();
  void end_lookup();
  bool fetch(IndexScanDesc cursor);
  bool write(Change change, bool wait);

  Unwinding unwinding_;
  ScratchMemory memory_;
  // A store that was opened later has made its own context current, and will delete it first.
  MemoryContext context_ = CurrentMemoryContext;
  OpenRelation table_;
  const char* primary_key_name_;
  std::optional<OpenRelation> primary_key_;
  IndexScanDesc lookup_ = nullptr;
  Snapshot snapshot_ = nullptr;
  TupleTableSlot* stored_ = nullptr;
  TupleTableSlot* edited_ = nullptr;
  EState* state_ = nullptr;
  ResultRelInfo* target_ = nullptr;
};

}  // namespace erasure::pg
