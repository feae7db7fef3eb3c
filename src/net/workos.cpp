// WorkOS User Management (AuthKit).
#include "erasure/net/auth.hpp"
#include "erasure/net/kinds.hpp"

namespace erasure::net {
namespace {

Async<Reply> call(Session& session, const char* method, const std::string& rest) {
  return send_with_key(session, session.request(method, "/user_management/users" + rest));
}

// WorkOS says the same of any text that is no user id, such as an e-mail address.
bool is_absent(const Reply& reply, const std::string& subject) {
  const Json error = reply.json_if(404);
  if (error["code"].string() != "entity_not_found" || error["entity_id"].string() != subject) return false;
  if (subject.starts_with("user_")) return true;
  throw Failure(Status::kPermanent, "absence_unproven", "The subject is not a WorkOS user id.");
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

}  // namespace

const Driver kWorkosDriver = {
    .probe = probe, .account_exists = account_exists, .delete_account = delete_account};

}  // namespace erasure::net
