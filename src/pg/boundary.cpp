#include "erasure/pg/boundary.hpp"

#include <new>
#include <optional>
#include <utility>

extern "C" {
#include "utils/guc.h"
#include "utils/memutils.h"
}

namespace erasure::pg {
namespace {

std::string or_empty(const char* text) {
  return text != nullptr ? text : "";
}

char* or_null(std::string& text) {
  return text.empty() ? nullptr : text.data();
}

// Static, so that the longjmp which reports it skips no destructor.
std::optional<Error> leaving;

void send(int level, int code, const char* message, const char* detail, const char* hint) {
  // The statement and its context (a COPY line, bound parameters) may name a subject.
  ereport(level, code != 0 ? errcode(code) : 0, errmsg_internal("%s", message),
          *detail != '\0' ? errdetail_internal("%s", detail) : 0, *hint != '\0' ? errhint("%s", hint) : 0,
          errhidestmt(true), errhidecontext(true));
}

void send_to_server(Error& error) {
  if (!error.from_server) {
    send(ERROR, error.code, error.message.c_str(), error.detail.c_str(), error.hint.c_str());
  }
  ErrorData data{};
  data.elevel = ERROR;
  data.output_to_server = log_min_messages <= ERROR;
  data.output_to_client = true;
  data.hide_stmt = true;
  data.hide_ctx = true;
  data.sqlerrcode = error.code;
  data.message = error.message.data();
  data.detail = or_null(error.detail);
  data.hint = or_null(error.hint);
  data.context = or_null(error.context);
  data.schema_name = or_null(error.schema);
  data.table_name = or_null(error.table);
  data.column_name = or_null(error.column);
  data.constraint_name = or_null(error.constraint);
  ReThrowError(&data);
}

}  // namespace

Error::Error(int code, std::string message, std::string detail, std::string hint)
    : code(code), message(std::move(message)), detail(std::move(detail)), hint(std::move(hint)) {}

Error::Error(const ErrorData& data)
    : code(data.sqlerrcode),
      message(or_empty(data.message)),
      detail(or_empty(data.detail)),
      hint(or_empty(data.hint)),
      from_server(true),
      context(or_empty(data.context)),
      schema(or_empty(data.schema_name)),
      table(or_empty(data.table_name)),
      column(or_empty(data.column_name)),
      constraint(or_empty(data.constraint_name)) {}

std::string Error::sqlstate() const {
  return unpack_sql_state(code);
}

void raise(int code, std::string message, std::string detail, std::string hint) {
  throw Error(code, std::move(message), std::move(detail), std::move(hint));
}

void report(int level, const std::string& message, const std::string& detail, const std::string& hint) {
  call(send, level, 0, message.c_str(), detail.c_str(), hint.c_str());
}

void detail::process_interrupts() {
  call(ProcessInterrupts);
}

void detail::run_guarded(void (*body)(void*), void* closure) {
  // PG_TRY, spelled out so that an exception from the body also restores the handler.
  struct Handler {
    sigjmp_buf* outer = PG_exception_stack;
    ~Handler() { PG_exception_stack = outer; }
  } const handler;
  ErrorContextCallback* const context_stack = error_context_stack;
  const MemoryContext memory = CurrentMemoryContext;

  sigjmp_buf landing;
  if (sigsetjmp(landing, 0) == 0) {
    PG_exception_stack = &landing;
    body(closure);
    return;
  }
  PG_exception_stack = handler.outer;
  error_context_stack = context_stack;
  MemoryContextSwitchTo(memory != ErrorContext ? memory : TopMemoryContext);
  ErrorData* data = CopyErrorData();
  FlushErrorState();
  Error error(*data);
  FreeErrorData(data);
  throw std::move(error);
}

void detail::run_entry(void (*body)(void*), void* closure) {
  try {
    body(closure);
    return;
  } catch (Error& error) {
    leaving = std::move(error);
  } catch (const std::bad_alloc&) {
    leaving.emplace(ERRCODE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    leaving.emplace(ERRCODE_INTERNAL_ERROR, error.what());
  } catch (...) {
    leaving.emplace(ERRCODE_INTERNAL_ERROR, "unknown fault");
  }
  send_to_server(*leaving);
}

}  // namespace erasure::pg
