#include "erasure/worker/process.hpp"

#include <algorithm>

#include "erasure/jobs/settings.hpp"
#include "erasure/jobs/switchboard.hpp"

extern "C" {
#include "postmaster/interrupt.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/wait_event.h"
}

namespace erasure::worker {

void initialize() {
  jobs::settings::define();
  if (!process_shared_preload_libraries_in_progress || IsBinaryUpgrade) return;
  jobs::Switchboard::request_shared_memory();
  install_database_hook();

  BackgroundWorker launcher = describe_worker("erasure_launcher_main", "erasure launcher", 0);
  launcher.bgw_restart_time = 1;
  launcher.bgw_notify_pid = 0;
  pg::call(RegisterBackgroundWorker, &launcher);
}

bool launcher_is_alive() {
  return jobs::Switchboard::get() != nullptr && jobs::SwitchboardLock()->launcher != nullptr;
}

BackgroundWorker describe_worker(const char* function, const char* name, Datum argument) {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  worker.bgw_main_arg = argument;
  worker.bgw_notify_pid = MyProcPid;
  strlcpy(worker.bgw_library_name, "erasure", sizeof(worker.bgw_library_name));
  strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
  strlcpy(worker.bgw_name, name, sizeof(worker.bgw_name));
  strlcpy(worker.bgw_type, name, sizeof(worker.bgw_type));
  return worker;
}

void handle_signals() {
  pqsignal(SIGTERM, die);
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  BackgroundWorkerUnblockSignals();
}

bool reload_settings_if_asked() {
  if (ConfigReloadPending == 0) return false;
  ConfigReloadPending = 0;
  pg::call(ProcessConfigFile, PGC_SIGHUP);
  return true;
}

void sleep_until(jobs::Instant deadline, int descriptor) {
  constexpr std::chrono::microseconds kLongest = std::chrono::hours(1);
  const jobs::Instant now = jobs::now();
  if (deadline > now) {
    const std::chrono::microseconds left(std::min(deadline - now, kLongest.count()));
    const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(left).count();
    const int events = WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH;
    pg::guard([&] {
      if (descriptor < 0) return WaitLatch(MyLatch, events, timeout, PG_WAIT_EXTENSION);
      return WaitLatchOrSocket(MyLatch, events | WL_SOCKET_READABLE, descriptor, timeout, PG_WAIT_EXTENSION);
    });
  }
  ResetLatch(MyLatch);
  pg::check_interrupts();
}

}  // namespace erasure::worker
