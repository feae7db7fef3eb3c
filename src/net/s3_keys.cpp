#include "erasure/net/s3_keys.hpp"

#include <algorithm>
#include <stdexcept>

#include "erasure/core/text.hpp"
#include "erasure/net/json.hpp"

namespace erasure::net {
namespace {

std::string unwrapped(std::string text) {
  constexpr std::string_view kWrapping = " \t\r\n\"'[]{}";
  text.erase(text.find_last_not_of(kWrapping) + 1);
  return text.erase(0, text.find_first_not_of(kWrapping));
}

std::string with_plain_slashes(std::string path) {
  std::ranges::replace(path, '\\', '/');
  std::vector<std::string_view> segments = core::split(path, '/');
  std::erase_if(segments, [](std::string_view each) { return each.empty() || each == "." || each == ".."; });
  return core::join(segments, "/");
}

std::string without_host(const std::string& path) {
  const std::size_t slash = path.find('/');
  return slash != std::string::npos && path.find_first_of(".:") < slash ? path.substr(slash + 1) : path;
}

std::string with_spaces_for_pluses(std::string text) {
  std::ranges::replace(text, '+', ' ');
  return text;
}

// Empty if the result could be no key: a store answers such a listing with an error.
std::string percent_decoded(const std::string& text) {
  const std::string decoded = core::url_decode(core::join(core::split(text, '+'), "%2B")).value_or("");
  try {
    require_utf8(decoded);
  } catch (const std::invalid_argument&) {
    return {};
  }
  return core::has_control_character(decoded) ? "" : decoded;
}

}  // namespace

bool is_never_a_key(std::string_view value) {
  const std::string text = core::to_lower(core::trim(value));
  const std::size_t colon = text.find("://");
  return text.starts_with("//") || text.starts_with("{\"") || text.starts_with("[\"") ||
         text.starts_with("[{") || (text.starts_with("arn:") && core::contains(text, ":s3:")) ||
         (colon != std::string::npos && core::is_word(text.substr(0, colon), "+-."));
}

std::set<std::string> keys_meant_by(const std::string& value, const std::string& bucket) {
  std::set<std::string> keys = {value};
  // The habits combine, as in "/bucket/a%20b?v=2".
  const auto also = [&](const auto& undo) {
    for (const std::string& key : std::set(keys)) keys.insert(undo(key));
  };
  also(unwrapped);
  also([](const std::string& list) { return list.substr(0, list.find(',')); });
  also(with_plain_slashes);
  also(without_host);
  also([&](const std::string& path) {
    return path.substr(path.starts_with(bucket + "/") ? bucket.size() + 1 : 0);
  });
  also([](const std::string& path) { return path.substr(0, path.find_first_of("?#")); });
  also(with_spaces_for_pluses);
  also(percent_decoded);
  keys.erase(value);
  keys.erase("");
  return keys;
}

}  // namespace erasure::net
