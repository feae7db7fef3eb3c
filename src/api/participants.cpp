#include "erasure/core/text.hpp"
#include "erasure/operations/participant_setup.hpp"
#include "erasure/operations/retention.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/function.hpp"

namespace {

namespace operations = erasure::operations;
namespace pg = erasure::pg;

std::string name_at(const pg::Call& call, int position, const char* argument) {
  return std::string(erasure::core::trim(call.text(position, argument)));
}

std::string json_at(const pg::Call& call, int position, const char* argument) {
  return pg::to_text(JSONBOID, call.datum(position, argument));
}

}  // namespace

ERASURE_FUNCTION(erasure_register_participant) {
  operations::NewParticipant participant{.name = name_at(call, 0, "name"),
                                         .scope = erasure::catalog::parse_scope(call.keyword(1, "scope")),
                                         .after = {},
                                         .provision = call.oid_or_invalid(3),
                                         .verify = call.oid_or_invalid(4),
                                         .purge = call.oid_or_invalid(5)};
  const pg::Value after = call.value(2);
  for (const pg::Value& name : after.elements()) {
    if (name.is_null()) pg::bad_argument("after must not hold NULL");
    participant.after.emplace_back(erasure::core::trim(name.text()));
  }
  operations::register_participant(participant);
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_add_table_resource) {
  operations::add_table_resource({.participant = name_at(call, 0, "participant"),
                                  .table = call.oid(1, "relation"),
                                  .on_reset = call.keyword(2, "on_reset"),
                                  .condition = call.trimmed_or_empty(3),
                                  .drains = call.boolean(4, "drains")});
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_add_store_resource) {
  operations::add_store_resource({.participant = name_at(call, 0, "participant"),
                                  .service = call.trimmed_or_empty(1),
                                  .target = json_at(call, 2, "target"),
                                  .on_reset = call.keyword(3, "on_reset")});
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_drop_participant) {
  return call.result(operations::drop_participant(name_at(call, 0, "name")));
}

ERASURE_FUNCTION(erasure_drop_table_resource) {
  return call.result(
      operations::drop_table_resource(name_at(call, 0, "participant"), name_at(call, 1, "relation")));
}

ERASURE_FUNCTION(erasure_drop_store_resource) {
  return call.result(operations::drop_store_resource(name_at(call, 0, "participant"),
                                                     call.trimmed_or_empty(1), json_at(call, 2, "target")));
}

ERASURE_FUNCTION(erasure_add_retention_policy) {
  operations::add_retention_policy(name_at(call, 0, "name"), call.oid(1, "relation"),
                                   name_at(call, 2, "condition"));
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_drop_retention_policy) {
  return call.result(operations::drop_retention_policy(name_at(call, 0, "name")));
}
