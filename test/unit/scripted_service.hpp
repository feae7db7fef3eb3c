// Runs one task against replies that are given beforehand.
#pragma once

#include <deque>
#include <string>
#include <thread>
#include <vector>

#include "erasure/net/session.hpp"

namespace erasure::net {

inline Reply reply(long status, std::string body = {}, Headers headers = {}) {
  return {status, std::move(headers), std::move(body)};
}

// The least that the kind needs.
inline Service example_service(Kind kind, const std::string& more = {}) {
  std::string members = R"("url": "https://service.test", "secret": "key")" + more;
  if (kind == Kind::kKeycloak) members += R"(, "realm": "app")";
  if (kind == Kind::kKeycloak || kind == Kind::kAuth0) members += R"(, "client_id": "eraser")";
  if (kind == Kind::kCognito) members += R"(, "user_pool_id": "eu-west-1_pool")";
  if (kind == Kind::kCognito || kind == Kind::kS3) members += R"(, "access_key_id": "id")";
  if (kind == Kind::kOpensearch) members += R"(, "username": "eraser")";
  return Service::parse(kind_name(kind), "{" + members + "}");
}

class ScriptedService : public Network {
 public:
  explicit ScriptedService(Kind kind, const std::string& more = {}) : channel(example_service(kind, more)) {}

  // Token requests are granted apart from the script. A request past its end fails as script_ended.
  Outcome run(decltype(Task::work) work, std::deque<Reply> replies) {
    replies_ = std::move(replies);
    const SecretReader read_secret = [this](const std::string& /*name*/) { return secret; };
    Session session(*this, channel, read_secret, {1, "service", "operation", std::move(work), time_limit});
    const Async<> running = session.run();
    while (!running.await_ready()) {
      std::this_thread::sleep_until(channel.polls.due());
      channel.polls.admit();
    }
    return session.outcome();
  }

  Async<Reply> exchange(const Service& /*service*/, const Request& request) override {
    if (request.target.ends_with("/token")) {
      ++grants;
      co_return grant;
    }
    requests.push_back(request);
    if (replies_.empty()) throw Failure(Status::kRetry, "script_ended");
    Reply next = std::move(replies_.front());
    replies_.pop_front();
    co_return next;
  }

  Channel channel;
  std::optional<std::string> secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
  Reply grant = reply(200, R"({"access_token": "token", "expires_in": 300})");
  std::chrono::milliseconds time_limit = std::chrono::minutes(1);
  int grants = 0;
  std::vector<Request> requests;

 private:
  std::deque<Reply> replies_;
};

}  // namespace erasure::net
