#include "erasure/jobs/services.hpp"

#include "erasure/core/text.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::jobs {

std::vector<StoredService> all_services() {
  std::vector<StoredService> services;
  for (const pg::Row& row : pg::query(R"(
         SELECT name, kind, convert_to(config::text, 'UTF8'), database_oid = $1
         FROM erasure.service_settings LEFT JOIN erasure.service_homes USING (name) ORDER BY name)",
                                      {MyDatabaseId})) {
    services.push_back({.name = row[0].text(),
                        .settings = net::Service::parse(row[1].text(), row[2].text()),
                        .adopted = row[3].boolean()});
  }
  return services;
}

StoredService require_service(std::string_view name) {
  for (StoredService& service : all_services()) {
    if (service.name == core::trim(name)) return std::move(service);
  }
  pg::raise(ERRCODE_UNDEFINED_OBJECT, "service \"" + std::string(name) + "\" does not exist", {},
            "Add it with erasure.add_service(). The view erasure.services lists those that exist.");
}

}  // namespace erasure::jobs
