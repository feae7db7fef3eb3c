#include "erasure/net/kinds.hpp"

#include <array>

#include "erasure/core/text.hpp"

namespace erasure::net {
namespace {

struct Entry {
  std::string_view name;
  const Driver* driver;
};

// In the order of Kind.
constexpr std::array<Entry, 12> kKinds = {{
    {"keycloak", &kKeycloakDriver},
    {"clerk", &kClerkDriver},
    {"auth0", &kAuth0Driver},
    {"workos", &kWorkosDriver},
    {"supabase", &kSupabaseDriver},
    {"cognito", &kCognitoDriver},
    {"scim", &kScimDriver},
    {"webhook", &kWebhookDriver},
    {"s3", &kS3Driver},
    {"opensearch", &kOpensearchDriver},
    {"elasticsearch", &kOpensearchDriver},
    {"meilisearch", &kMeilisearchDriver},
}};

}  // namespace

Kind parse_kind(std::string_view name) {
  const std::string wanted = core::to_lower(core::trim(name));
  std::vector<std::string_view> names;
  for (const Entry& entry : kKinds) {
    if (entry.name == wanted) return static_cast<Kind>(names.size());
    names.push_back(entry.name);
  }
  throw InvalidSetting("unknown service kind \"" + std::string(name) + "\"",
                       "The kinds are " + core::join(names, ", ") + ".");
}

std::string_view kind_name(Kind kind) {
  return kKinds.at(static_cast<std::size_t>(kind)).name;
}

const Driver& driver_of(Kind kind) {
  return *kKinds.at(static_cast<std::size_t>(kind)).driver;
}

bool deletes_accounts(Kind kind) {
  return driver_of(kind).delete_account != nullptr;
}

bool is_store(Kind kind) {
  return driver_of(kind).purge != nullptr;
}

std::string target_member(const Json& target, std::string_view name) {
  std::string value = target[name].string().value_or("");
  if (value.empty()) {
    throw Failure(Status::kPermanent, "target_invalid", "The target does not suit this kind of service.");
  }
  return value;
}

}  // namespace erasure::net
