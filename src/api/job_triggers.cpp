#include "erasure/jobs/jobs.hpp"
#include "erasure/jobs/restore.hpp"
#include "erasure/jobs/wake.hpp"
#include "erasure/pg/function.hpp"
#include "erasure/pg/table.hpp"

extern "C" {
#include "commands/trigger.h"
#include "executor/spi.h"
}

namespace erasure {
namespace {

const TriggerData& trigger_of(const pg::Call& call) {
  if (!CALLED_AS_TRIGGER(call.info)) {
    pg::raise(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, "this function can be called only as a trigger");
  }
  return *reinterpret_cast<const TriggerData*>(call.info->context);
}

}  // namespace

ERASURE_FUNCTION(erasure_refuse_change) {
  const Trigger& trigger = *trigger_of(call).tg_trigger;
  const auto argument = [&](int position) {
    return position < trigger.tgnargs ? trigger.tgargs[position] : "";
  };
  pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, argument(0), {}, argument(1));
}

ERASURE_FUNCTION(erasure_job_updated) {
  const TriggerData& trigger = trigger_of(call);
  TupleDesc descriptor = RelationGetDescr(trigger.tg_relation);
  const auto before = [&](const char* column) {
    return pg::Tuple{trigger.tg_trigtuple, descriptor}[SPI_fnumber(descriptor, column)];
  };
  const auto after = [&](const char* column) {
    return pg::Tuple{trigger.tg_newtuple, descriptor}[SPI_fnumber(descriptor, column)];
  };
  const bool revived =
      after("status").text() == "pending" &&
      (before("status").text() != "pending" || after("attempts").integer() < before("attempts").integer());
  jobs::reconcile(jobs::to_operation_id(after("operation_id").datum()),
                  static_cast<int>(after("number").integer()), revived);
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_jobs_loaded) {
  trigger_of(call);
  jobs::hold_jobs_after_load();
  jobs::wake_all_at_commit();
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_constraints_loading) {
  jobs::hold_jobs_before_constraint();
  return pg::Call::nothing();
}

}  // namespace erasure
