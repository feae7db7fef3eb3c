// The services that add_service recorded. Reads need no privilege.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "erasure/net/service.hpp"

namespace erasure::jobs {

struct StoredService {
  std::string name;
  net::Service settings;
  bool adopted = false;  // false in a copy of the database, until adopt_services

  bool operator==(const StoredService&) const = default;
};

std::vector<StoredService> all_services();

// Raises 42704, with a hint, if there is none of that name.
StoredService require_service(std::string_view name);

}  // namespace erasure::jobs
