#include "erasure/catalog/secrets.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <system_error>

#include "erasure/core/text.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "utils/guc.h"
}

namespace erasure::catalog {
namespace {

char* secrets_dir_setting = nullptr;

Secret unusable(const std::string& name, const std::string& why) {
  return {std::nullopt, "Secret \"" + name + "\" in erasure.secrets_dir " + why + "."};
}

// Editors add these, and neither is visible in one.
std::string_view without_editor_marks(std::string_view text) {
  text = core::without_byte_order_mark(text);
  if (text.ends_with('\n')) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
  return text;
}

}  // namespace

void define_secrets_setting() {
  pg::guard([] {
    static char default_dir[MAXPGPATH];  // NOLINT(modernize-avoid-c-arrays): the server keeps the pointer
    get_etc_path(my_exec_path, default_dir);
    join_path_components(default_dir, default_dir, "erasure");
    DefineCustomStringVariable("erasure.secrets_dir", "The directory that holds one file for each secret.",
                               nullptr, &secrets_dir_setting, default_dir, PGC_SUSET, GUC_SUPERUSER_ONLY,
                               nullptr, nullptr, nullptr);
  });
}

const char* secrets_dir() {
  return secrets_dir_setting;
}

Secret load_secret(const std::string& name) {
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos) {
    return unusable(name, "is not a plain file name");
  }
  const std::filesystem::path path = std::filesystem::path(secrets_dir()) / name;
  std::error_code error;
  // This also turns away a directory, and a pipe, which would hang the reader.
  const auto size = std::filesystem::file_size(path, error);
  if (error) return unusable(name, "cannot be read: " + error.message());
  if (size > kMaxSecretBytes) {
    return unusable(name, "is longer than " + std::to_string(kMaxSecretBytes) + " bytes");
  }
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size))) {
    return unusable(name, "cannot be read: " + std::generic_category().message(errno));
  }
  const std::string_view value = without_editor_marks(bytes);
  if (value.empty()) return unusable(name, "is empty");
  return {std::string(value), {}};
}

bool is_own_secret(const std::string& name) {
  return name.starts_with(kFirstHashKey) || name.starts_with("signing_key") ||
         !pg::query("SELECT FROM erasure.hash_keys WHERE secret = $1", {name}).empty();
}

}  // namespace erasure::catalog
