#include "erasure/pg/function.hpp"

#include <vector>

#include "erasure/core/text.hpp"
#include "erasure/pg/memory.hpp"

extern "C" {
#include "commands/event_trigger.h"
#include "datatype/timestamp.h"
#include "funcapi.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"
}

namespace erasure::pg {

Oid Call::type(int position) const {
  return guard([&] {
    // A call by the protocol's fast path has no expression.
    if (info->flinfo->fn_expr != nullptr) return get_fn_expr_argtype(info->flinfo, position);
    Oid* declared = nullptr;
    int count = 0;
    get_func_signature(info->flinfo->fn_oid, &declared, &count);
    return declared[position];
  });
}

Datum Call::datum(int position, const char* name) const {
  if (is_null(position)) raise(ERRCODE_NULL_VALUE_NOT_ALLOWED, std::string(name) + " must not be NULL");
  return info->args[position].value;
}

std::string Call::text(int position, const char* name) const {
  return std::string(bytes_of(datum(position, name)));
}

int64_t Call::interval_micros(int position, const char* name) const {
  const auto* interval = reinterpret_cast<const Interval*>(DatumGetPointer(datum(position, name)));
  const int64_t days = int64_t{interval->month} * DAYS_PER_MONTH + interval->day;
  int64_t micros = 0;
  if (__builtin_mul_overflow(days, USECS_PER_DAY, &micros) ||
      __builtin_add_overflow(micros, interval->time, &micros)) {
    raise(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, std::string(name) + " is out of range");
  }
  return micros;
}

std::string Call::keyword(int position, const char* name) const {
  return core::to_lower(core::trim(text(position, name)));
}

Value Call::value(int position) const {
  return Value::copy(type(position), info->args[position].value, is_null(position));
}

std::string Call::trimmed_or_empty(int position) const {
  return is_null(position) ? "" : std::string(core::trim(text(position, "")));
}

Node* Call::statement() const {
  if (!CALLED_AS_EVENT_TRIGGER(info))
    raise(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED, "function must be called by an event trigger");
  return reinterpret_cast<EventTriggerData*>(info->context)->parsetree;
}

Datum Call::result(const Value& value) const {
  info->isnull = value.is_null();
  return value.datum();
}

void Call::begin_rows() const {
  call(InitMaterializedSRF, info, MAT_SRF_USE_EXPECTED_DESC);
}

void Call::add_row(std::initializer_list<Value> cells) const {
  const ScratchMemory scratch;
  std::vector<Datum> datums;
  std::vector<char> nulls;
  for (const Value& cell : cells) {
    datums.push_back(cell.datum());
    nulls.push_back(static_cast<char>(cell.is_null()));
  }
  auto* set = reinterpret_cast<ReturnSetInfo*>(info->resultinfo);
  call(tuplestore_putvalues, set->setResult, set->setDesc, datums.data(),
       reinterpret_cast<bool*>(nulls.data()));
}

}  // namespace erasure::pg
