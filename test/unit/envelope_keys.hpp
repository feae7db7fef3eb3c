#pragma once

#include <string>

#include "erasure/core/crypto.hpp"
#include "erasure/core/envelope.hpp"

// A key from its 32-byte seed, in hex, by way of the PKCS#8 header that every Ed25519 key has.
inline std::string private_pem(const std::string& seed) {
  const std::string der = erasure::core::from_hex("302e020100300506032b657004220420" + seed).value();
  return "-----BEGIN PRIVATE KEY-----\n" + erasure::core::to_base64(der) + "\n-----END PRIVATE KEY-----\n";
}

inline erasure::core::SigningKey key_of(char digit) {
  return erasure::core::SigningKey::parse(private_pem(std::string(64, digit))).value();
}
