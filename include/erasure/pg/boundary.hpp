// The one place where the server's longjmp and C++ exceptions meet.
//
//   guard([&] { server calls })   turns an ereport(ERROR) into a pg::Error
//   entry([&] { C++ code })       turns any exception into an ereport(ERROR)
//
// A longjmp may leave guard's lambda at any point, so it must hold nothing that has a destructor.
// After a server error the transaction is unusable: let the exception reach entry, or
// pg::subtransaction, which rolls back before it rethrows.
#pragma once

#include <exception>
#include <string>
#include <type_traits>

#include "erasure/pg/server.hpp"

namespace erasure::pg {

class Error : public std::exception {
 public:
  Error(int code, std::string message, std::string detail = {}, std::string hint = {});
  explicit Error(const ErrorData& data);

  const char* what() const noexcept override { return message.c_str(); }
  std::string sqlstate() const;

  int code;
  std::string message;
  std::string detail;
  std::string hint;
  // The rest is set for errors that the server raised. Their text may hold row values: never log it.
  bool from_server = false;
  std::string context;
  std::string schema;
  std::string table;
  std::string column;
  std::string constraint;
};

[[noreturn]] void raise(int code, std::string message, std::string detail = {}, std::string hint = {});

// Sends a NOTICE, WARNING or LOG message without the statement, which may name a subject.
void report(int level, const std::string& message, const std::string& detail = {},
            const std::string& hint = {});

namespace detail {
void run_guarded(void (*body)(void*), void* closure);
void run_entry(void (*body)(void*), void* closure);
[[gnu::cold]] void process_interrupts();

template <typename Body>
auto run_with(void (*runner)(void (*)(void*), void*), Body& body) {
  using Result = decltype(body());
  if constexpr (std::is_void_v<Result>) {
    runner([](void* closure) { (*static_cast<Body*>(closure))(); }, &body);
  } else {
    static_assert(std::is_trivially_destructible_v<Result>, "a longjmp would skip this destructor");
    Result result{};
    auto keep_result = [&] { result = body(); };
    run_with(runner, keep_result);
    return result;
  }
}
}  // namespace detail

template <typename Body>
auto guard(Body body) {
  return detail::run_with(detail::run_guarded, body);
}

// Shorthand for one server call. The arguments are evaluated outside the guard.
template <typename Function, typename... Arguments>
auto call(Function* function, Arguments... arguments) {
  return guard([&] { return function(arguments...); });
}

// Wraps everything that the server calls: SQL functions, hooks, callbacks and worker mains.
template <typename Body>
auto entry(Body body) {
  static_assert(std::is_trivially_destructible_v<Body>, "capture by reference");
  return detail::run_with(detail::run_entry, body);
}

inline void check_interrupts() {
  if (INTERRUPTS_PENDING_CONDITION()) detail::process_interrupts();
}

// Tells a destructor whether an exception is passing through. If so it must not release server
// resources: the abort that follows does, and the server may be in no state to be called.
class Unwinding {
 public:
  explicit operator bool() const { return std::uncaught_exceptions() > at_start_; }

 private:
  int at_start_ = std::uncaught_exceptions();
};

// A base for scope guards.
struct Pinned {
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
};

}  // namespace erasure::pg
