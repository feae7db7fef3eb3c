// A service's settings, as add_service takes them.
#pragma once

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace erasure::net {

// A setting, a target or a value that cannot be used. The message and the hint are in PostgreSQL's style, and
// hold no secret and no row's value.
class InvalidSetting : public std::invalid_argument {
 public:
  explicit InvalidSetting(const std::string& message, std::string hint = {})
      : std::invalid_argument(message), hint_(std::move(hint)) {}

  [[nodiscard]] const std::string& hint() const { return hint_; }

 private:
  std::string hint_;
};

enum class Kind : std::uint8_t {
  kKeycloak,
  kClerk,
  kAuth0,
  kWorkos,
  kSupabase,
  kCognito,
  kScim,
  kWebhook,
  kS3,
  kOpensearch,
  kElasticsearch,
  kMeilisearch,
};

// Ignores letter case and surrounding spaces. Throws InvalidSetting.
Kind parse_kind(std::string_view name);
std::string_view kind_name(Kind kind);
bool deletes_accounts(Kind kind);
bool is_store(Kind kind);

struct Service {
  // Throws InvalidSetting.
  static Service parse(std::string_view kind, std::string_view config_json);

  // The secret files that it names.
  [[nodiscard]] std::vector<std::string> secret_names() const;

  bool operator==(const Service&) const = default;

  Kind kind = Kind::kWebhook;
  std::string origin;     // scheme://host[:port]
  std::string base_path;  // empty, or /path
  std::string secret;
  std::string ca_file;
  std::chrono::milliseconds timeout = std::chrono::seconds(10);  // of one request
  int max_concurrency = 32;
  double max_per_second = 0;  // 0: no limit

  // Each of these is empty unless the kind takes it.
  std::string realm;
  std::string client_id;
  std::string audience;
  std::string known_account;
  std::string region;
  std::string access_key_id;
  std::string session_token_secret;
  std::string user_pool_id;
  std::string username;
  bool path_style = false;
};

}  // namespace erasure::net
