// Requests, replies, and what a reply that proves nothing means for its task.
#pragma once

#include <chrono>
#include <ctime>
#include <exception>
#include <map>
#include <string>

#include "erasure/net/json.hpp"
#include "erasure/net/task.hpp"

namespace erasure::net {

using Headers = std::map<std::string, std::string>;  // names in lower case

inline constexpr std::size_t kSmallReply = std::size_t{1} << 20U;
inline constexpr std::size_t kLargeReply = std::size_t{16} << 20U;  // listings and mappings

struct Request {
  std::string method;
  std::string origin;
  std::string target;  // the path and the query, encoded
  Headers headers;
  std::string body;
  std::size_t max_reply = kSmallReply;
};

struct Reply {
  long status = 0;
  Headers headers;
  std::string body;

  [[nodiscard]] std::string header(const std::string& name) const;

  // The body, if the status is the given one.
  [[nodiscard]] Json json_if(long expected) const { return status == expected ? Json::parse(body) : Json(); }
};

// Ends a task. Its texts are ours alone: providers repeat the subject in theirs.
struct Failure : std::exception {
  Failure(Status status, std::string error_class, std::string detail = {},
          std::chrono::milliseconds wait = {})
      : status(status), error_class(std::move(error_class)), detail(std::move(detail)), wait(wait) {}

  Status status;
  std::string error_class;
  std::string detail;
  std::chrono::milliseconds wait;
};

// What Retry-After or X-RateLimit-Reset asks for, up to an hour; zero without them.
std::chrono::milliseconds requested_wait(const Reply& reply, std::time_t now);

// The failure for a reply that is not the provider's proof.
Failure unexpected(const Reply& reply);

// A subject as one segment of a path. Throws Failure for one that a server or a proxy could resolve to
// another path.
std::string path_segment(const std::string& subject);

}  // namespace erasure::net
