// Supabase Auth's admin API.
#include "erasure/core/text.hpp"
#include "erasure/net/auth.hpp"
#include "erasure/net/kinds.hpp"

namespace erasure::net {
namespace {

Async<Reply> call(Session& session, const char* method, const std::string& subject) {
  Request request = session.request(method, "/admin/users/" + path_segment(subject));
  request.headers["apikey"] = session.secret();
  return send_with_key(session, std::move(request));
}

// The member's name depends on the API version that the server answers in.
bool is_absent(const Reply& reply) {
  const Json error = reply.json_if(404);
  return error["error_code"].string() == "user_not_found" || error["code"].string() == "user_not_found";
}

Async<bool> account_exists(Session& session, const std::string& subject) {
  const Reply reply = co_await call(session, "GET", subject);
  if (is_absent(reply)) co_return false;
  if (reply.json_if(200)["id"].string() != core::to_lower(subject)) throw unexpected(reply);
  co_return true;
}

Async<> probe(Session& session) {
  const std::string nobody = "00000000-0000-4000-8000-000000000000";
  co_await account_exists(session, nobody);
}

Async<Status> delete_account(Session& session, const std::string& subject) {
  const Reply reply = co_await call(session, "DELETE", subject);
  if (reply.json_if(200).dump() == "{}") co_return Status::kDone;
  if (is_absent(reply)) co_return Status::kAbsent;
  if (reply.json_if(500)["code"].string() == "23503") {
    throw Failure(Status::kPermanent, "account_referenced", "A foreign key to auth.users keeps the account.");
  }
  throw unexpected(reply);
}

}  // namespace

const Driver kSupabaseDriver = {
    .probe = probe, .account_exists = account_exists, .delete_account = delete_account};

}  // namespace erasure::net
