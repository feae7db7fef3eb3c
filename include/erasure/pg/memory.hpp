#pragma once

#include "erasure/pg/boundary.hpp"

extern "C" {
#include "utils/memutils.h"
}

namespace erasure::pg {

// A memory context that lives as long as this object, whatever becomes of the transaction.
class Memory : Pinned {
 public:
  Memory()
      : context_(guard(
            [] { return AllocSetContextCreate(TopMemoryContext, "erasure", ALLOCSET_DEFAULT_SIZES); })) {}
  ~Memory() { MemoryContextDelete(context_); }

  MemoryContext get() const { return context_; }
  void reset() const { MemoryContextReset(context_); }

 private:
  MemoryContext context_;
};

// Makes a context current until the end of the scope.
class InMemory : Pinned {
 public:
  explicit InMemory(MemoryContext context) : outer_(MemoryContextSwitchTo(context)) {}
  ~InMemory() { MemoryContextSwitchTo(outer_); }

 private:
  MemoryContext outer_;
};

// Frees what the server allocates in this scope. The context is a child of the current one, so after
// an error it stays for the abort, which may still follow pointers into it.
class ScratchMemory : Pinned {
 public:
  ScratchMemory()
      : context_(guard([] {
          return AllocSetContextCreate(CurrentMemoryContext, "erasure scratch", ALLOCSET_DEFAULT_SIZES);
        })),
        outer_(MemoryContextSwitchTo(context_)) {}
  ~ScratchMemory() {
    MemoryContextSwitchTo(outer_);
    if (!unwinding_) MemoryContextDelete(context_);
  }

 private:
  Unwinding unwinding_;
  MemoryContext context_;
  MemoryContext outer_;
};

}  // namespace erasure::pg
