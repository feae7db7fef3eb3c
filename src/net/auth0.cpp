// Auth0's Management API, as a machine-to-machine application.
#include "erasure/core/text.hpp"
#include "erasure/net/auth.hpp"
#include "erasure/net/kinds.hpp"

namespace erasure::net {
namespace {

Request ask_for_token(const Session& session) {
  const Service& service = session.service();
  return token_request(session, "/oauth/token",
                       "&client_id=" + core::url_encode(service.client_id) +
                           "&client_secret=" + core::url_encode(session.secret()) +
                           "&audience=" + core::url_encode(service.audience));
}

Async<Reply> call(Session& session, const char* method, const std::string& subject) {
  Reply reply = co_await send_with_token(
      session, session.request(method, "/api/v2/users/" + path_segment(subject)), ask_for_token);
  if (reply.status == 403) {
    throw Failure(Status::kPermanent, "http_403", "Grant the application read:users and delete:users.");
  }
  co_return reply;
}

Async<bool> account_exists(Session& session, const std::string& subject) {
  const Reply reply = co_await call(session, "GET", subject);
  if (reply.json_if(404)["errorCode"].string() == "inexistent_user") co_return false;
  if (reply.json_if(200)["user_id"].string() != subject) throw unexpected(reply);
  co_return true;
}

Async<> probe(Session& session) {
  const std::string nobody = "auth0|000000000000000000000000";
  co_await account_exists(session, nobody);
}

// DELETE answers 204 for any id, so it proves something only about an account that was just seen.
Async<Status> delete_account(Session& session, const std::string& subject) {
  const bool exists = co_await account_exists(session, subject);
  if (!exists) co_return Status::kAbsent;
  const Reply reply = co_await call(session, "DELETE", subject);
  if (reply.status != 204) throw unexpected(reply);
  co_return Status::kDone;
}

// An id starts with its connection's kind, as in auth0|63d1.
bool absence_counts(std::string_view subject) {
  return core::contains(subject, "|");
}

}  // namespace

const Driver kAuth0Driver = {.probe = probe,
                             .account_exists = account_exists,
                             .delete_account = delete_account,
                             .absence_counts = absence_counts};

}  // namespace erasure::net
