#include "erasure/sweep/triggers.hpp"

#include <algorithm>
#include <span>

#include "erasure/catalog/guard_trigger.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "utils/datum.h"
#include "utils/rel.h"
}

namespace erasure::sweep {
namespace {

using catalog::Plan;

std::span<Trigger> triggers_in(TriggerDesc* list) {
  return list != nullptr ? std::span(list->triggers, list->numtriggers) : std::span<Trigger>();
}

bool is_key_action(const Trigger& trigger) {
  return trigger.tgisinternal && TRIGGER_FOR_DELETE(trigger.tgtype) &&
         RI_FKey_trigger_type(trigger.tgfoid) == RI_TRIGGER_PK;
}

// On DELETE a guard only keeps others from taking a root row away from its purge.
bool is_guard(const Trigger& trigger) {
  return strcmp(trigger.tgname, catalog::kGuardTrigger) == 0;
}

bool is_covered(const Plan& plan, const Trigger& trigger) {
  return is_key_action(trigger) && plan.constraints.contains(trigger.tgconstraint);
}

struct Wrapped {
  FmgrInfo function;
  Oid owner;
};

// Called by the server, and left by its errors: nothing here has a destructor, and the abort resets the role.
Datum run_as_owner(FunctionCallInfo call) {
  auto* trigger = static_cast<Wrapped*>(call->flinfo->fn_extra);
  Oid outer_role = InvalidOid;
  int outer_flags = 0;
  GetUserIdAndSecContext(&outer_role, &outer_flags);
  SetUserIdAndSecContext(trigger->owner, outer_flags | SECURITY_LOCAL_USERID_CHANGE | SECURITY_NOFORCE_RLS);
  call->flinfo = &trigger->function;
  const Datum result = FunctionCallInvoke(call);
  SetUserIdAndSecContext(outer_role, outer_flags);
  return result;
}

bool holds_same(HeapTuple one, HeapTuple other, TupleDesc descriptor, int column) {
  bool one_is_null = false;
  bool other_is_null = false;
  const Datum one_value = heap_getattr(one, column, descriptor, &one_is_null);
  const Datum other_value = heap_getattr(other, column, descriptor, &other_is_null);
  const auto* type = TupleDescAttr(descriptor, column - 1);
  return one_is_null || other_is_null ? one_is_null == other_is_null
                                      : datum_image_eq(one_value, other_value, type->attbyval, type->attlen);
}

// A trigger that puts an old value back has refused the change as much as one that returns NULL, and
// the sweep notices only those. Like run_as_owner, this is left by the server's errors.
Datum skip_if_undone(FunctionCallInfo call) {
  const auto* event = reinterpret_cast<TriggerData*>(call->context);
  TupleDesc descriptor = RelationGetDescr(event->tg_relation);
  Bitmapset* changing = nullptr;
  for (int column = 1; TRIGGER_FIRED_BY_UPDATE(event->tg_event) && column <= descriptor->natts; ++column) {
    if (bms_is_member(column - FirstLowInvalidHeapAttributeNumber, event->tg_updatedcols) &&
        TupleDescAttr(descriptor, column - 1)->attgenerated == '\0' &&
        !holds_same(event->tg_trigtuple, event->tg_newtuple, descriptor, column)) {
      changing = bms_add_member(changing, column);
    }
  }
  call->flinfo = &static_cast<Wrapped*>(call->flinfo->fn_extra)->function;
  const Datum result = FunctionCallInvoke(call);
  auto* row = reinterpret_cast<HeapTuple>(DatumGetPointer(result));
  // Skipping an update that changes nothing refuses nothing.
  if (row == nullptr && changing == nullptr && TRIGGER_FIRED_BY_UPDATE(event->tg_event))
    return PointerGetDatum(event->tg_newtuple);
  for (int column = -1; row != nullptr && (column = bms_next_member(changing, column)) > 0;) {
    if (holds_same(event->tg_trigtuple, row, descriptor, column)) return PointerGetDatum(nullptr);
  }
  return result;
}

// The executor calls a trigger through its entry in ri_TrigFunctions, and fills only empty ones.
void wrap(ResultRelInfo* target, const Trigger& trigger, PGFunction wrapper) {
  auto* wrapped = static_cast<Wrapped*>(palloc(sizeof(Wrapped)));
  fmgr_info(trigger.tgfoid, &wrapped->function);
  wrapped->owner = target->ri_RelationDesc->rd_rel->relowner;
  FmgrInfo& entry = target->ri_TrigFunctions[&trigger - target->ri_TrigDesc->triggers];
  entry = wrapped->function;
  entry.fn_addr = wrapper;
  entry.fn_extra = wrapped;
}

}  // namespace

bool has_user_code(Relation table, int events) {
  return table->rd_rules != nullptr ||
         std::ranges::any_of(triggers_in(table->trigdesc), [&](const Trigger& trigger) {
           return (trigger.tgtype & events) != 0 && trigger.tgenabled != TRIGGER_DISABLED &&
                  RI_FKey_trigger_type(trigger.tgfoid) == RI_TRIGGER_NONE &&
                  !(events == TRIGGER_TYPE_DELETE && is_guard(trigger));
         });
}

bool has_statement_code(Relation table) {
  return table->rd_rules != nullptr ||
         std::ranges::any_of(triggers_in(table->trigdesc),
                             [](const Trigger& trigger) { return !TRIGGER_FOR_ROW(trigger.tgtype); });
}

bool has_uncovered_key(const Plan& plan, Relation table) {
  return std::ranges::any_of(triggers_in(table->trigdesc), [&](const Trigger& trigger) {
    return is_key_action(trigger) && !is_covered(plan, trigger);
  });
}

void edit_triggers(const Plan& plan, ResultRelInfo* target, bool skips_key_triggers) {
  for (Trigger& trigger : triggers_in(target->ri_TrigDesc)) {
    if (skips_key_triggers && (is_covered(plan, trigger) || is_guard(trigger)))
      trigger.tgenabled = TRIGGER_DISABLED;
    // At commit it would run as the session's role, and after the receipt.
    trigger.tgdeferrable = false;
    trigger.tginitdeferred = false;
    if (TRIGGER_TYPE_MATCHES(trigger.tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_BEFORE, TRIGGER_TYPE_UPDATE))
      wrap(target, trigger, skip_if_undone);
  }
}

// Before PostgreSQL 18 a queued trigger runs as whoever empties the queue, which would lend that role
// to every table's owner.
void bind_triggers_to_owner(EState* state, Oid table) {
  ResultRelInfo* target = ExecGetTriggerResultRel(state, table, nullptr);
  for (const Trigger& trigger : triggers_in(target->ri_TrigDesc)) {
    if (RI_FKey_trigger_type(trigger.tgfoid) == RI_TRIGGER_NONE) wrap(target, trigger, run_as_owner);
  }
}

}  // namespace erasure::sweep
