// The result of a coroutine. It starts at once, so several that are called before the first is awaited run
// side by side, and destroying it cancels whatever it waits for.
//
// GCC 12 destroys braced temporaries in a co_await expression twice: name them first.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

namespace erasure::net {

template <typename T>
struct AsyncValue {
  void return_value(T result) { value.emplace(std::move(result)); }
  std::optional<T> value;
};

template <>
struct AsyncValue<void> {
  void return_void() {}
};

template <typename T = void>
class [[nodiscard]] Async {
 public:
  struct promise_type : AsyncValue<T> {
    struct ResumeWaiter : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().waiter;
      }
    };

    Async get_return_object() { return Async(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_never initial_suspend() noexcept { return {}; }
    ResumeWaiter final_suspend() noexcept { return {}; }
    void unhandled_exception() { error = std::current_exception(); }

    std::coroutine_handle<> waiter = std::noop_coroutine();
    std::exception_ptr error;
  };

  Async(Async&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {}
  Async& operator=(Async&&) = delete;
  ~Async() {
    if (frame_) frame_.destroy();
  }

  [[nodiscard]] bool await_ready() const { return frame_.done(); }
  void await_suspend(std::coroutine_handle<> waiter) { frame_.promise().waiter = waiter; }
  T await_resume() {
    if (frame_.promise().error) std::rethrow_exception(frame_.promise().error);
    if constexpr (!std::is_void_v<T>) return std::move(*frame_.promise().value);
  }

 private:
  explicit Async(std::coroutine_handle<promise_type> frame) : frame_(frame) {}

  std::coroutine_handle<promise_type> frame_;
};

}  // namespace erasure::net
