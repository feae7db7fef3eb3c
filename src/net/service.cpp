#include "erasure/net/service.hpp"

#include <algorithm>
#include <cmath>

#include "erasure/core/text.hpp"
#include "erasure/net/json.hpp"
#include "erasure/net/url.hpp"

namespace erasure::net {
namespace {

constexpr std::size_t kMaxTextLength = 2048;

InvalidSetting invalid(const std::string& name, const std::string& complaint, std::string hint = {}) {
  return InvalidSetting("setting \"" + name + "\" " + complaint, std::move(hint));
}

// Hands out a service's settings. Whatever nobody has asked for at the end is unknown.
class Settings {
 public:
  Settings(Kind kind, std::string_view text) : kind_(kind_name(kind)), json_(Json::parse(text)) {
    if (!json_.is_object()) throw InvalidSetting("the settings of a service must be a JSON object");
  }

  std::string text(const std::string& name, const std::string& fallback = {}) {
    const Json value = take(name);
    if (!value.exists()) return fallback;
    std::string text(core::trim(value.string().value_or("")));
    if (text.empty() || text.size() > kMaxTextLength || core::has_control_character(text)) {
      throw invalid(name, "must be one line of text, of 1 to " + std::to_string(kMaxTextLength) + " bytes");
    }
    return text;
  }

  std::string required(const std::string& name) {
    require(name);
    return text(name);
  }

  void require(const std::string& name) {
    if (missing_.empty() && !take(name).exists()) missing_ = name;
  }

  std::string word(const std::string& name, const std::string& fallback = {}) {
    std::string word = text(name, fallback);
    if (!word.empty() && !core::is_word(word, "-_"))
      throw invalid(name, "may hold only letters, digits, - and _");
    return word;
  }

  // The messages do not repeat the value: it may be the secret itself, pasted by mistake.
  std::string secret_name(const std::string& name) {
    std::string file = text(name);
    if (file.empty()) return file;
    if (!core::is_word(file, "-_.") || file.starts_with('.')) {
      throw invalid(name, "must be a file's name", "Put the secret in a file in erasure.secrets_dir.");
    }
    const std::string lower = core::to_lower(file);
    if (lower.starts_with("hash_key") || lower.starts_with("signing_key")) {
      throw invalid(name, "must not name a key of the extension's own");
    }
    for (const std::string_view start : {"sk_live_", "sk_test_", "whsec_", "sb_secret_", "eyJ"}) {
      if (file.starts_with(start) && file.size() >= start.size() + 20) {
        throw invalid(name, "looks like a secret, not a file's name",
                      "Put the secret in a file in erasure.secrets_dir.");
      }
    }
    return file;
  }

  int integer(const std::string& name, int fallback, int most) {
    const Json value = take(name);
    if (!value.exists()) return fallback;
    const double number = value.number().value_or(0);
    if (number < 1 || number > most || number != std::floor(number)) {
      throw invalid(name, "must be an integer from 1 to " + std::to_string(most));
    }
    return static_cast<int>(number);
  }

  double rate(const std::string& name) {
    const Json value = take(name);
    const double number = value.number().value_or(0);
    if (value.exists() && (number < 0.1 || number > 1e6))
      throw invalid(name, "must be a number from 0.1 to 1000000");
    return number;
  }

  bool flag(const std::string& name, bool fallback) {
    const Json value = take(name);
    if (value.exists() && !value.boolean()) throw invalid(name, "must be true or false");
    return value.boolean().value_or(fallback);
  }

  // An unknown setting comes first: it is often the missing one, misspelt.
  void finish() const {
    for (const auto& [name, value] : json_.members()) {
      if (std::find(known_.begin(), known_.end(), name) != known_.end()) continue;
      throw InvalidSetting("unknown setting \"" + name + "\" for a service of kind " + kind_,
                           "Its settings are " + core::join(known_, ", ") + ".");
    }
    if (!missing_.empty()) throw invalid(missing_, "is required for a service of kind " + kind_);
  }

 private:
  Json take(const std::string& name) {
    if (std::find(known_.begin(), known_.end(), name) == known_.end()) known_.push_back(name);
    const Json value = json_[name];
    return value.is_null() ? Json() : value;
  }

  std::string kind_;
  Json json_;
  std::vector<std::string> known_;
  std::string missing_;
};

void read_aws_key(Settings& settings, Service& service, const std::string& default_region) {
  service.region = settings.word("region", default_region);
  service.access_key_id = settings.text("access_key_id");
  service.session_token_secret = settings.secret_name("session_token_secret");
}

void read_search_credentials(Settings& settings, Service& service) {
  service.username = settings.text("username");
  if (service.kind == Kind::kOpensearch) read_aws_key(settings, service, "");
  if (!service.access_key_id.empty()) settings.require("region");
  if (!service.username.empty() || !service.access_key_id.empty()) {
    settings.require("secret");
  } else if (service.kind == Kind::kOpensearch && !service.secret.empty()) {
    settings.require("username");
  }
}

// Returns the URL that the kind has when none is given.
std::string read_kind_settings(Settings& settings, Service& service) {
  switch (service.kind) {
    case Kind::kKeycloak:
      service.realm = settings.required("realm");
      service.client_id = settings.required("client_id");
      return "";
    case Kind::kAuth0:
      service.client_id = settings.required("client_id");
      service.audience = settings.text("audience");
      return "";
    case Kind::kClerk:
      return "https://api.clerk.com";
    case Kind::kWorkos:
      return "https://api.workos.com";
    case Kind::kCognito:
      settings.require("user_pool_id");
      settings.require("access_key_id");
      service.user_pool_id = settings.word("user_pool_id");
      read_aws_key(settings, service, service.user_pool_id.substr(0, service.user_pool_id.find('_')));
      return "https://cognito-idp." + service.region + ".amazonaws.com";
    case Kind::kS3:
      settings.require("access_key_id");
      read_aws_key(settings, service, "us-east-1");
      service.path_style = settings.flag(
          "path_style", !core::contains(settings.text("url", ".amazonaws.com"), ".amazonaws.com"));
      return "https://s3." + service.region + ".amazonaws.com";
    case Kind::kOpensearch:
    case Kind::kElasticsearch:
      read_search_credentials(settings, service);
      return "";
    default:
      return "";
  }
}

// Providers' dashboards show the URL with and without the part that every request adds.
std::string base_path_of(Kind kind, const Url& url) {
  std::string path = url.path;
  if (kind == Kind::kWebhook) return path;
  while (path.ends_with('/')) path.pop_back();
  const std::string_view added = kind == Kind::kClerk ? "/v1" : kind == Kind::kAuth0 ? "/api/v2" : "";
  if (path.ends_with(added)) path.resize(path.size() - added.size());
  if (kind == Kind::kSupabase && path.empty() && url.host.ends_with(".supabase.co")) return "/auth/v1";
  return path;
}

void check_plain_http(const Url& url, bool allowed) {
  if (url.scheme == "https") return;
  if (!allowed) {
    throw invalid("url", "must start with https://",
                  "For a server on a private network, set \"allow_local_http\".");
  }
  if (!url.is_local()) {
    throw invalid("url", "must start with https:// for a host that is not local",
                  "\"allow_local_http\" covers private addresses, names without a dot, and names under "
                  ".localhost, .local, .internal, .svc, .lan, .test and .home.arpa.");
  }
}

}  // namespace

Service Service::parse(std::string_view kind, std::string_view config_json) {
  Service service;
  service.kind = parse_kind(kind);
  Settings settings(service.kind, config_json);

  const std::string given_url = settings.text("url");
  service.secret = settings.secret_name("secret");
  service.ca_file = settings.text("ca_file");
  service.timeout = std::chrono::milliseconds(
      settings.integer("timeout_ms", static_cast<int>(service.timeout.count()), 300'000));
  service.max_concurrency = settings.integer("max_concurrency", service.max_concurrency, 256);
  service.max_per_second = settings.rate("max_per_second");
  const bool allow_local_http = settings.flag("allow_local_http", false);
  if (!is_store(service.kind)) service.known_account = settings.text("known_account");

  const std::string default_url = read_kind_settings(settings, service);
  if (default_url.empty()) settings.require("url");
  const bool is_search_engine = service.kind == Kind::kOpensearch || service.kind == Kind::kElasticsearch ||
                                service.kind == Kind::kMeilisearch;
  if (!is_search_engine) settings.require("secret");
  settings.finish();

  const Url url = Url::parse(given_url.empty() ? default_url : given_url);
  check_plain_http(url, allow_local_http);
  service.origin = url.origin;
  service.base_path = base_path_of(service.kind, url);
  if (service.kind == Kind::kS3 && url.is_numeric()) service.path_style = true;
  if (service.kind == Kind::kAuth0 && service.audience.empty()) service.audience = url.origin + "/api/v2/";
  return service;
}

std::vector<std::string> Service::secret_names() const {
  std::vector<std::string> names = {secret, session_token_secret};
  std::erase(names, "");
  return names;
}

}  // namespace erasure::net
