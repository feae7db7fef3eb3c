// One T in the server's shared memory. It exists only if the library is preloaded.
#pragma once

#include <new>
#include <utility>

#include "erasure/pg/server.hpp"

extern "C" {
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
}

namespace erasure::pg {

template <typename T>
class Shared {
 public:
  static T* get() { return object_; }

  // Call it while the library is preloaded.
  static void request(const char* name) {
    name_ = name;
    next_request_hook_ = std::exchange(shmem_request_hook, reserve);
    next_startup_hook_ = std::exchange(shmem_startup_hook, attach);
  }

 private:
  static void reserve() {
    if (next_request_hook_ != nullptr) next_request_hook_();
    RequestAddinShmemSpace(sizeof(T));
  }

  static void attach() {
    if (next_startup_hook_ != nullptr) next_startup_hook_();
    bool found = false;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    object_ = static_cast<T*>(ShmemInitStruct(name_, sizeof(T), &found));
    if (!found) new (object_) T;
    LWLockRelease(AddinShmemInitLock);
  }

  static inline T* object_ = nullptr;
  static inline const char* name_ = nullptr;
  static inline shmem_request_hook_type next_request_hook_ = nullptr;
  static inline shmem_startup_hook_type next_startup_hook_ = nullptr;
};

}  // namespace erasure::pg
