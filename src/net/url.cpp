#include "erasure/net/url.hpp"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "erasure/core/text.hpp"
#include "erasure/net/service.hpp"

namespace erasure::net {
namespace {

struct Range {
  std::uint32_t first;
  unsigned prefix_bits;
};

constexpr std::array<Range, 5> kPrivateRanges = {{
    {0x7f000000, 8},   // 127.0.0.0
    {0x0a000000, 8},   // 10.0.0.0
    {0xac100000, 12},  // 172.16.0.0
    {0xc0a80000, 16},  // 192.168.0.0
    {0x64400000, 10},  // 100.64.0.0
}};

constexpr std::array<std::string_view, 7> kLocalDomains = {".localhost", ".local", ".internal", ".svc",
                                                           ".lan",       ".test",  ".home.arpa"};

std::optional<std::uint32_t> ipv4_address(const std::string& host) {
  in_addr address{};
  return inet_aton(host.c_str(), &address) != 0 ? std::optional(ntohl(address.s_addr)) : std::nullopt;
}

std::string part_of(CURLU* url, CURLUPart which) {
  char* text = nullptr;
  curl_url_get(url, which, &text, CURLU_NO_DEFAULT_PORT);
  const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
  return text == nullptr ? "" : text;
}

}  // namespace

// The messages do not repeat the URL, which may hold a password.
Url Url::parse(const std::string& text) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (!parsed) throw std::bad_alloc();
  const bool valid = curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;

  Url url;
  url.scheme = core::to_lower(part_of(parsed.get(), CURLUPART_SCHEME));
  url.host = core::to_lower(part_of(parsed.get(), CURLUPART_HOST));
  if (!valid || (url.scheme != "https" && url.scheme != "http") || !core::is_word(url.host, "-._:[]")) {
    throw InvalidSetting("setting \"url\" is not a valid URL", "Write it as https://host[:port][/path].");
  }
  if (!part_of(parsed.get(), CURLUPART_USER).empty() || !part_of(parsed.get(), CURLUPART_PASSWORD).empty() ||
      text.find_first_of("?#") != std::string::npos) {
    throw InvalidSetting("setting \"url\" must not hold credentials, a query or a fragment",
                         "Put credentials in a file, and name it in \"secret\".");
  }
  const std::string port = part_of(parsed.get(), CURLUPART_PORT);
  url.origin = url.scheme + "://" + url.host + (port.empty() ? "" : ":" + port);
  url.path = core::url_encode(part_of(parsed.get(), CURLUPART_PATH), "/%:@!$&'()*+,;=");
  return url;
}

bool Url::is_numeric() const {
  return host.starts_with('[') || ipv4_address(host);
}

bool Url::is_local() const {
  if (host.starts_with('[')) {
    in6_addr address{};
    return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &address) == 1 &&
           (IN6_IS_ADDR_LOOPBACK(&address) || (address.s6_addr[0] & 0xfeU) == 0xfc);
  }
  if (const auto address = ipv4_address(host)) {
    return std::any_of(kPrivateRanges.begin(), kPrivateRanges.end(), [&](const Range& range) {
      return (*address ^ range.first) >> (32 - range.prefix_bits) == 0;
    });
  }
  return !core::contains(host, ".") || std::any_of(kLocalDomains.begin(), kLocalDomains.end(),
                                                   [&](std::string_view end) { return host.ends_with(end); });
}

}  // namespace erasure::net
