// An endpoint of the user's own, called as the Standard Webhooks specification says.
#include <set>

#include "erasure/core/crypto.hpp"
#include "erasure/core/sigv4.hpp"
#include "erasure/core/text.hpp"
#include "erasure/net/kinds.hpp"

namespace erasure::net {
namespace {

using Data = std::map<std::string, std::string>;

constexpr std::size_t kMinKeyBytes = 24;
constexpr std::chrono::seconds kAskAgainAfter(5);

std::string signing_key(const Session& session) {
  std::string secret = session.secret();
  if (secret.starts_with("whsec_")) secret.erase(0, secret.find('_') + 1);
  std::string key = core::from_base64(secret).value_or("");
  if (key.size() < kMinKeyBytes) {
    throw Failure(Status::kBlocked, "secret_malformed",
                  "A webhook's secret is whsec_ followed by 24 or more random bytes in base64.");
  }
  return key;
}

Request event(const Session& session, const std::string& type, const Data& data) {
  const std::time_t now = std::time(nullptr);
  const std::string payload = json_object(data);
  Request request =
      session.request("POST", "",
                      "{\"type\":" + json_quote(type) + ",\"timestamp\":\"" +
                          core::format_time(now, "%Y-%m-%dT%H:%M:%SZ") + "\",\"data\":" + payload + "}");
  // The same on every attempt. Keyed, because receivers log ids and the payload holds a subject.
  const core::HmacSha256 mac(signing_key(session));
  const std::string id = "msg_" + core::to_hex(core::as_bytes(mac.sign({type, payload})).substr(0, 16));
  const std::string timestamp = std::to_string(now);
  request.headers["webhook-id"] = id;
  request.headers["webhook-timestamp"] = timestamp;
  request.headers["webhook-signature"] =
      "v1," + core::to_base64(core::as_bytes(mac.sign({id, ".", timestamp, ".", request.body})));
  return request;
}

bool is_blank(const Json& json) {
  static const std::set<std::string> kBlank = {"", "null", "false", "0", "\"\"", "[]", "{}"};
  return kBlank.contains(json.dump());
}

bool reports_failure(const Json& json) {
  static const std::set<std::string> kFailed = {"error", "fail", "failed", "failure"};
  return json.boolean() == false || json["ok"].boolean() == false || json["success"].boolean() == false ||
         !is_blank(json["error"]) || !is_blank(json["errors"]) ||
         kFailed.contains(core::to_lower(json["status"].string().value_or("")));
}

// A sign-in page or a site's catch-all route answers 200 too, but with a page. 206 and 207 tell of a part.
bool is_acknowledgement(const Reply& reply) {
  if (reply.status < 200 || reply.status > 205) return false;
  const Json json = Json::parse(reply.body);
  if (json.exists() && !json.string()) return !reports_failure(json);
  const std::string text = core::to_lower(core::trim(json.string().value_or(reply.body)));
  return text.empty() || text == "ok";
}

Async<Status> deliver(Session& session, Request request) {
  const Reply reply = co_await session.send(std::move(request));
  if (reply.status >= 300) throw unexpected(reply);
  if (!is_acknowledgement(reply)) {
    throw Failure(Status::kPermanent, "unexpected_reply",
                  "The reply reports an error, or is not empty, OK or JSON. Check the url and the endpoint.");
  }
  if (reply.status != 202) co_return Status::kDone;
  // Accepted is not yet done.
  const std::chrono::milliseconds wait = requested_wait(reply, std::time(nullptr));
  session.outcome().wait = wait.count() > 0 ? wait : kAskAgainAfter;
  co_return Status::kMore;
}

Async<> probe(Session& session) {
  const Data data = {{"nonce", core::to_hex(core::random_bytes(8))}};
  co_await deliver(session, event(session, "probe", data));
}

Async<Status> delete_account(Session& session, const std::string& subject) {
  const Data data = {{"operationId", session.task().operation_id}, {"subject", subject}};
  return deliver(session, event(session, "identity.account.delete", data));
}

Async<Status> purge(Session& session, const Purge& work) {
  const Data data = {{"operationId", session.task().operation_id},
                     {"participant", work.participant},
                     {work.scope, work.key}};
  return deliver(session, event(session, work.scope + "." + work.operation, data));
}

}  // namespace

const Driver kWebhookDriver = {.probe = probe, .delete_account = delete_account, .purge = purge};

}  // namespace erasure::net
