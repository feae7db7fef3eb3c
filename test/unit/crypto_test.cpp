#include "erasure/core/crypto.hpp"

#include <gtest/gtest.h>
#include <openssl/hmac.h>

#include "erasure/core/sigv4.hpp"

namespace erasure::core {
namespace {

TEST(Crypto, HashesMatchPublishedVectors) {
  EXPECT_EQ(to_hex(as_bytes(sha256("abc"))),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(to_hex(md5("abc")), "900150983cd24fb0d6963f7d28e17f72");
  // RFC 4231, case 2.
  EXPECT_EQ(to_hex(as_bytes(HmacSha256("Jefe").sign({"what do ya want ", "for nothing?"}))),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
}

TEST(Crypto, HmacAgreesWithOpenSslAtEveryKeyLength) {
  for (int length = 1; length < 200; ++length) {
    const std::string key = random_bytes(length);
    const std::string text = random_bytes(200 - length);
    Digest expected;
    HMAC(EVP_sha256(), key.data(), length, reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         expected.data(), nullptr);
    const HmacSha256 mac(key);
    EXPECT_EQ(mac.sign({text}), expected) << length;
    EXPECT_EQ(mac.sign({"", text}), expected) << length;
  }
}

TEST(Crypto, EncodingsRoundTrip) {
  for (std::size_t length = 0; length < 40; ++length) {
    const std::string bytes = random_bytes(length);
    EXPECT_EQ(from_base64(to_base64(bytes)), bytes);
    EXPECT_EQ(from_hex(to_hex(bytes)), bytes);
  }
  EXPECT_EQ(to_base64("\xfb\xff"), "+/8=");
  EXPECT_EQ(from_base64("-_8"), "\xfb\xff");
}

TEST(Crypto, MalformedEncodingsAreRefused) {
  for (const char* text : {"A", "AA=A", "AA A", "A===", "AAA*"}) EXPECT_FALSE(from_base64(text)) << text;
  for (const char* text : {"a", "0g", "\xff\xff"}) EXPECT_FALSE(from_hex(text)) << text;
}

// The examples of the Amazon S3 API Reference.
TEST(SigV4, MatchesPublishedVectors) {
  const AwsSigner signer{"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "us-east-1",
                         "s3"};
  const auto authorization = [&](const char* target) {
    std::map<std::string, std::string> headers = {{"host", "examplebucket.s3.amazonaws.com"}};
    signer.sign("GET", target, headers, "", 1369353600);
    EXPECT_EQ(headers["x-amz-date"], "20130524T000000Z");
    return headers["authorization"];
  };
  const std::string start =
      "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, "
      "SignedHeaders=host;x-amz-content-sha256;x-amz-date, Signature=";
  EXPECT_EQ(authorization("/?max-keys=2&prefix=J"),
            start + "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
  EXPECT_EQ(authorization("/?lifecycle="),
            start + "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
}

// The signature is botocore's for the same request.
TEST(SigV4, EncodesThePathAgainOutsideS3) {
  std::map<std::string, std::string> headers = {{"host", "search.test"}};
  AwsSigner{"id", "secret", "us-east-1", "es"}.sign("GET", "/logs-%2A%2Cdocs/_mapping", headers, "",
                                                    1369353600);
  EXPECT_TRUE(
      headers["authorization"].ends_with("03ebe4b3d1ef4f73c64a92081392d01017b69a80ab8e16abea0fdb0a7945cbf5"));
}

}  // namespace
}  // namespace erasure::core
