// Keycloak's admin API, as a confidential client's service account.
#include "erasure/core/text.hpp"
#include "erasure/net/auth.hpp"
#include "erasure/net/kinds.hpp"

namespace erasure::net {
namespace {

Request ask_for_token(const Session& session) {
  const Service& service = session.service();
  Request request = token_request(
      session, "/realms/" + core::url_encode(service.realm) + "/protocol/openid-connect/token", "");
  request.headers["authorization"] =
      basic_authorization(core::url_encode(service.client_id), core::url_encode(session.secret()));
  return request;
}

Async<Reply> call(Session& session, const char* method, const std::string& segment) {
  const std::string users = "/admin/realms/" + core::url_encode(session.service().realm) + "/users/";
  Reply reply = co_await send_with_token(session, session.request(method, users + segment), ask_for_token);
  if (reply.status == 403) {
    throw Failure(Status::kPermanent, "http_403",
                  "Give the client's service account the role realm-management/manage-users.");
  }
  co_return reply;
}

bool is_absent(const Reply& reply) {
  return reply.json_if(404)["error"].string() == "User not found";
}

Async<> probe(Session& session) {
  const Reply reply = co_await call(session, "GET", "count");
  if (!reply.json_if(200).integer()) throw unexpected(reply);
}

Async<bool> account_exists(Session& session, const std::string& subject) {
  const Reply reply = co_await call(session, "GET", path_segment(subject));
  if (is_absent(reply)) co_return false;
  if (reply.json_if(200)["id"].string() != subject) throw unexpected(reply);
  co_return true;
}

Async<Status> delete_account(Session& session, const std::string& subject) {
  const Reply reply = co_await call(session, "DELETE", path_segment(subject));
  if (reply.status == 204) co_return Status::kDone;
  if (!is_absent(reply)) throw unexpected(reply);
  co_return Status::kAbsent;
}

// A federated user is not found while its storage provider is disabled. Imported ids have no set form, but an
// address is far more likely to be a user name.
bool absence_counts(std::string_view subject) {
  return !subject.starts_with("f:") && !core::contains(subject, "@");
}

}  // namespace

const Driver kKeycloakDriver = {.probe = probe,
                                .account_exists = account_exists,
                                .delete_account = delete_account,
                                .absence_counts = absence_counts};

}  // namespace erasure::net
