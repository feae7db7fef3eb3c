// An identity provider that costs next to nothing: it answers every request with 204, after a delay.
// GET /count gives the number of DELETEs so far. Usage: provider PORT DELAY_MS
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

namespace {

using Clock = std::chrono::steady_clock;

class Provider {
 public:
  Provider(int listener, Clock::duration delay) : listener_(listener), delay_(delay) { watch(listener); }

  [[noreturn]] void serve() {
    std::array<epoll_event, 128> events{};
    for (;;) {
      const int ready = wait(events);
      for (const epoll_event& event : std::span(events).first(ready > 0 ? ready : 0)) {
        if (event.data.fd == listener_) {
          accept_client();
        } else {
          receive(event.data.fd);
        }
      }
      for (; !waiting_.empty() && waiting_.front().due <= Clock::now(); waiting_.pop_front()) {
        reply(waiting_.front().client, "HTTP/1.1 204 No Content\r\n\r\n");
      }
    }
  }

 private:
  struct Waiting {
    Clock::time_point due;
    int client;
  };

  void watch(int descriptor) const {
    epoll_event event{.events = EPOLLIN, .data = {.fd = descriptor}};
    epoll_ctl(poller_, EPOLL_CTL_ADD, descriptor, &event);
  }

  int wait(std::span<epoll_event> events) const {
    int timeout = -1;
    if (!waiting_.empty()) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(waiting_.front().due - Clock::now());
      timeout = left.count() > 0 ? static_cast<int>(left.count()) : 0;
    }
    return epoll_wait(poller_, events.data(), static_cast<int>(events.size()), timeout);
  }

  void accept_client() const {
    const int client = accept(listener_, nullptr, nullptr);
    const int on = 1;
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    watch(client);
  }

  // No request has a body, so a blank line ends each.
  void receive(int client) {
    const ssize_t length = read(client, buffer_.data(), buffer_.size());
    if (length <= 0) {
      close(client);
      unread_.erase(client);
      std::erase_if(waiting_, [&](const Waiting& waiting) { return waiting.client == client; });
      return;
    }
    std::string& text = unread_[client].append(buffer_.data(), length);
    for (size_t end = 0; (end = text.find("\r\n\r\n")) != std::string::npos; text.erase(0, end + 4)) {
      if (text.starts_with("GET /count ")) {
        const std::string count = std::to_string(deletes_);
        reply(client,
              "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(count.size()) + "\r\n\r\n" + count);
      } else {
        deletes_ += text.starts_with("DELETE ") ? 1 : 0;
        waiting_.push_back({Clock::now() + delay_, client});
      }
    }
  }

  static void reply(int client, std::string_view text) {
    send(client, text.data(), text.size(), MSG_NOSIGNAL);
  }

  int poller_ = epoll_create1(0);
  int listener_;
  Clock::duration delay_;
  uint64_t deletes_ = 0;
  std::array<char, 16384> buffer_{};
  std::unordered_map<int, std::string> unread_;
  std::deque<Waiting> waiting_;
};

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(std::stoi(arguments[1]));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener, 1024) != 0) {
    std::perror("provider");
    return 1;
  }
  std::puts("ready");
  std::fflush(stdout);
  Provider(listener, std::chrono::milliseconds(std::stoi(arguments[2]))).serve();
}
