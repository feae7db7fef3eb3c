#include "erasure/net/transport.hpp"

#include <curl/curl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <vector>

#include "erasure/core/text.hpp"

namespace erasure::net {
namespace {

constexpr long kMaxIdleConnections = 256;
constexpr std::size_t kMaxHeaders = 200;

template <auto Free>
struct Deleter {
  void operator()(auto* pointer) const { Free(pointer); }
};
using Easy = std::unique_ptr<CURL, Deleter<curl_easy_cleanup>>;

// libcurl resolves names in threads. They inherit this mask, so the server's handlers never run in one.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t previous_{};
};

Failure transfer_failure(CURLcode code) {
  const char* detail = curl_easy_strerror(code);
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return {Status::kRetry, "timeout", detail};
    case CURLE_COULDNT_RESOLVE_HOST:
      return {Status::kRetry, "dns_failed", detail};
    case CURLE_COULDNT_CONNECT:
      return {Status::kRetry, "connect_failed", detail};
    case CURLE_SSL_CONNECT_ERROR:
      return {Status::kRetry, "tls_failed", detail};
    case CURLE_PEER_FAILED_VERIFICATION:
      return {Status::kPermanent, "tls_untrusted",
              "The certificate is not trusted for this host. Name a private authority in ca_file."};
    case CURLE_SSL_CACERT_BADFILE:
      return {Status::kBlocked, "ca_file_unreadable",
              "The server cannot read certificates from ca_file. Give the whole path of a PEM file, saved as "
              "UTF-8."};
    default:
      return {Status::kRetry, "network_error", detail};
  }
}

void set_trust(CURL* easy, const std::string& ca_file) {
  if (!ca_file.empty()) {
    curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file.c_str());
    curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  }
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  // With a folder beside the bundle, libcurl parses the whole bundle for every connection.
  if (curl_version_info(CURLVERSION_NOW)->cainfo != nullptr) curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  if (!ca_file.empty()) curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 1L);
#endif
}

}  // namespace

struct Transport::Multi {
  Multi() : epoll(epoll_create1(EPOLL_CLOEXEC)) {
    if (epoll < 0) throw std::system_error(errno, std::generic_category(), "could not create an epoll set");
    static const CURLcode kInitialized = curl_global_init(CURL_GLOBAL_DEFAULT);
    handle = kInitialized == CURLE_OK ? curl_multi_init() : nullptr;
    if (handle == nullptr) {
      close(epoll);
      throw std::runtime_error("could not initialize libcurl");
    }
    curl_multi_setopt(handle, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(handle, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(handle, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(handle, CURLMOPT_TIMERDATA, this);
    curl_multi_setopt(handle, CURLMOPT_MAXCONNECTS, kMaxIdleConnections);
  }

  ~Multi() {
    spare.clear();
    curl_multi_cleanup(handle);
    close(epoll);
  }

  Multi(const Multi&) = delete;
  Multi& operator=(const Multi&) = delete;

  // A socket that cannot be watched ends in its transfer's timeout. Reporting it would abort all transfers.
  static int watch_socket(CURL* /*easy*/, curl_socket_t socket, int what, void* self,
                          void* /*data*/) noexcept {
    const int epoll = static_cast<Multi*>(self)->epoll;
    epoll_event event{};
    event.data.fd = socket;
    if ((what & CURL_POLL_IN) != 0) event.events |= EPOLLIN;
    if ((what & CURL_POLL_OUT) != 0) event.events |= EPOLLOUT;
    if (what == CURL_POLL_REMOVE) {
      epoll_ctl(epoll, EPOLL_CTL_DEL, socket, nullptr);
    } else if (epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event) != 0) {
      epoll_ctl(epoll, EPOLL_CTL_MOD, socket, &event);
    }
    return 0;
  }

  static int set_timer(CURLM* /*handle*/, long wait_ms, void* self) noexcept {
    static_cast<Multi*>(self)->due =
        wait_ms < 0 ? Clock::time_point::max() : Clock::now() + std::chrono::milliseconds(wait_ms);
    return 0;
  }

  Easy take_easy() {
    if (spare.empty()) spare.emplace_back(curl_easy_init());
    Easy easy = std::move(spare.back());
    spare.pop_back();
    if (!easy) throw std::bad_alloc();
    return easy;
  }

  int epoll;
  CURLM* handle = nullptr;
  Clock::time_point due = Clock::time_point::max();
  std::vector<Easy> spare;
};

// One request under way. Destroying it stops the request.
class Transport::Transfer {
 public:
  Transfer(Multi& multi, const Service& service, const Request& request)
      : multi_(multi), easy_(multi.take_easy()), max_reply_(request.max_reply) {
    for (const auto& [name, value] : request.headers) add_header(name, value);
    set_request(request);
    set_policy(service);
    if (curl_multi_add_handle(multi_.handle, easy_.get()) != CURLM_OK) throw std::bad_alloc();
  }

  ~Transfer() { curl_multi_remove_handle(multi_.handle, easy_.get()); }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  static bool await_ready() { return false; }
  void await_suspend(std::coroutine_handle<> waiter) { waiter_ = waiter; }

  Reply await_resume() {
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &reply_.status);
    curl_multi_remove_handle(multi_.handle, easy_.get());
    curl_easy_reset(easy_.get());
    multi_.spare.push_back(std::move(easy_));

    if (result_ == CURLE_OK) return std::move(reply_);
    if (result_ != CURLE_WRITE_ERROR) throw transfer_failure(result_);
    if (reply_.status >= 300) throw unexpected(reply_);
    throw Failure(Status::kPermanent, "reply_too_large",
                  "The reply is not this provider's own. Check the url.");
  }

  void finish(CURLcode result) {
    result_ = result;
    waiter_.resume();
  }

 private:
  void add_header(const std::string& name, const std::string& value) {
    curl_slist* list = curl_slist_append(headers_.get(), (name + ": " + value).c_str());
    if (list == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(list);
  }

  void set_request(const Request& request) {
    CURL* easy = easy_.get();
    curl_easy_setopt(easy, CURLOPT_URL, (request.origin + request.target).c_str());
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method == "POST") {
      add_header("expect", "");
      curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
      curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.data());
    }
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers_.get());
    curl_easy_setopt(easy, CURLOPT_PRIVATE, this);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, this);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, this);
  }

  void set_policy(const Service& service) {
    CURL* easy = easy_.get();
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "erasure");
    curl_easy_setopt(easy, CURLOPT_PROXY, "");  // not even the environment's
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, static_cast<long>(service.timeout.count()));
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);  // or stopping a transfer waits for its name look-up
#endif
    set_trust(easy, service.ca_file);
  }

  // Both callbacks stop the transfer by returning 0.
  static std::size_t take_body(char* data, std::size_t /*one*/, std::size_t size, void* self) noexcept {
    Transfer& transfer = *static_cast<Transfer*>(self);
    if (transfer.reply_.body.size() + size > transfer.max_reply_) return 0;
    try {
      transfer.reply_.body.append(data, size);
      return size;
    } catch (const std::bad_alloc&) {
      return 0;
    }
  }

  static std::size_t take_header(char* data, std::size_t /*one*/, std::size_t size, void* self) noexcept {
    Headers& headers = static_cast<Transfer*>(self)->reply_.headers;
    const std::string_view line(data, size);
    const std::size_t colon = line.find(':');
    if (headers.size() >= kMaxHeaders) return 0;
    try {
      if (colon != std::string_view::npos) {
        headers[core::to_lower(line.substr(0, colon))] = core::trim(line.substr(colon + 1));
      }
      return size;
    } catch (const std::bad_alloc&) {
      return 0;
    }
  }

  Multi& multi_;
  std::unique_ptr<curl_slist, Deleter<curl_slist_free_all>> headers_;
  Easy easy_;
  std::size_t max_reply_;
  Reply reply_;
  CURLcode result_ = CURLE_OK;
  std::coroutine_handle<> waiter_;
};

Transport::Transport() : multi_(std::make_unique<Multi>()) {}

Transport::~Transport() = default;

Async<Reply> Transport::exchange(const Service& service, const Request& request) {
  Transfer transfer(*multi_, service, request);
  co_return co_await transfer;
}

void Transport::advance() {
  int count = 0;
  {
    const SignalsBlocked blocked;
    std::array<epoll_event, 256> events;
    const int ready = epoll_wait(multi_->epoll, events.data(), events.size(), 0);
    for (int i = 0; i < ready; ++i) {
      const epoll_event& event = events[i];
      const int readable = (event.events & (EPOLLIN | EPOLLHUP)) != 0 ? CURL_CSELECT_IN : 0;
      const int writable = (event.events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0;
      const int broken = (event.events & EPOLLERR) != 0 ? CURL_CSELECT_ERR : 0;
      curl_multi_socket_action(multi_->handle, event.data.fd, readable | writable | broken, &count);
    }
    if (multi_->due <= Clock::now()) {
      multi_->due = Clock::time_point::max();
      curl_multi_socket_action(multi_->handle, CURL_SOCKET_TIMEOUT, 0, &count);
    }
  }
  while (const CURLMsg* message = curl_multi_info_read(multi_->handle, &count)) {
    Transfer* transfer = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
    transfer->finish(message->data.result);
  }
}

int Transport::descriptor() const {
  return multi_->epoll;
}

Clock::time_point Transport::due() const {
  return multi_->due;
}

}  // namespace erasure::net
