// The ways in which a request proves who sends it.
#pragma once

#include <string>

#include "erasure/net/session.hpp"

namespace erasure::net {

std::string basic_authorization(const std::string& user, const std::string& password);

// With the service's secret as a bearer token.
Async<Reply> send_with_key(Session& session, Request request);

// A client credentials grant to a path, with the given encoded form fields added.
Request token_request(const Session& session, const std::string& path, const std::string& fields);

// With an OAuth token, which is shared by the service's tasks and renewed early, or when it is refused.
Async<Reply> send_with_token(Session& session, Request request, Request (*ask_for_token)(const Session&));

// Signed with AWS Signature Version 4.
Async<Reply> send_signed(Session& session, Request request, std::string_view aws_service);

}  // namespace erasure::net
