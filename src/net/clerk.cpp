// Clerk's Backend API.
#include "erasure/net/auth.hpp"
#include "erasure/net/kinds.hpp"

namespace erasure::net {
namespace {

Async<Reply> call(Session& session, const char* method, const std::string& segment) {
  return send_with_key(session, session.request(method, "/v1/users/" + segment));
}

// Clerk uses this code for a missing user, another missing resource and an unknown path alike.
Json not_found_error(const Reply& reply) {
  const std::vector<Json> errors = reply.json_if(404)["errors"].items();
  return !errors.empty() && errors[0]["code"].string() == "resource_not_found" ? errors[0] : Json();
}

bool is_absent(const Reply& reply, const std::string& subject) {
  return not_found_error(reply)["long_message"].string() == "No user was found with id " + subject;
}

Async<> probe(Session& session) {
  const Reply reply = co_await call(session, "GET", "count");
  if (!reply.json_if(200)["total_count"].integer()) throw unexpected(reply);
}

Async<bool> account_exists(Session& session, const std::string& subject) {
  const Reply reply = co_await call(session, "GET", path_segment(subject));
  if (is_absent(reply, subject)) co_return false;
  if (reply.json_if(200)["id"].string() != subject) throw unexpected(reply);
  co_return true;
}

Async<Status> delete_account(Session& session, const std::string& subject) {
  const Reply reply = co_await call(session, "DELETE", path_segment(subject));
  const Json result = reply.json_if(200);
  if (result["deleted"].boolean() == true && result["id"].string().value_or(subject) == subject) {
    co_return Status::kDone;
  }
  if (is_absent(reply, subject)) co_return Status::kAbsent;
  if (not_found_error(reply).exists()) {
    const bool exists = co_await account_exists(session, subject);
    if (!exists) co_return Status::kAbsent;
  }
  throw unexpected(reply);
}

// An e-mail address or an external id is not found either.
bool absence_counts(std::string_view subject) {
  return subject.starts_with("user_");
}

}  // namespace

const Driver kClerkDriver = {.probe = probe,
                             .account_exists = account_exists,
                             .delete_account = delete_account,
                             .absence_counts = absence_counts};

}  // namespace erasure::net
