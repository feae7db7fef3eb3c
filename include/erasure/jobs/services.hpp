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

// Replaces the service of the same name. `config` is JSON. Raises 22023 for settings that cannot be used.
void add_service(const std::string& name, const std::string& kind, const std::string& config);

// Raises 2BP01 while a registration, a resource or a job needs it. Sends a notice if there is none.
void drop_service(const std::string& name);

void adopt_services();

std::vector<StoredService> all_services();

// Raises 42704, with a hint, if there is none of that name.
StoredService require_service(std::string_view name);

}  // namespace erasure::jobs
