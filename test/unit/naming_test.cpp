#include "erasure/core/naming.hpp"

#include <gtest/gtest.h>

namespace erasure::core {
namespace {

TEST(Naming, ReadsEveryCaseStyle) {
  for (const char* name : {"created_by_id", "createdById", "CreatedByID", "CREATED_BY_ID", "Created By Id"}) {
    EXPECT_EQ(snake_case(name), "created_by_id") << name;
  }
  EXPECT_EQ(snake_case("userIDs"), "user_ids");
  EXPECT_EQ(snake_case("IPAddress"), "ip_address");
  EXPECT_EQ(snake_case("oauth2Token"), "oauth2_token");
  EXPECT_EQ(snake_case("HAS_2FA"), "has_2fa");
  EXPECT_EQ(snake_case(""), "");
}

TEST(Naming, FindsTheSingular) {
  for (const auto& [plural, one] : {std::pair{"users", "user"},
                                    {"companies", "company"},
                                    {"addresses", "address"},
                                    {"statuses", "status"},
                                    {"status", "status"},
                                    {"taxes", "tax"},
                                    {"people", "person"},
                                    {"purchases", "purchase"},
                                    {"staff", "staff"}}) {
    EXPECT_EQ(singular(plural), one);
  }
}

TEST(Naming, TellsReferencesFromOtherColumns) {
  EXPECT_EQ(reference_stem("author_id"), "author");
  EXPECT_EQ(reference_stem("watcher_ids"), "watcher");
  EXPECT_EQ(reference_stem("userid"), "user");
  EXPECT_EQ(reference_stem("approved_by"), "approved_by");
  for (const char* name : {"", "id", "paid", "grouped_by", "due_by", "title"})
    EXPECT_FALSE(reference_stem(name)) << name;
}

TEST(Naming, MatchesWholeWordsOnly) {
  for (const char* name : {"email", "remote_ip", "billing_address", "first_name", "user_agent"}) {
    EXPECT_TRUE(looks_personal(name)) << name;
  }
  for (const char* name : {"", "description", "email_status", "address_id", "name", "gzip"}) {
    EXPECT_FALSE(looks_personal(name)) << name;
  }
  for (const char* name : {"password", "encrypted_password", "reset_token", "otp_secret"}) {
    EXPECT_TRUE(looks_like_credential(name)) << name;
  }
  for (const char* name : {"token_type", "password_changed_at", "secretary"}) {
    EXPECT_FALSE(looks_like_credential(name)) << name;
  }
}

TEST(Naming, TellsStoredHeadersFromWordsInOtherNames) {
  for (const char* name :
       {"Authorization", "Proxy-Authorization", "HTTP_AUTHORIZATION", "authorizationHeader", "Cookie",
        "Set-Cookie", "HTTP_COOKIE", "X-Api-Key", "X-API-KEY", "apikey"}) {
    EXPECT_TRUE(looks_like_credential(snake_case(name))) << name;
  }
  for (const char* name : {"cookie_consent", "authorization_status", "work_authorization", "favorite_cookie",
                           "header", "http_header"}) {
    EXPECT_FALSE(looks_like_credential(name)) << name;
  }
}

}  // namespace
}  // namespace erasure::core
