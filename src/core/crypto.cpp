#include "erasure/core/crypto.hpp"

// EVP can only copy a hash's state through the heap, so the plain SHA-256 functions are used here.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/md5.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace erasure::core {
namespace {

using Block = std::array<unsigned char, SHA256_CBLOCK>;

unsigned char* writable(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

const unsigned char* readable(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

Digest finish(SHA256_CTX context, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) SHA256_Update(&context, part.data(), part.size());
  Digest digest;
  SHA256_Final(digest.data(), &context);
  return digest;
}

SHA256_CTX absorb_key(Block key, unsigned char pad) {
  for (unsigned char& byte : key) byte ^= pad;
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, key.data(), key.size());
  OPENSSL_cleanse(key.data(), key.size());
  return context;
}

}  // namespace

Digest sha256(std::string_view data) noexcept {
  SHA256_CTX context;
  SHA256_Init(&context);
  return finish(context, {data});
}

std::string md5(std::string_view data) {
  std::string digest(MD5_DIGEST_LENGTH, '\0');
  MD5(readable(data), data.size(), writable(digest));
  return digest;
}

HmacSha256::HmacSha256(std::string_view key) noexcept {
  Block block{};
  if (key.size() > block.size()) {
    std::ranges::copy(sha256(key), block.begin());
  } else {
    std::ranges::copy(key, block.begin());
  }
  inner_ = std::bit_cast<State>(absorb_key(block, 0x36));
  outer_ = std::bit_cast<State>(absorb_key(block, 0x5c));
  OPENSSL_cleanse(block.data(), block.size());
}

Digest HmacSha256::sign(std::initializer_list<std::string_view> parts) const noexcept {
  const Digest inner = finish(std::bit_cast<SHA256_CTX>(inner_), parts);
  return finish(std::bit_cast<SHA256_CTX>(outer_), {as_bytes(inner)});
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  text.reserve(bytes.size() * 2);
  for (const unsigned char byte : bytes) {
    text += kDigits[byte >> 4U];
    text += kDigits[byte & 15U];
  }
  return text;
}

std::optional<std::string> from_hex(std::string_view text) {
  if (text.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); i += 2) {
    const int high = OPENSSL_hexchar2int(text[i]);
    const int low = OPENSSL_hexchar2int(text[i + 1]);
    if (high < 0 || low < 0) return std::nullopt;
    bytes += static_cast<char>(high * 16 + low);
  }
  return bytes;
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(writable(text), readable(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_";
  for (int i = 0; i < 2 && text.ends_with('='); ++i) text.remove_suffix(1);
  if (text.size() % 4 == 1 || text.find_first_not_of(kAlphabet) != std::string_view::npos)
    return std::nullopt;

  std::string padded(text);
  std::ranges::replace(padded, '-', '+');
  std::ranges::replace(padded, '_', '/');
  padded.resize((text.size() + 3) / 4 * 4, '=');
  std::string bytes(padded.size() / 4 * 3, '\0');
  if (EVP_DecodeBlock(writable(bytes), readable(padded), static_cast<int>(padded.size())) < 0) {
    return std::nullopt;
  }
  bytes.resize(text.size() * 3 / 4);
  return bytes;
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (RAND_bytes(writable(bytes), static_cast<int>(count)) != 1) {
    throw std::runtime_error("could not generate random bytes");
  }
  return bytes;
}

}  // namespace erasure::core
