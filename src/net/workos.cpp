// WorkOS User Management (AuthKit).
#include "erasure/net/auth.hpp"
#include "erasure/net/kinds.hpp"

namespace erasure::net {
namespace {

Async<Reply> call(Session& session, const char* method, const std::string& rest) {
  return send_with_key(session, session.request(method, "/user_management/users" + rest));
}

bool is_absent(const Reply& reply, const std::string& subject) {
  const Json error = reply.json_if(404);
  return error["code"].string() == "entity_not_found" && error["entity_id"].string() == subject;
}

Async<> probe(Session& session) {
  const Reply reply = co_await call(session, "GET", "?limit=1");
  if (!reply.json_if(200)["data"].is_array()) throw unexpected(reply);
}

Async<bool> account_exists(Session& session, const std::string& subject) {
  const Reply reply = co_await call(session, "GET", "/" + path_segment(subject));
  if (is_absent(reply, subject)) co_return false;
  if (reply.json_if(200)["id"].string() != subject) throw unexpected(reply);
  co_return true;
}

Async<Status> delete_account(Session& session, const std::string& subject) {
  const Reply reply = co_await call(session, "DELETE", "/" + path_segment(subject));
  if (reply.status == 200 && reply.body.empty()) co_return Status::kDone;
  if (!is_absent(reply, subject)) throw unexpected(reply);
  co_return Status::kAbsent;
}

// An e-mail address or an external id is not found either.
bool absence_counts(std::string_view subject) {
  return subject.starts_with("user_");
}

}  // namespace

const Driver kWorkosDriver = {.probe = probe,
                              .account_exists = account_exists,
                              .delete_account = delete_account,
                              .absence_counts = absence_counts};

}  // namespace erasure::net
