#include <gtest/gtest.h>

#include "erasure/net/service.hpp"
#include "erasure/net/target.hpp"

namespace erasure::net {
namespace {

template <typename Action>
testing::AssertionResult refuses(const Action& action, const std::string& part) {
  try {
    action();
  } catch (const InvalidSetting& error) {
    const std::string text = error.what() + (" " + error.hint());
    return (text.find(part) != std::string::npos ? testing::AssertionSuccess() : testing::AssertionFailure())
           << text;
  }
  return testing::AssertionFailure() << "it was accepted";
}

Service scim(const std::string& members) {
  return Service::parse("scim", R"({"secret": "key", "url": "https://id.test", )" + members + "}");
}

TEST(Service, TakesSettingsAsUsersWriteThem) {
  const Service service = Service::parse(
      " KeyCloak ",
      R"({"url": " HTTPS://Id.Test:443/auth/ ", "realm": "app", "client_id": "c", "secret": "kc",
                        "timeout_ms": 2500.0, "max_per_second": 0.5, "ca_file": null})");
  EXPECT_EQ(service.kind, Kind::kKeycloak);
  EXPECT_EQ(service.origin, "https://id.test");
  EXPECT_EQ(service.base_path, "/auth");
  EXPECT_EQ(service.timeout.count(), 2500);
  EXPECT_EQ(service.max_per_second, 0.5);
  EXPECT_EQ(service.secret_names(), std::vector<std::string>{"kc"});
}

TEST(Service, KnowsHostedProviders) {
  EXPECT_EQ(Service::parse("clerk", R"({"secret": "k"})"),
            Service::parse("clerk", R"({"secret": "k", "url": "https://api.clerk.com/v1"})"));
  EXPECT_EQ(Service::parse("supabase", R"({"secret": "k", "url": "https://abc.supabase.co"})").base_path,
            "/auth/v1");
  EXPECT_EQ(Service::parse("auth0", R"({"secret": "k", "client_id": "c", "url": "https://t.test/api/v2/"})")
                .audience,
            "https://t.test/api/v2/");
  EXPECT_EQ(
      Service::parse("cognito", R"({"secret": "k", "access_key_id": "a", "user_pool_id": "eu-west-1_x"})")
          .origin,
      "https://cognito-idp.eu-west-1.amazonaws.com");
  EXPECT_FALSE(Service::parse("s3", R"({"secret": "k", "access_key_id": "a"})").path_style);
  EXPECT_TRUE(
      Service::parse("s3", R"({"secret": "k", "access_key_id": "a", "url": "https://s.test"})").path_style);
}

TEST(Service, EveryKindHasItsNameAndARole) {
  for (int i = 0; i <= static_cast<int>(Kind::kMeilisearch); ++i) {
    const auto kind = static_cast<Kind>(i);
    EXPECT_EQ(parse_kind(kind_name(kind)), kind);
    EXPECT_EQ(deletes_accounts(kind), kind <= Kind::kWebhook);
    EXPECT_EQ(is_store(kind), kind >= Kind::kWebhook);
  }
}

TEST(Service, NamesWhatIsWrong) {
  EXPECT_TRUE(refuses([] { Service::parse("okta", "{}"); }, "keycloak, clerk"));
  EXPECT_TRUE(refuses([] { Service::parse("scim", "[]"); }, "JSON object"));
  EXPECT_TRUE(refuses([] { Service::parse("scim", R"({"secret": "k"})"); }, R"("url" is required)"));
  EXPECT_TRUE(refuses([] { Service::parse("clerk", R"({"secert": "k"})"); }, R"(unknown setting "secert")"));
  const std::map<std::string, std::string> cases = {
      {R"("realm": "app")", "unknown setting"},
      {R"("timeout_ms": "5")", "must be an integer"},
      {R"("max_concurrency": 0)", "from 1 to 256"},
      {R"("max_per_second": -1)", "must be a number"},
      {R"("allow_local_http": "yes")", "true or false"},
      {R"("url": "id.test")", "not a valid URL"},
      {R"("url": "file:///etc/hostname")", "not a valid URL"},
      {R"("url": "https://user:password@id.test")", "credentials"},
      {R"("url": "https://id.test/?key=1")", "query"},
      {R"("url": "https://id.test/\nx")", "one line"},
      {R"("secret": "../hash_key")", "a file's name"},
      {R"("secret": "/etc/hostname")", "a file's name"},
      {R"("secret": "Hash_Key_2")", "extension's own"},
      {R"("secret": "signing_key")", "extension's own"},
      {R"("secret": "whsec_abcdefghijklmnopqrstuvwxyz")", "looks like a secret"},
  };
  for (const auto& entry : cases)
    EXPECT_TRUE(refuses([&] { scim(entry.first); }, entry.second)) << entry.first;
}

TEST(Service, PlainHttpNeedsConsentAndALocalHost) {
  EXPECT_TRUE(refuses([] { scim(R"("url": "http://127.0.0.1")"); }, "allow_local_http"));
  const auto plain = [](const std::string& host) {
    scim(R"("allow_local_http": true, "url": "http://)" + host + '"');
  };
  for (const char* host :
       {"127.0.0.1:1", "[::1]", "[fd00::1]", "10.1.2.3", "172.31.0.1", "minio:9000", "a.b.svc"}) {
    EXPECT_NO_THROW(plain(host)) << host;
  }
  for (const char* host :
       {"example.com", "192.0.2.1", "172.32.0.1", "3221225985", "[2001:db8::1]", "localhost.example"}) {
    EXPECT_TRUE(refuses([&] { plain(host); }, "not local")) << host;
  }
}

Target s3(const std::string& members) {
  return Target::parse(Kind::kS3, R"({"bucket": "files", )" + members + "}");
}

TEST(Target, FillsInItsColumns) {
  const Target target = s3(R"("prefix": "{{x}}/{ region }/t-{id}/{id}/")");
  EXPECT_EQ(target.columns(), (std::vector<std::string>{"region", "id"}));
  EXPECT_EQ(target.render({{"id", "{\"1"}, {"region", "eu"}}),
            R"({"bucket":"files","prefix":"{x}/eu/t-{\"1/{\"1/"})");
  EXPECT_EQ(s3(R"("keys_from": "files.a || '{b}'")").keys_from(), "files.a || '{b}'");
  EXPECT_EQ(Target::parse(std::nullopt, R"({"expires_after": "3 days"})").expires_after(), "3 days");
  EXPECT_EQ(Target::parse(Kind::kWebhook, "{}").render({}), "{}");
}

TEST(Target, RefusesWhatCouldMatchAnothersData) {
  for (const std::string prefix : {"exports/{id}", "exports/{id}-", "{id}/{name}", "{a}{b}/", "{a}-{b}/"}) {
    EXPECT_TRUE(refuses([&] { s3(R"("prefix": ")" + prefix + '"'); }, "another's data")) << prefix;
  }
  EXPECT_TRUE(refuses([] { s3(R"("prefix": "exports/")"); }, "everyone's data"));
  EXPECT_TRUE(
      refuses([] { Target::parse(Kind::kOpensearch, R"({"index": "i", "field": "f", "value": "1"})"); },
              "everyone's data"));

  const Target target = s3(R"("prefix": "exports/{id}/")");
  for (const char* value : {"", " ", "1/2", "/", "1\\2", ".", ".."}) {
    EXPECT_TRUE(refuses([&] { return target.render({{"id", value}}); }, "column \"id\"")) << value;
  }
  EXPECT_TRUE(refuses([&] { return target.render({{"id", std::nullopt}}); }, "is null"));

  const Target own_index =
      Target::parse(Kind::kOpensearch, R"({"index": "t-{id}", "field": "f", "value": "{id}"})");
  for (const char* value : {"*", "1,t-2"}) {
    EXPECT_TRUE(refuses([&] { return own_index.render({{"id", value}}); }, "column \"id\"")) << value;
  }
}

TEST(Target, RefusesWhatWouldFindNothingAndPassForEmpty) {
  const std::vector<std::pair<std::string, const char*>> cases = {
      {R"("prefix": "exports/{id}/*")", "no wildcard"},   {R"("key": "logos/{id}.*")", "no wildcard"},
      {R"("prefix": "exports/${id}/")", "$ before"},      {R"("key": "exports/{id}/")", "ends with a /"},
      {R"("prefix": "/{id}/")", "starts with"},           {R"("prefix": "./exports/{id}/")", "starts with"},
      {R"("prefix": "s3://files/{id}/")", "two slashes"}, {R"("prefix": "exports/{id}/%")", "no wildcard"},
      {R"("prefix": "exports/#{id}/")", "# before"},
  };
  for (const auto& entry : cases) EXPECT_TRUE(refuses([&] { s3(entry.first); }, entry.second)) << entry.first;
  for (const std::string value : {"{id}*", "${id}"}) {
    const std::string target = R"({"index": "logs-*", "field": "f", "value": ")" + value + R"("})";
    EXPECT_TRUE(refuses([&] { Target::parse(Kind::kOpensearch, target); }, "\"value\"")) << value;
  }
  EXPECT_NO_THROW(s3(R"("prefix": "$web/{id}/")"));
  EXPECT_NO_THROW(s3(R"("prefix": "a%20b/tenant#{id}/")"));
}

TEST(Target, NamesWhatIsWrong) {
  EXPECT_TRUE(refuses([] { s3(R"("prefix": "{id/")"); }, "stray brace"));
  EXPECT_TRUE(refuses([] { s3(R"("prefix": "{id}/", "bucket": "{a}-{b}")"); }, "another's data"));
  EXPECT_TRUE(refuses([] { s3(R"("prefix": 1)"); }, "must be text"));
  EXPECT_TRUE(refuses([] { s3(R"("prefix": "{id}/", "keys_from": "a.b")"); }, "{bucket, prefix} or"));
  EXPECT_TRUE(refuses([] { s3(R"("prefix": "{id}/", "bucket": "a/b")"); }, "not a valid name"));
  EXPECT_TRUE(refuses([] { Target::parse(Kind::kClerk, "{}"); }, "not a store"));
  EXPECT_TRUE(refuses([] { Target::parse(std::nullopt, "{}"); }, "expires_after"));
}

}  // namespace
}  // namespace erasure::net
