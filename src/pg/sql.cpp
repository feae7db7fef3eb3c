#include "erasure/pg/sql.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "erasure/pg/compat.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"

extern "C" {
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace erasure::pg {
namespace {

SPIPlanPtr prepare(const std::string& sql, std::vector<Oid>& types) {
  SPIPlanPtr plan = call(SPI_prepare, sql.c_str(), static_cast<int>(types.size()), types.data());
  if (plan == nullptr) raise(ERRCODE_INTERNAL_ERROR, "could not prepare a statement");
  return plan;
}

SPIPlanPtr prepare_once(const std::string& sql, std::vector<Oid>& types) {
  static std::map<std::pair<std::string, std::vector<Oid>>, SPIPlanPtr> plans;
  SPIPlanPtr& plan = plans[{sql, types}];
  if (plan == nullptr) {
    SPIPlanPtr fresh = prepare(sql, types);
    call(SPI_keepplan, fresh);
    plan = fresh;
  }
  return plan;
}

Result copy_result() {
  Result result;
  result.processed = SPI_processed;
  const SPITupleTable* table = SPI_tuptable;
  for (uint64 i = 0; table != nullptr && i < table->numvals; ++i) {
    Row& row = result.rows.emplace_back();
    row.reserve(table->tupdesc->natts);
    for (int column = 1; column <= table->tupdesc->natts; ++column) {
      bool is_null = false;
      const Datum datum = call(SPI_getbinval, table->vals[i], table->tupdesc, column, &is_null);
      row.push_back(Value::copy(TupleDescAttr(table->tupdesc, column - 1)->atttypid, datum, is_null));
    }
  }
  return result;
}

Result execute(const std::string& sql, const Parameters& parameters,
               SPIPlanPtr (*get_plan)(const std::string&, std::vector<Oid>&)) {
  // Parsing and reading toasted results need a snapshot, which a worker does not have otherwise.
  const LatestSnapshot snapshot;
  call(SPI_connect);
  std::vector<Oid> types;
  std::vector<Datum> datums;
  std::string nulls;
  for (const Value& parameter : parameters) {
    types.push_back(parameter.type());
    datums.push_back(parameter.datum());
    nulls += parameter.is_null() ? 'n' : ' ';
  }
  SPIPlanPtr plan = get_plan(sql, types);
  const int status = guard([&] {
    return SPI_execute_snapshot(plan, datums.data(), nulls.c_str(), GetActiveSnapshot(), InvalidSnapshot,
                                false, true, 0);
  });
  if (status < 0) raise(ERRCODE_INTERNAL_ERROR, SPI_result_code_string(status));
  Result result = copy_result();
  call(SPI_finish);
  return result;
}

}  // namespace

Result query(const std::string& sql, const Parameters& parameters) {
  const AsRole role(extension_role());
  const Settings settings(kSafeSearchPath);
  return execute(sql, parameters, prepare_once);
}

Result query_as(Oid role, const std::string& search_path, const std::string& sql,
                const Parameters& parameters, int flags) {
  const AsRole as_role(role, flags);
  const Settings settings(search_path);
  return execute(sql, parameters, prepare);
}

Value call_function(const std::string& signature, Oid role, const std::string& search_path,
                    const Parameters& arguments) {
  const Oid function = find_function(signature);
  if (!OidIsValid(function)) {
    refuse(kMisconfigured, "Registered function " + signature + " does not exist.",
           "Create it again, or repeat the registration that names it.");
  }
  if (role_name(role).empty()) {
    refuse(kMisconfigured, "The role that registered function " + signature + " does not exist.",
           "Repeat the registration that names it.");
  }
  std::vector<std::string> placeholders;
  for (size_t i = 1; i <= arguments.size(); ++i) placeholders.push_back("$" + std::to_string(i));
  const std::string name = quote(guard([&] { return get_namespace_name(get_func_namespace(function)); })) +
                           "." + quote(call(get_func_name, function));
  const char* verb = call(get_func_prokind, function) == PROKIND_PROCEDURE ? "CALL " : "SELECT ";
  return query_as(role, search_path, verb + name + "(" + join(placeholders) + ")", arguments).scalar();
}

std::string checked_function(Oid function, const std::vector<Oid>& argument_types, Oid result_type,
                             const char* what) {
  Oid* types = nullptr;
  int count = 0;
  const Oid result = call(get_func_signature, function, &types, &count);
  std::string signature = function_signature(function);
  if (!std::equal(types, types + count, argument_types.begin(), argument_types.end()) ||
      (OidIsValid(result_type) && result != result_type) || call(get_func_retset, function)) {
    std::vector<std::string> names;
    names.reserve(argument_types.size());
    for (const Oid type : argument_types) names.push_back(call(format_type_be, type));
    raise(ERRCODE_INVALID_FUNCTION_DEFINITION, signature + " cannot be the " + what + " function",
          "It must take (" + join(names) + ") and return one " +
              (OidIsValid(result_type) ? call(format_type_be, result_type) : "value or none") + ".");
  }
  if (!call(compat::may_execute, GetUserId(), function)) {
    raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for function " + signature);
  }
  return signature;
}

}  // namespace erasure::pg
