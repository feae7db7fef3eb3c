#include "erasure/net/http.hpp"

#include <curl/curl.h>

#include <algorithm>

#include "erasure/core/text.hpp"

namespace erasure::net {
namespace {

constexpr std::int64_t kMaxWaitSeconds = 3600;
// X-RateLimit-Reset is a Unix time at some providers and a number of seconds at others.
constexpr std::int64_t kEarliestUnixTime = 1'000'000'000;

// Rounded up.
std::optional<std::int64_t> parse_seconds(std::string_view text) {
  const std::size_t point = text.find('.');
  const std::optional<std::int64_t> whole = core::parse_integer(text.substr(0, point));
  if (!whole) return std::nullopt;
  return std::clamp<std::int64_t>(*whole, 0, INT64_MAX / 2) + (point == std::string_view::npos ? 0 : 1);
}

std::int64_t seconds_to_wait(const Reply& reply, std::time_t now) {
  // A point in time is on the provider's clock, which may differ from ours.
  const std::time_t date = curl_getdate(reply.header("date").c_str(), nullptr);
  if (date > 0) now = date;

  const std::string retry_after = reply.header("retry-after");
  if (const auto seconds = parse_seconds(retry_after)) return *seconds;
  if (const std::time_t until = curl_getdate(retry_after.c_str(), nullptr); until > 0) return until - now;

  // Providers send this one with every reply.
  if (reply.status != 429) return 0;
  const std::int64_t reset = parse_seconds(reply.header("x-ratelimit-reset")).value_or(0);
  return reset >= kEarliestUnixTime ? reset - now : reset;
}

}  // namespace

std::string Reply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string() : found->second;
}

std::chrono::milliseconds requested_wait(const Reply& reply, std::time_t now) {
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds_to_wait(reply, now), 0, kMaxWaitSeconds));
}

Failure unexpected(const Reply& reply) {
  const long status = reply.status;
  const std::string name = "http_" + std::to_string(status);
  if (status == 408 || status == 429 || status >= 500) {
    return {status == 429 ? Status::kThrottled : Status::kRetry, name, "",
            requested_wait(reply, std::time(nullptr))};
  }
  if (status < 300) {
    return {Status::kPermanent, "unexpected_reply", "The reply is not this provider's own. Check the url."};
  }
  if (status < 400) return {Status::kPermanent, name, "Redirects are not followed. Use the final url."};
  if (status == 401) return {Status::kPermanent, name, "The service refused the credentials."};
  if (status == 403) return {Status::kPermanent, name, "The credentials are wrong or lack a right."};
  if (status == 404) return {Status::kPermanent, name, "This 404 does not prove absence. Check the url."};
  return {Status::kPermanent, name};
}

std::string path_segment(const std::string& subject) {
  // Some proxies decode %2F and resolve the path before they pass it on.
  const bool unsafe = subject.empty() || subject == "." || subject == ".." ||
                      subject.find_first_of("/\\") != std::string::npos;
  if (unsafe) {
    throw Failure(Status::kPermanent, "subject_unsafe",
                  "The subject could name another path at the provider.");
  }
  return core::url_encode(subject);
}

}  // namespace erasure::net
