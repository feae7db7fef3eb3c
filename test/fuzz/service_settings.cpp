// Input: a byte that picks the kind, then its settings.
#include <cstdint>
#include <cstdlib>

#include "erasure/net/service.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace net = erasure::net;
  if (size == 0) return 0;
  const auto kind = static_cast<net::Kind>(data[0] % (static_cast<int>(net::Kind::kMeilisearch) + 1));
  try {
    const net::Service service =
        net::Service::parse(kind_name(kind), {reinterpret_cast<const char*>(data) + 1, size - 1});
    if (!service.origin.starts_with("https://") && !service.origin.starts_with("http://")) std::abort();
    if ((service.origin + service.base_path).find_first_of(" \r\n?#") != std::string::npos) std::abort();
    for (const std::string& name : service.secret_names()) {
      if (name.find('/') != std::string::npos || name.starts_with("hash_key")) std::abort();
    }
  } catch (const net::InvalidSetting&) {
    return 0;
  }
  return 0;
}
