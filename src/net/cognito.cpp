// Amazon Cognito user pools.
#include "erasure/core/text.hpp"
#include "erasure/net/auth.hpp"
#include "erasure/net/kinds.hpp"

namespace erasure::net {
namespace {

// The status does not tell Cognito's errors apart.
std::string error_type(const Reply& reply) {
  if (reply.status < 400) return "";
  const std::string type = Json::parse(reply.body)["__type"].string().value_or("");
  return type.substr(type.find('#') + 1);
}

Failure refusal(const Reply& reply) {
  const std::string type = error_type(reply);
  if (type == "TooManyRequestsException" || type == "ThrottlingException")
    return {Status::kThrottled, "throttled"};
  if (type == "InternalErrorException") return {Status::kRetry, "provider_error"};
  if (type == "ExpiredTokenException") return {Status::kBlocked, "session_token_expired"};
  if (type == "ResourceNotFoundException") {
    return {Status::kPermanent, "user_pool_not_found", "Check user_pool_id and region."};
  }
  if (type == "AccessDeniedException" || type == "NotAuthorizedException" ||
      type == "UnrecognizedClientException" || type == "InvalidSignatureException") {
    return {Status::kPermanent, "access_denied",
            "The key is wrong, or lacks one of ListUsers, AdminGetUser and AdminDeleteUser."};
  }
  return unexpected(reply);
}

Async<Reply> call(Session& session, const std::string& action, const std::string& members) {
  const std::string pool = json_quote(session.service().user_pool_id);
  Request request = session.request("POST", "/", "{\"UserPoolId\":" + pool + "," + members + "}");
  request.headers["content-type"] = "application/x-amz-json-1.1";
  request.headers["x-amz-target"] = "AWSCognitoIdentityProviderService." + action;
  return send_signed(session, std::move(request), "cognito-idp");
}

Async<Json> list_users(Session& session, const std::string& members) {
  const Reply reply = co_await call(session, "ListUsers", members);
  Json page = reply.json_if(200);
  if (!page["Users"].is_array()) throw refusal(reply);
  co_return page;
}

bool has_sub(const Json& attributes, const std::string& subject) {
  for (const Json& attribute : attributes.items()) {
    if (attribute["Name"].string() == "sub") return attribute["Value"].string() == subject;
  }
  return false;
}

// A federated user cannot be named by sub, and a user name is anyone's to choose, even one that looks like
// another's sub. So the only name that is ever deleted is one seen together with this sub.
Async<std::optional<std::string>> find_username(Session& session, const std::string& subject) {
  if (!core::is_word(subject, "-")) {
    throw Failure(Status::kPermanent, "subject_unsafe", "The subject is not a Cognito sub.");
  }
  const std::string filter = "\"Filter\":" + json_quote("sub = \"" + subject + "\"");
  // Only a page with no token ends the list, even if it is empty.
  for (std::string members = filter;;) {
    const Json page = co_await list_users(session, members);
    for (const Json& user : page["Users"].items()) {
      if (has_sub(user["Attributes"], subject) && user["Username"].string())
        co_return user["Username"].string();
    }
    const std::string token = page["PaginationToken"].string().value_or("");
    if (token.empty()) break;
    members = filter + ",\"PaginationToken\":" + json_quote(token);
  }

  // The list lags behind new accounts; this call does not.
  const Reply reply = co_await call(session, "AdminGetUser", "\"Username\":" + json_quote(subject));
  if (error_type(reply) == "UserNotFoundException") co_return std::nullopt;
  const Json user = reply.json_if(200);
  if (!user["Username"].string()) throw refusal(reply);
  if (has_sub(user["UserAttributes"], subject)) co_return user["Username"].string();
  throw Failure(Status::kPermanent, "absence_unproven",
                "The subject is an account's user name, not its sub.");
}

Async<> probe(Session& session) {
  co_await list_users(session, "\"Limit\":1");
}

Async<bool> account_exists(Session& session, const std::string& subject) {
  const std::optional<std::string> username = co_await find_username(session, subject);
  co_return username.has_value();
}

Async<Status> delete_account(Session& session, const std::string& subject) {
  const std::optional<std::string> username = co_await find_username(session, subject);
  if (!username) co_return Status::kAbsent;
  const Reply reply = co_await call(session, "AdminDeleteUser", "\"Username\":" + json_quote(*username));
  if (reply.status == 200 && (reply.body.empty() || Json::parse(reply.body).dump() == "{}")) {
    co_return Status::kDone;
  }
  if (error_type(reply) != "UserNotFoundException") throw refusal(reply);
  co_return Status::kAbsent;
}

}  // namespace

const Driver kCognitoDriver = {
    .probe = probe, .account_exists = account_exists, .delete_account = delete_account};

}  // namespace erasure::net
