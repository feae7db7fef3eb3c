// Any input is either refused, or opens to the one payload that was ever signed.
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "../unit/envelope_keys.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace core = erasure::core;
  static const std::vector<core::PublicKey> keys = {key_of('1').public_key()};
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  try {
    if (core::unseal(input, "application/example", keys) != "signed") std::abort();
  } catch (const core::InvalidEnvelope&) {
    return 0;
  }
  return 0;
}
