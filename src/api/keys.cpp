#include "erasure/core/text.hpp"
#include "erasure/fence/key_ring.hpp"
#include "erasure/insight/ledger.hpp"
#include "erasure/operations/give_way.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/function.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/sql.hpp"
#include "erasure/worker/transactions.hpp"

extern "C" {
#include "commands/dbcommands.h"
}

namespace erasure {
namespace {

void require_superuser(const std::string& function) {
  if (!pg::call(superuser))
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "only a superuser can call " + function);
}

}  // namespace

ERASURE_FUNCTION(erasure_rotate_hash_key) {
  fence::rotate_hash_key(std::string(core::trim(call.text(0, "secret"))));
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_replay_ledger) {
  return call.result(pg::Value::jsonb(insight::replay_ledger(call.datum(0, "entries"))));
}

ERASURE_FUNCTION(erasure_reset_state) {
  require_superuser("reset_state");
  if (call.text(0, "confirm") != pg::call(get_database_name, MyDatabaseId)) {
    pg::bad_argument("confirm is not the name of the current database",
                     "This call forgets every fence, so erased subjects could be written again.",
                     "Make sure that this database is a copy, and pass its name.");
  }
  // Other sessions lock these tables in any order, and a busy runner would be in the way of every try.
  worker::keep_runners_out();
  operations::giving_way([] {
    // Whatever holds a hash under the old key, or work that was begun for the original.
    pg::query(
        "TRUNCATE erasure.hash_keys, erasure.fences, erasure.lifted_fences, erasure.holds, erasure.receipts, "
        "erasure.jobs, erasure.steps, erasure.object_keys, erasure.open_requests, erasure.replayed_fences");
  });
  return pg::Call::nothing();
}

}  // namespace erasure
