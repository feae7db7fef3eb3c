// AWS Signature Version 4. libcurl has its own, but most of its releases sign some queries wrongly.
#pragma once

#include <ctime>
#include <map>
#include <string>
#include <string_view>

namespace erasure::core {

struct AwsSigner {
  std::string_view access_key_id;
  std::string_view secret_access_key;
  std::string_view region;
  std::string_view service;

  // Adds x-amz-date, x-amz-content-sha256 and authorization to the headers, whose names are in lower case and
  // include host. `target` is the path and the query as they are sent: encoded, and sorted by name.
  void sign(std::string_view method, std::string_view target, std::map<std::string, std::string>& headers,
            std::string_view body, std::time_t now) const;
};

// strftime in UTC.
std::string format_time(std::time_t time, const char* format);

}  // namespace erasure::core
