#include <gtest/gtest.h>

#include "scripted_service.hpp"

namespace erasure::net {
namespace {

using std::chrono::seconds;

const DeleteAccount kAnn{"user_1"};

Outcome erase(Kind kind, std::deque<Reply> replies, const std::string& subject = kAnn.subject) {
  return ScriptedService(kind).run(DeleteAccount{subject}, std::move(replies));
}

std::string clerk_404(const std::string& message) {
  return R"({"errors": [{"code": "resource_not_found", "long_message": ")" + message + R"("}]})";
}

std::string scim_message(const std::string& type) {
  return R"({"schemas": ["urn:ietf:params:scim:api:messages:2.0:)" + type + R"("]})";
}

TEST(Identity, LookAlikeRepliesProveNothing) {
  const std::vector<std::pair<Kind, std::deque<Reply>>> cases = {
      {Kind::kKeycloak, {reply(404, R"({"error": "Realm not found."})")}},
      {Kind::kKeycloak, {reply(200, R"({"error": "User not found"})")}},
      {Kind::kClerk, {reply(200, R"({"deleted": false})")}},
      {Kind::kClerk, {reply(200, R"({"deleted": true, "id": "user_2"})")}},
      {Kind::kClerk,
       {reply(404, clerk_404("The URL was not found")), reply(404, clerk_404("The URL was not found"))}},
      {Kind::kClerk, {reply(404, clerk_404("Resource not found")), reply(200, R"({"id": "user_1"})")}},
      {Kind::kAuth0, {reply(204)}},
      {Kind::kAuth0,
       {reply(200, R"({"user_id": "user_1"})"), reply(404, R"({"errorCode": "inexistent_user"})")}},
      {Kind::kWorkos, {reply(404, R"({"code": "not_found"})")}},
      {Kind::kWorkos, {reply(404, R"({"code": "entity_not_found", "entity_id": "user_2"})")}},
      {Kind::kSupabase, {reply(404, R"({"error_code": "validation_failed"})")}},
      {Kind::kSupabase, {reply(200, R"({"status": "ok"})")}},
      {Kind::kSupabase, {reply(500, R"({"code": "23503"})")}},
      {Kind::kScim, {reply(404, scim_message("Error")), reply(404, scim_message("Error"))}},
      {Kind::kWebhook, {reply(200, R"({"ok": false})")}},
      {Kind::kWebhook, {reply(200, R"({"error": "no database"})")}},
      {Kind::kWebhook, {reply(200, R"({"error": 500})")}},
      {Kind::kWebhook, {reply(200, R"({"error": ["no database"]})")}},
      {Kind::kWebhook, {reply(200, R"({"errors": [{"message": "no database"}]})")}},
      {Kind::kWebhook, {reply(200, R"({"status": "Error"})")}},
      {Kind::kWebhook, {reply(200, R"({"status": "failed"})")}},
      {Kind::kWebhook, {reply(200, "false")}},
      {Kind::kWebhook, {reply(200, R"("Sign in")")}},
      {Kind::kWebhook, {reply(207, "{}")}},
      {Kind::kWebhook, {reply(200, "Sign in")}},
  };
  for (const auto& [kind, replies] : cases) {
    EXPECT_EQ(erase(kind, replies).status, Status::kPermanent) << kind_name(kind) << " " << replies[0].body;
  }
}

TEST(Identity, AbsenceCountsOnlyForAnIdThatCouldHaveBeenFound) {
  const Reply keycloak = reply(404, R"({"error": "User not found", "error_description": "See the log."})");
  EXPECT_EQ(erase(Kind::kKeycloak, {keycloak}).status, Status::kAbsent);
  EXPECT_EQ(erase(Kind::kKeycloak, {keycloak}, "ren\xe9").error_class, "text_not_utf8");
  EXPECT_EQ(erase(Kind::kKeycloak, {keycloak}, "f:1:ann").error_class, "absence_unproven");
  EXPECT_EQ(erase(Kind::kWorkos, {reply(404, R"({"code": "entity_not_found", "entity_id": "ann"})")}, "ann")
                .error_class,
            "absence_unproven");
}

TEST(Identity, ClerkIsAskedAgainAfterAVague404) {
  const Outcome outcome = erase(Kind::kClerk, {reply(404, clerk_404("Resource not found")),
                                               reply(404, clerk_404("No user was found with id user_1"))});
  EXPECT_EQ(outcome.status, Status::kAbsent);
}

TEST(Identity, CognitoDeletesOnlyTheAccountWithThatSub) {
  const Reply nobody = reply(200, R"({"Users": []})");
  const auto user = [](const std::string& sub) {
    return reply(200,
                 R"({"Username": "name", "UserAttributes": [{"Name": "sub", "Value": ")" + sub + R"("}]})");
  };
  EXPECT_EQ(erase(Kind::kCognito, {nobody, user("a-1"), reply(200)}, "a-1").status, Status::kDone);
  EXPECT_EQ(erase(Kind::kCognito, {nobody, user("b-2"), reply(200)}, "a-1").error_class, "absence_unproven");
  EXPECT_EQ(
      erase(Kind::kCognito, {reply(400, R"({"__type": "a#ResourceNotFoundException"})")}, "a-1").error_class,
      "user_pool_not_found");
  EXPECT_EQ(erase(Kind::kCognito, {reply(400, R"({"__type": "TooManyRequestsException"})")}, "a-1").status,
            Status::kThrottled);
}

TEST(Identity, CognitoLooksPastAnEmptyPage) {
  const Reply found =
      reply(200, R"({"Users": [{"Username": "Google_1", "Attributes": [{"Name": "sub", "Value": "a-1"}]}]})");
  ScriptedService service(Kind::kCognito);
  const Outcome outcome = service.run(
      DeleteAccount{"a-1"}, {reply(200, R"({"Users": [], "PaginationToken": "next"})"), found, reply(200)});
  EXPECT_EQ(outcome.status, Status::kDone);
  EXPECT_EQ(Json::parse(service.requests.at(1).body)["PaginationToken"].string(), "next");
}

TEST(Identity, AnExpiredSessionTokenBlocks) {
  EXPECT_EQ(erase(Kind::kCognito, {reply(400, R"({"__type": "ExpiredTokenException"})")}, "a-1").status,
            Status::kBlocked);
}

TEST(Identity, AWebhookMayAnswerWithEmptyErrors) {
  for (const char* body : {"true", R"("ok")", "null", R"({"error": null, "errors": [], "status": "deleted"})",
                           R"({"error": false})", R"({"error": ""})", R"({"error": 0})"}) {
    EXPECT_EQ(erase(Kind::kWebhook, {reply(200, body)}).status, Status::kDone) << body;
  }
}

TEST(Identity, AWrongTenantIsCaughtByTheKnownAccount) {
  const Reply absent = reply(404, R"({"error_code": "user_not_found"})");
  ScriptedService service(Kind::kSupabase, R"(, "known_account": "canary")");
  EXPECT_EQ(service.run(kAnn, {absent, absent}).error_class, "known_account_missing");
  EXPECT_EQ(service.run(kAnn, {reply(200, R"({"id": "canary"})"), absent}).status, Status::kAbsent);
}

TEST(Identity, ATokenIsKeptUntilItIsRefusedOrTheSecretChanges) {
  ScriptedService service(Kind::kKeycloak);
  service.run(kAnn, {reply(204)});
  service.run(kAnn, {reply(204)});
  EXPECT_EQ(service.grants, 1);
  EXPECT_EQ(service.run(kAnn, {reply(401), reply(204)}).status, Status::kDone);
  EXPECT_EQ(service.grants, 2);
  service.secret = "another";
  service.run(kAnn, {reply(204)});
  EXPECT_EQ(service.grants, 3);
  EXPECT_EQ(service.run(kAnn, {reply(401), reply(401), reply(204)}).status, Status::kPermanent);

  service.grant = reply(404, R"({"error": "User not found"})");
  EXPECT_EQ(service.run(kAnn, {reply(401), reply(204)}).error_class, "token_http_404");
}

TEST(Identity, AMissingSecretBlocksBeforeAnyRequest) {
  for (int kind = 0; kind <= static_cast<int>(Kind::kMeilisearch); ++kind) {
    ScriptedService service(static_cast<Kind>(kind));
    service.secret.reset();
    EXPECT_EQ(service.run(Probe(), {}).status, Status::kBlocked) << kind;
    EXPECT_TRUE(service.requests.empty());
  }
}

TEST(Identity, ASecretThatIsNotOneLineOfTextBlocksBeforeAnyRequest) {
  for (int kind = 0; kind <= static_cast<int>(Kind::kMeilisearch); ++kind) {
    for (const std::string& secret : {std::string("\xff\xfek\0y\0", 6), std::string("# staging\nkey")}) {
      ScriptedService service(static_cast<Kind>(kind));
      service.secret = secret;
      EXPECT_EQ(service.run(Probe(), {}).error_class, "secret_malformed") << kind;
      EXPECT_EQ(service.grants + service.requests.size(), 0U);
    }
  }
}

TEST(Identity, AWebhookKeepsItsIdUntilItAnswersDone) {
  ScriptedService service(Kind::kWebhook);
  const Outcome accepted = service.run(kAnn, {reply(202, "", {{"retry-after", "9"}})});
  EXPECT_EQ(accepted.status, Status::kMore);
  EXPECT_EQ(accepted.wait, seconds(9));
  EXPECT_EQ(service.run(kAnn, {reply(200, "OK")}).status, Status::kDone);
  service.run(DeleteAccount{"user_2"}, {reply(204)});
  EXPECT_EQ(service.requests[0].headers["webhook-id"], service.requests[1].headers["webhook-id"]);
  EXPECT_NE(service.requests[0].headers["webhook-id"], service.requests[2].headers["webhook-id"]);
}

TEST(Waits, AreReadInEveryUnit) {
  constexpr std::time_t kNow = 1'700'000'000;  // Tue, 14 Nov 2023 22:13:20 GMT
  const auto wait = [](long status, Headers headers) {
    return requested_wait(reply(status, "", std::move(headers)), kNow);
  };
  EXPECT_EQ(wait(429, {{"retry-after", "7"}}), seconds(7));
  EXPECT_EQ(wait(503, {{"retry-after", "0.2"}}), seconds(1));
  EXPECT_EQ(wait(429, {{"retry-after", "Tue, 14 Nov 2023 22:13:50 GMT"}}), seconds(30));
  EXPECT_EQ(wait(429, {{"x-ratelimit-reset", "1700000012"}}), seconds(12));
  EXPECT_EQ(wait(429, {{"x-ratelimit-reset", "1700000012"}, {"date", "Tue, 14 Nov 2023 22:13:30 GMT"}}),
            seconds(2));
  EXPECT_EQ(wait(429, {{"x-ratelimit-reset", "4"}}), seconds(4));
  EXPECT_EQ(wait(500, {{"x-ratelimit-reset", "4"}}), seconds(0));
  EXPECT_EQ(wait(429, {{"retry-after", "9223372036854775807"}}), seconds(3600));
  EXPECT_EQ(wait(429, {{"retry-after", "-5"}}), seconds(0));
}

TEST(Waits, HoldBackTheWholeService) {
  ScriptedService service(Kind::kScim);
  EXPECT_EQ(service.run(kAnn, {reply(429, "", {{"retry-after", "600"}})}).wait, seconds(600));
  const Outcome next = service.run(kAnn, {reply(204)});
  EXPECT_EQ(next.status, Status::kThrottled);
  EXPECT_GT(next.wait, seconds(500));
  EXPECT_EQ(service.requests.size(), 1U);
}

}  // namespace
}  // namespace erasure::net
