#include "erasure/worker/confinement.hpp"

#include <csignal>

#include "erasure/jobs/settings.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/session.hpp"

extern "C" {
#include "commands/trigger.h"
#include "utils/timeout.h"
}

namespace erasure::worker {
namespace {

using namespace std::chrono_literals;
using Next = jobs::StepResult::Next;

// Below the default deadlock_timeout, so that in a deadlock the step gives way and the application does not.
constexpr const char* kLockTimeout = "500ms";
constexpr std::chrono::milliseconds kWaitAfterConflict = 250ms;

volatile std::sig_atomic_t timed_out = 0;

void cancel_step() {
  timed_out = 1;
  QueryCancelPending = 1;
  InterruptPending = 1;
}

class StepTimer : pg::Pinned {
 public:
  StepTimer() {
    timed_out = 0;
    // It repeats, because a function can trap one cancel.
    constexpr int kRepeatMs = 100;
    pg::call(enable_timeout_every, id(), jobs::from_now(jobs::settings::step_timeout()), kRepeatMs);
  }

  ~StepTimer() {
    disable_timeout(id(), false);
    if (timed_out != 0) QueryCancelPending = 0;
  }

 private:
  static TimeoutId id() {
    static const TimeoutId registered = RegisterTimeout(USER_TIMEOUT, cancel_step);
    return registered;
  }
};

}  // namespace

void run_confined(const std::function<void()>& step) {
  pg::guard([] {
    ConstraintsSetStmt all_immediate{.type = T_ConstraintsSetStmt, .constraints = NIL, .deferred = false};
    AfterTriggerSetState(&all_immediate);
  });
  try {
    const pg::AsRole role(pg::extension_role(), SECURITY_RESTRICTED_OPERATION);
    pg::Settings settings(pg::kSafeSearchPath);
    settings.set("lock_timeout", kLockTimeout);
    const StepTimer timer;
    step();
  } catch (const pg::Error& error) {
    if (timed_out == 0 || error.code != ERRCODE_QUERY_CANCELED) throw;
    pg::raise(ERRCODE_QUERY_CANCELED, "the step took longer than erasure.step_timeout");
  }
}

void try_confined(const std::function<void()>& step) {
  error_from([&] { pg::subtransaction([&] { run_confined(step); }); });
}

bool is_cancel(const pg::Error& error) {
  return error.code == ERRCODE_QUERY_CANCELED && error.from_server;
}

jobs::StepResult result_of(const pg::Error& error, bool may_quote) {
  if (error.code == ERRCODE_QUERY_CANCELED && !is_cancel(error)) {
    return {.next = Next::kRetry, .reason = "timeout: " + error.message};
  }
  const bool quotable = may_quote || !error.from_server;
  if (error.code == pg::kBlocked || error.code == pg::kMisconfigured) {
    // A user's function can raise these codes too, with any text.
    if (!quotable) return jobs::StepResult::blocked(error.sqlstate());
    const std::string& reason = error.detail.empty() ? error.message : error.detail;
    return jobs::StepResult::blocked(error.hint.empty() ? reason : reason + " " + error.hint);
  }
  const bool conflict = error.code == ERRCODE_LOCK_NOT_AVAILABLE ||
                        ERRCODE_TO_CATEGORY(error.code) == ERRCODE_TRANSACTION_ROLLBACK;
  return {.next = conflict ? Next::kWait : Next::kRetry,
          .reason = error.sqlstate() + (quotable ? ": " + error.message : ""),
          .delay = conflict ? kWaitAfterConflict : 0ms};
}

std::optional<pg::Error> error_from(const std::function<void()>& body) {
  try {
    body();
  } catch (const pg::Error& error) {
    return error;
  } catch (const std::exception& error) {
    pg::Error wrapped(ERRCODE_INTERNAL_ERROR, error.what());
    wrapped.from_server = true;  // a library's text may quote its input
    return wrapped;
  }
  return std::nullopt;
}

}  // namespace erasure::worker
