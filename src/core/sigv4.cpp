#include "erasure/core/sigv4.hpp"

#include "erasure/core/crypto.hpp"
#include "erasure/core/text.hpp"

namespace erasure::core {

std::string format_time(std::time_t time, const char* format) {
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

void AwsSigner::sign(std::string_view method, std::string_view target,
                     std::map<std::string, std::string>& headers, std::string_view body,
                     std::time_t now) const {
  using Parts = std::initializer_list<std::string_view>;
  const std::string timestamp = format_time(now, "%Y%m%dT%H%M%SZ");
  const std::string body_hash = to_hex(as_bytes(sha256(body)));
  headers["x-amz-date"] = timestamp;
  headers["x-amz-content-sha256"] = body_hash;

  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines.append(name).append(":").append(value).append("\n");
    names.append(names.empty() ? "" : ";").append(name);
  }
  const std::size_t mark = target.find('?');
  const std::string_view query = mark == std::string_view::npos ? "" : target.substr(mark + 1);
  // Every service but S3 signs the encoded path encoded once more.
  std::string path(target.substr(0, mark));
  if (service != "s3") path = url_encode(path, "/");
  const std::string canonical = join(Parts{method, path, query, lines, names, body_hash}, "\n");

  const std::string date = timestamp.substr(0, 8);
  const Parts scope_parts = {date, region, service, "aws4_request"};
  std::string key = "AWS4" + std::string(secret_access_key);
  for (const std::string_view part : scope_parts) key = as_bytes(HmacSha256(key).sign({part}));

  const std::string scope = join(scope_parts, "/");
  const Digest signature = HmacSha256(key).sign(
      {"AWS4-HMAC-SHA256\n", timestamp, "\n", scope, "\n", to_hex(as_bytes(sha256(canonical)))});
  headers["authorization"] = "AWS4-HMAC-SHA256 Credential=" + std::string(access_key_id) + "/" + scope +
                             ", SignedHeaders=" + names + ", Signature=" + to_hex(as_bytes(signature));
}

}  // namespace erasure::core
