// Secrets: one file each in erasure.secrets_dir.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace erasure::catalog {

inline constexpr const char* kFirstHashKey = "hash_key";
inline constexpr size_t kMaxSecretBytes = 65536;

void define_secrets_setting();
const char* secrets_dir();

struct Secret {
  std::optional<std::string> value;  // without a byte order mark, and without one trailing line end
  std::string problem;               // if there is no value, why not: a sentence that names the file
};

// Reads the file each time.
Secret load_secret(const std::string& name);

inline std::optional<std::string> read_secret(const std::string& name) {
  return load_secret(name).value;
}

// Whether this is a hash key or a signing key, which no service may be sent.
bool is_own_secret(const std::string& name);

}  // namespace erasure::catalog
