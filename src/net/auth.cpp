#include "erasure/net/auth.hpp"

#include <algorithm>

#include "erasure/core/crypto.hpp"
#include "erasure/core/sigv4.hpp"
#include "erasure/core/text.hpp"

namespace erasure::net {
namespace {

constexpr std::int64_t kAssumedLifetimeSeconds = 60;
constexpr std::int64_t kMaxLifetimeSeconds = 86400;

AccessToken read_token(const Reply& reply, Clock::time_point asked_at) {
  const Json grant = reply.json_if(200);
  AccessToken token;
  token.value = grant["access_token"].string().value_or("");
  if (token.value.empty() || core::has_control_character(token.value)) {
    Failure failure = unexpected(reply);
    failure.error_class.insert(0, "token_");
    if (reply.status == 404)
      failure.detail = "There is no token endpoint there. Check the url and the realm.";
    throw Failure(failure);
  }
  const std::chrono::seconds lifetime(std::clamp<std::int64_t>(
      grant["expires_in"].integer().value_or(kAssumedLifetimeSeconds), 1, kMaxLifetimeSeconds));
  token.renew_at = asked_at + std::chrono::milliseconds(lifetime) * 3 / 4;
  return token;
}

bool is_usable(const AccessToken& token, const std::string& secret) {
  return Clock::now() < token.renew_at && token.secret == secret;
}

// One task asks, and those that arrive meanwhile wait for its answer.
Async<> renew_token(Session& session, Request (*ask_for_token)(const Session&)) {
  AccessToken& token = session.channel().token;
  const Clock::time_point arrived_at = Clock::now();
  Gate::Pass pass(session.channel().token_requests);
  co_await pass;

  const std::string secret = session.secret();
  if (is_usable(token, secret)) co_return;
  if (token.failure && token.failed_at > arrived_at) throw Failure(*token.failure);
  try {
    const Clock::time_point asked_at = Clock::now();
    const Reply reply = co_await session.send(ask_for_token(session));
    token = read_token(reply, asked_at);
    token.secret = secret;
  } catch (const Failure& failure) {
    token.failure = failure;
    token.failed_at = Clock::now();
    throw;
  }
}

}  // namespace

std::string basic_authorization(const std::string& user, const std::string& password) {
  return "Basic " + core::to_base64(user + ":" + password);
}

Async<Reply> send_with_key(Session& session, Request request) {
  request.headers["authorization"] = "Bearer " + session.secret();
  return session.send(std::move(request));
}

Request token_request(const Session& session, const std::string& path, const std::string& fields) {
  Request request = session.request("POST", path, "grant_type=client_credentials" + fields);
  request.headers["content-type"] = "application/x-www-form-urlencoded";
  return request;
}

Async<Reply> send_with_token(Session& session, Request request, Request (*ask_for_token)(const Session&)) {
  AccessToken& token = session.channel().token;
  for (bool repeated = false;; repeated = true) {
    if (!is_usable(token, session.secret())) co_await renew_token(session, ask_for_token);
    const std::string used = token.value;
    request.headers["authorization"] = "Bearer " + used;
    Reply reply = co_await session.send(request);

    // A token may have been revoked, and carries the rights of the time when it was issued.
    if (repeated || (reply.status != 401 && reply.status != 403)) co_return reply;
    if (token.value == used) token.renew_at = {};
  }
}

Async<Reply> send_signed(Session& session, Request request, std::string_view aws_service) {
  const Service& service = session.service();
  request.headers["host"] = request.origin.substr(request.origin.find("//") + 2);
  if (!service.session_token_secret.empty()) {
    request.headers["x-amz-security-token"] = session.secret(service.session_token_secret);
  }
  const std::string secret = session.secret();
  const core::AwsSigner signer{service.access_key_id, secret, service.region, aws_service};
  signer.sign(request.method, request.target, request.headers, request.body, std::time(nullptr));
  return session.send(std::move(request));
}

}  // namespace erasure::net
