#include "erasure/jobs/operation_id.hpp"

#include <cstring>

#include "erasure/core/crypto.hpp"

namespace erasure::jobs {

OperationId new_operation_id() {
  constexpr size_t kTimeBytes = 6;
  OperationId id{};
  const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(
                                std::chrono::system_clock::now().time_since_epoch())
                                .count();
  for (size_t i = 0; i < kTimeBytes; ++i) id[i] = milliseconds >> (8 * (kTimeBytes - 1 - i));
  std::memcpy(&id[kTimeBytes], core::random_bytes(id.size() - kTimeBytes).data(), id.size() - kTimeBytes);
  id[6] = (id[6] & 0x0f) | 0x70;  // version
  id[8] = (id[8] & 0x3f) | 0x80;  // variant
  return id;
}

OperationId to_operation_id(std::uintptr_t datum) {
  return *reinterpret_cast<const OperationId*>(datum);  // NOLINT(performance-no-int-to-ptr)
}

std::string to_string(const OperationId& id) {
  std::string text = core::to_hex({reinterpret_cast<const char*>(id.data()), id.size()});
  for (const size_t position : {8, 13, 18, 23}) text.insert(position, 1, '-');
  return text;
}

}  // namespace erasure::jobs
