// Hashes, encodings and random bytes. Byte strings are std::string and std::string_view throughout.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace erasure::core {

using Digest = std::array<unsigned char, 32>;

inline std::string_view as_bytes(const Digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

inline Digest to_digest(std::string_view bytes) {
  Digest digest{};
  bytes.copy(reinterpret_cast<char*>(digest.data()), digest.size());
  return digest;
}

Digest sha256(std::string_view data) noexcept;

// Only for the Content-MD5 header that S3 demands.
std::string md5(std::string_view data);

// HMAC-SHA256 under one key. The fence hashes on every guarded row, so the key's two blocks are absorbed once
// and a call neither allocates nor throws. Trivially copyable and destructible.
class HmacSha256 {
 public:
  explicit HmacSha256(std::string_view key) noexcept;

  // The MAC of the parts, joined with nothing between them.
  [[nodiscard]] Digest sign(std::initializer_list<std::string_view> parts) const noexcept;

 private:
  using State = std::array<std::uint32_t, 28>;  // an SHA256_CTX
  State inner_{};
  State outer_{};
};

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);

std::string to_base64(std::string_view bytes);
// Takes the standard and the URL-safe alphabet, with or without padding.
std::optional<std::string> from_base64(std::string_view text);

// From the system's secure generator. Throws std::runtime_error if that fails.
std::string random_bytes(std::size_t count);

}  // namespace erasure::core
