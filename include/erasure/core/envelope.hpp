// DSSE envelopes, signed with Ed25519.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

struct evp_pkey_st;

namespace erasure::core {

inline constexpr std::size_t kMaxEnvelopeBytes = std::size_t{16} << 20U;
inline constexpr std::size_t kMaxSignatures = 16;

class PublicKey {
 public:
  // Nothing unless the text is an Ed25519 "PUBLIC KEY" in PEM.
  static std::optional<PublicKey> parse(std::string_view pem);

  [[nodiscard]] std::string pem() const;
  // The SHA-256 of the key's DER form, in hex.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] bool verifies(std::string_view message, std::string_view signature) const;

 private:
  friend class SigningKey;
  explicit PublicKey(std::shared_ptr<evp_pkey_st> key) : key_(std::move(key)) {}

  std::shared_ptr<evp_pkey_st> key_;
};

class SigningKey {
 public:
  // Nothing unless the text is an Ed25519 key in unencrypted PKCS#8 PEM.
  static std::optional<SigningKey> parse(std::string_view pem);

  [[nodiscard]] PublicKey public_key() const { return PublicKey(key_); }
  [[nodiscard]] std::string sign(std::string_view message) const;

 private:
  explicit SigningKey(std::shared_ptr<evp_pkey_st> key) : key_(std::move(key)) {}

  std::shared_ptr<evp_pkey_st> key_;
};

// Its message is a sentence that says what is wrong, and quotes nothing of the envelope.
class InvalidEnvelope : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// The bytes that are signed: DSSE's pre-authentication encoding.
std::string signed_bytes(std::string_view type, std::string_view payload);

// The envelope, as JSON.
std::string seal(std::string_view type, std::string_view payload, const SigningKey& key);

// The payload, if one of the keys signed it as this type. Throws InvalidEnvelope otherwise.
std::string unseal(std::string_view envelope, std::string_view type, std::span<const PublicKey> keys);

}  // namespace erasure::core
