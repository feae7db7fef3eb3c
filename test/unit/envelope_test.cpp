#include "erasure/core/envelope.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "envelope_keys.hpp"

namespace erasure::core {
namespace {

constexpr const char* kType = "application/example";

std::string open_with(const std::string& envelope, char digit = '1') {
  return unseal(envelope, kType, std::vector{key_of('f').public_key(), key_of(digit).public_key()});
}

std::string envelope_of(const std::string& payload, const std::string& signatures) {
  return R"({"payloadType": "application/example", "payload": ")" + payload + R"(", "signatures": )" +
         signatures + "}";
}

TEST(Envelope, SignsTheBytesThatDsseSpecifies) {
  EXPECT_EQ(signed_bytes("http://example.com/HelloWorld", "hello world"),
            "DSSEv1 29 http://example.com/HelloWorld 11 hello world");
  EXPECT_EQ(signed_bytes("", "é"), "DSSEv1 0  2 é");
}

TEST(Envelope, MatchesTheFirstVectorOfRfc8032) {
  const auto key =
      SigningKey::parse(private_pem("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60"));
  EXPECT_EQ(to_hex(key.value().sign("")),
            "e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155"
            "5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b");
}

TEST(Envelope, OpensWithAnyTrustedKeyAndNoOther) {
  const std::string payload("a\0\xff", 3);
  EXPECT_EQ(open_with(seal(kType, payload, key_of('1'))), payload);
  EXPECT_THROW(open_with(seal(kType, payload, key_of('2'))), InvalidEnvelope);
  EXPECT_THROW(open_with(seal("application/other", payload, key_of('1'))), InvalidEnvelope);
}

TEST(Envelope, EveryChangedByteOutsideTheKeyIdFails) {
  const std::string envelope = seal(kType, "some payload.", key_of('1'));
  const size_t hint = envelope.find("keyid");
  const size_t hint_end = envelope.find(key_of('1').public_key().id()) + 64;
  for (size_t i = 0; i < envelope.size(); ++i) {
    if (i >= hint && i < hint_end) continue;
    std::string changed = envelope;
    ++changed[i];
    EXPECT_THROW(open_with(changed), InvalidEnvelope) << changed;
  }
}

TEST(Envelope, TakesWhatOtherSignersWrite) {
  const std::string payload = "\xfb\xff";
  const std::string signature = to_base64(key_of('1').sign(signed_bytes(kType, payload)));
  const std::string signatures = R"([{"sig": "AAAA"}, {"extra": 1, "sig": ")" + signature + R"("}])";
  for (const char* spelling : {"+/8=", "-_8=", "-_8", R"(+/\r\n8=)"}) {
    EXPECT_EQ(open_with(envelope_of(spelling, signatures)), payload) << spelling;
  }
}

TEST(Envelope, RefusesMalformedInput) {
  for (const std::string& text :
       {std::string(), std::string("[]"), std::string("{}"), envelope_of("", "[]"), envelope_of("", "[1]"),
        envelope_of("", "{}"), envelope_of("!", R"([{"sig": ""}])"), envelope_of("", R"([{"sig": ""}])"),
        std::string(100000, '['), envelope_of("", std::string(100000, '[') + std::string(100000, ']')),
        std::string(kMaxEnvelopeBytes + 1, ' ')}) {
    EXPECT_THROW(open_with(text), InvalidEnvelope) << text.substr(0, 100);
  }
}

// A parser that takes quadratic time hangs here.
TEST(Envelope, RefusesALongArrayOfObjects) {
  std::string signatures = "[{}";
  for (int i = 0; i < 300'000; ++i) signatures += ",{}";
  EXPECT_THROW(open_with(envelope_of("", signatures + "]")), InvalidEnvelope);
}

TEST(Envelope, ReadsKeysAsEditorsSaveThem) {
  const PublicKey key = key_of('1').public_key();
  std::string windows = "\r\n";
  for (const char letter : key.pem()) windows += letter == '\n' ? "\r\n" : std::string(1, letter);
  EXPECT_EQ(PublicKey::parse(windows).value().id(), key.id());
  EXPECT_FALSE(PublicKey::parse(""));
  EXPECT_FALSE(SigningKey::parse(key.pem()));
}

}  // namespace
}  // namespace erasure::core
