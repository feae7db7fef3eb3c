// SCIM 2.0 (RFC 7644).
#include <algorithm>

#include "erasure/core/text.hpp"
#include "erasure/net/auth.hpp"
#include "erasure/net/kinds.hpp"

namespace erasure::net {
namespace {

Async<Reply> call(Session& session, const char* method, const std::string& rest) {
  Request request = session.request(method, "/Users" + rest);
  request.headers["accept"] = "application/scim+json, application/json";
  return send_with_key(session, std::move(request));
}

bool is_message(const Json& body, const std::string& type) {
  const std::vector<Json> schemas = body["schemas"].items();
  return std::any_of(schemas.begin(), schemas.end(), [&](const Json& schema) {
    return schema.string() == "urn:ietf:params:scim:api:messages:2.0:" + type;
  });
}

Async<> probe(Session& session) {
  const Reply reply = co_await call(session, "GET", "?count=1");
  if (!is_message(reply.json_if(200), "ListResponse")) throw unexpected(reply);
}

Async<bool> account_exists(Session& session, const std::string& subject) {
  const Reply reply = co_await call(session, "GET", "/" + path_segment(subject));
  if (is_message(reply.json_if(404), "Error")) co_return false;
  if (reply.json_if(200)["id"].string() != subject) throw unexpected(reply);
  co_return true;
}

Async<Status> delete_account(Session& session, const std::string& subject) {
  const Reply reply = co_await call(session, "DELETE", "/" + path_segment(subject));
  if (reply.status == 204) co_return Status::kDone;
  if (!is_message(reply.json_if(404), "Error")) throw unexpected(reply);
  // A wrong base URL can give the same error, but cannot list users.
  co_await probe(session);
  co_return Status::kAbsent;
}

// Ids have no set form, but an address is far more likely to be a userName.
bool absence_counts(std::string_view subject) {
  return !core::contains(subject, "@");
}

}  // namespace

const Driver kScimDriver = {.probe = probe,
                            .account_exists = account_exists,
                            .delete_account = delete_account,
                            .absence_counts = absence_counts};

}  // namespace erasure::net
