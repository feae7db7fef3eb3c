#include "erasure/jobs/services.hpp"

#include "erasure/catalog/registry.hpp"
#include "erasure/catalog/secrets.hpp"
#include "erasure/core/text.hpp"
#include "erasure/jobs/jobs.hpp"
#include "erasure/jobs/wake.hpp"
#include "erasure/pg/encoding.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::jobs {
namespace {

constexpr size_t kMaxNameBytes = 63;

net::Service parse(const std::string& kind, const std::string& config) {
  try {
    return net::Service::parse(kind, pg::to_utf8(config));
  } catch (const net::InvalidSetting& invalid) {
    pg::bad_argument(invalid.what(), {}, invalid.hint());
  }
}

struct Uses {
  bool provider = false;
  bool store = false;
};

Uses uses_of(const std::string& name) {
  const pg::Row row = pg::query(R"(
      SELECT EXISTS (SELECT FROM erasure.root_entries WHERE provider = $1)
             OR EXISTS (SELECT FROM erasure.jobs WHERE queue = $2),
             EXISTS (SELECT FROM erasure.store_resource_entries WHERE service = $1))",
                                {name, std::string(kServiceQueuePrefix) + name})
                          .rows.at(0);
  return {.provider = row[0].boolean(), .store = row[1].boolean()};
}

// A store's targets were checked against its kind, and a provider's jobs need one that deletes accounts.
void refuse_unfit_replacement(const std::string& name, net::Kind kind) {
  const pg::Value old_kind =
      pg::query("SELECT kind FROM erasure.service_settings WHERE name = $1 FOR UPDATE", {name}).scalar();
  if (old_kind.is_null() || old_kind.text() == net::kind_name(kind)) return;
  const Uses uses = uses_of(name);
  if (uses.store || (uses.provider && !net::deletes_accounts(kind))) {
    pg::bad_argument("service \"" + name + "\" is in use as a " + old_kind.text() + " service", {},
                     "Add the new service under another name.");
  }
}

std::string address_of(const net::Service& service) {
  return service.origin + service.base_path + " " + service.realm + " " + service.user_pool_id;
}

// Migrations repeat add_service in a copy too. There it adopts any address but the one that was copied.
void settle_home(const std::string& name, const net::Service& service) {
  std::string copied;
  for (const StoredService& old : all_services()) {
    if (old.name == name && !old.adopted) copied = address_of(old.settings);
  }
  pg::query(R"(INSERT INTO erasure.service_homes AS h VALUES ($1, 0, $2) ON CONFLICT (name)
               DO UPDATE SET copied_address = coalesce($2, h.copied_address))",
            {name, pg::Value::text_or_null(pg::from_utf8(copied))});
  pg::query(
      R"(UPDATE erasure.service_homes SET database_oid = CASE WHEN copied_address = $2 THEN 0 ELSE $3 END
               WHERE name = $1)",
      {name, pg::from_utf8(address_of(service)), MyDatabaseId});
}

}  // namespace

void add_service(const std::string& name, const std::string& kind, const std::string& config) {
  if (name.size() > kMaxNameBytes || !core::is_word(name, "_-. ")) {
    pg::bad_argument("invalid name for a service",
                     "A name has 1 to 63 letters, digits, spaces, underscores, hyphens and dots.");
  }
  const net::Service service = parse(kind, config);
  for (const std::string& secret : service.secret_names()) {
    if (catalog::is_own_secret(secret)) {
      pg::bad_argument("secret \"" + secret + "\" is one of the extension's own keys", {},
                       "Put the service's credentials in a file of their own.");
    }
  }
  refuse_unfit_replacement(name, service.kind);
  settle_home(name, service);
  pg::query(R"(INSERT INTO erasure.service_settings VALUES ($1, $2, $3)
               ON CONFLICT (name) DO UPDATE SET kind = excluded.kind, config = excluded.config)",
            {name, net::kind_name(service.kind), pg::Value::jsonb(config)});
  catalog::invalidate();
  wake_all_at_commit();
}

void drop_service(const std::string& name) {
  // Waits for erasures that have queued a job and not yet committed.
  pg::query("LOCK TABLE erasure.jobs IN SHARE MODE");
  // And for store resources that are being added.
  pg::query("SELECT FROM erasure.service_settings WHERE name = $1 FOR UPDATE", {name});
  const Uses uses = uses_of(name);
  if (uses.provider || uses.store) {
    pg::raise(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST, "service \"" + name + "\" is in use",
              uses.store ? "A store resource names it."
                         : "It is the subjects' provider, or it has unfinished jobs.");
  }
  pg::query("DELETE FROM erasure.service_homes WHERE name = $1", {name});
  if (pg::query("DELETE FROM erasure.service_settings WHERE name = $1", {name}).processed == 0) {
    pg::report(NOTICE, "service \"" + name + "\" does not exist, skipping");
  }
  catalog::invalidate();
}

void adopt_services() {
  pg::query(R"(INSERT INTO erasure.service_homes SELECT name, $1 FROM erasure.service_settings
               ON CONFLICT (name) DO UPDATE SET database_oid = excluded.database_oid, copied_address = NULL)",
            {MyDatabaseId});
  wake_all_at_commit();
}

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
