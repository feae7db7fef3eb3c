#include "erasure/catalog/secrets.hpp"
#include "erasure/fence/filter.hpp"
#include "erasure/pg/boundary.hpp"
#include "erasure/worker/process.hpp"

extern "C" {
#include "utils/guc.h"

#pragma GCC visibility push(default)
PG_MODULE_MAGIC;
void _PG_init();  // NOLINT(bugprone-reserved-identifier): the server's name for it
#pragma GCC visibility pop
}

void _PG_init() {
  erasure::pg::entry([] {
    // Each part defines its settings and hooks here.
    erasure::catalog::define_secrets_setting();
    erasure::worker::initialize();
    if (process_shared_preload_libraries_in_progress) erasure::fence::filter::request_shared_memory();

    erasure::pg::call(MarkGUCPrefixReserved, "erasure");
  });
}
