// The calls that run jobs or wait for them.
#include <algorithm>

#include "erasure/core/text.hpp"
#include "erasure/fence/argument.hpp"
#include "erasure/insight/preview.hpp"
#include "erasure/jobs/settings.hpp"
#include "erasure/jobs/waiting.hpp"
#include "erasure/jobs/wake.hpp"
#include "erasure/operations/erase_subject.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/worker/cron.hpp"
#include "erasure/worker/process.hpp"
#include "erasure/worker/runner.hpp"

extern "C" {
#include "funcapi.h"
}

namespace erasure {
namespace {

using std::chrono::microseconds;

microseconds duration_argument(const pg::Call& call, int position, const char* name) {
  constexpr microseconds kLongest = std::chrono::years(100);
  const microseconds duration(call.interval_micros(position, name));
  if (duration < microseconds::zero()) pg::bad_argument(std::string(name) + " must not be negative");
  return std::min(duration, kLongest);
}

microseconds inline_timeout() {
  const auto root = catalog::find_root(catalog::Scope::subject);
  return root ? microseconds(root->inline_timeout_micros) : std::chrono::seconds(3);
}

std::optional<jobs::Receipt> wait_for(const jobs::OperationId& id, jobs::Instant deadline) {
  return jobs::wait_for(id, deadline, [](jobs::Instant until) { worker::sleep_until(until); });
}

void run_jobs(worker::Transactions& transactions, std::optional<jobs::OperationId> only,
              jobs::Instant deadline) {
  try {
    worker::Runner(transactions, only).run_until(deadline, !only);
  } catch (const worker::Unavailable& reason) {
    if (reason == worker::Unavailable::kRestoring) {
      pg::report(NOTICE, "no jobs run while the database is being restored");
    }
  }
}

Datum as_out_parameter(const pg::Call& call, Datum value) {
  return pg::guard([&] {
    TupleDesc descriptor = nullptr;
    get_call_result_type(call.info, nullptr, &descriptor);
    bool is_null = false;
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), &value, &is_null));
  });
}

}  // namespace

ERASURE_FUNCTION(erasure_wait_for) {
  const jobs::OperationId id = jobs::to_operation_id(call.datum(0, "operation_id"));
  const microseconds timeout = call.is_null(1) ? inline_timeout() : duration_argument(call, 1, "timeout");
  const auto receipt = wait_for(id, jobs::from_now(timeout));
  return receipt ? jobs::to_jsonb(*receipt) : call.result(pg::Value::null());
}

ERASURE_FUNCTION(erasure_erase_subject_and_wait) {
  const std::string subject = fence::name_argument(call, 0, "subject");
  const auto key = call.is_null(1) ? std::nullopt : std::optional(call.text(1, "idempotency_key"));
  worker::ProcedureTransactions transactions(call.info, "erase_subject_and_wait");
  insight::refuse_misspelt_name(catalog::Scope::subject, subject);
  jobs::Receipt receipt = operations::erase_subject(subject, key);
  const microseconds timeout = inline_timeout();
  worker::ProcedureTransactions::commit();

  if (receipt.status == jobs::ReceiptStatus::kPending) {
    jobs::Instant deadline = jobs::from_now(timeout);
    if (!worker::launcher_is_alive()) {
      run_jobs(transactions, receipt.operation_id, deadline);
      deadline = jobs::now();
    }
    receipt = wait_for(receipt.operation_id, deadline).value_or(receipt);
  }
  worker::ProcedureTransactions::finish();
  return as_out_parameter(call, jobs::to_jsonb(receipt));
}

ERASURE_FUNCTION(erasure_run_due) {
  const jobs::Instant deadline = jobs::from_now(duration_argument(call, 0, "budget"));
  worker::ProcedureTransactions transactions(call.info, "run_due");
  worker::ProcedureTransactions::commit();
  run_jobs(transactions, std::nullopt, deadline);
  worker::ProcedureTransactions::finish();
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_schedule) {
  return call.result(worker::schedule(std::string(core::trim(call.text(0, "cron")))));
}

ERASURE_FUNCTION(erasure_unschedule) {
  return call.result(worker::unschedule());
}

ERASURE_FUNCTION(erasure_announce_database) {
  jobs::wake_all_at_commit(jobs::from_now(jobs::settings::poll_interval()));
  return pg::Call::nothing();
}

}  // namespace erasure
