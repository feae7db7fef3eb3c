// What the background processes share. There is one launcher, and for each database with work a worker to a
// lane.
#pragma once

#include "erasure/jobs/clock.hpp"
#include "erasure/pg/boundary.hpp"

extern "C" {
#include "postmaster/bgworker.h"
}

namespace erasure::worker {

// Defines the settings and, if the library is being preloaded, registers the launcher.
void initialize();

// Makes DROP DATABASE, a template copy and the like stop that database's workers first.
void install_database_hook();

bool launcher_is_alive();

// A worker of this library that connects to a database and is not restarted.
BackgroundWorker describe_worker(const char* function, const char* name, Datum argument);

// Handles SIGTERM and SIGHUP as a session does, and unblocks signals.
void handle_signals();

// Returns whether it did.
bool reload_settings_if_asked();

// Sleeps until `deadline`, or until the latch is set or the descriptor is readable. Serves interrupts.
void sleep_until(jobs::Instant deadline, int descriptor = -1);

}  // namespace erasure::worker

// The main function of a background worker, which the postmaster finds by name.
#define ERASURE_WORKER_MAIN(symbol)                                       \
  static void symbol##_body(Datum argument);                              \
  extern "C" [[gnu::visibility("default")]] void symbol(Datum argument) { \
    erasure::pg::entry([&] { symbol##_body(argument); });                 \
  }                                                                       \
  static void symbol##_body([[maybe_unused]] Datum argument)
