// The service kinds. Each is one file that fills in a Driver.
#pragma once

#include <string>
#include <string_view>

#include "erasure/net/session.hpp"

namespace erasure::net {

// A function returns only on the provider's own proof, and throws Failure otherwise. Its arguments outlive
// it. What a kind cannot do is null.
struct Driver {
  Async<> (*probe)(Session&) = nullptr;
  Async<bool> (*account_exists)(Session&, const std::string& subject) = nullptr;
  Async<Status> (*delete_account)(Session&, const std::string& subject) = nullptr;
  // Null if the provider's "no such user" is true of the person, whatever text it was asked about.
  bool (*absence_counts)(std::string_view subject) = nullptr;
  Async<Status> (*purge)(Session&, const Purge&) = nullptr;
  Async<Status> (*delete_objects)(Session&, const DeleteObjects&) = nullptr;
};

extern const Driver kKeycloakDriver;
extern const Driver kClerkDriver;
extern const Driver kAuth0Driver;
extern const Driver kWorkosDriver;
extern const Driver kSupabaseDriver;
extern const Driver kCognitoDriver;
extern const Driver kScimDriver;
extern const Driver kWebhookDriver;
extern const Driver kS3Driver;
extern const Driver kOpensearchDriver;
extern const Driver kMeilisearchDriver;

const Driver& driver_of(Kind kind);

// A member of a rendered target. Throws Failure if it is missing or empty.
std::string target_member(const Json& target, std::string_view name);

}  // namespace erasure::net
