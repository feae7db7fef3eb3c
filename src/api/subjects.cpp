#include "erasure/core/text.hpp"
#include "erasure/fence/argument.hpp"
#include "erasure/fence/holds.hpp"
#include "erasure/insight/preview.hpp"
#include "erasure/operations/erase_subject.hpp"
#include "erasure/operations/lift_fence.hpp"
#include "erasure/pg/errors.hpp"

namespace erasure {
namespace {

std::string reason_argument(const pg::Call& call, int position) {
  std::string reason = call.text(position, "reason");
  if (core::trim(reason).empty()) pg::bad_argument("reason must not be empty");
  return reason;
}

}  // namespace

ERASURE_FUNCTION(erasure_erase_subject) {
  const std::string subject = fence::name_argument(call, 0, "subject");
  insight::refuse_misspelt_name(catalog::Scope::subject, subject);
  const auto key = call.is_null(1) ? std::nullopt : std::optional(call.text(1, "idempotency_key"));
  return jobs::to_jsonb(operations::erase_subject(subject, key, call.boolean(2, "in_batches")));
}

ERASURE_FUNCTION(erasure_lift_fence) {
  const auto subject =
      fence::canonical_key(catalog::Scope::subject, fence::name_argument(call, 0, "subject"));
  operations::lift_fence(subject, reason_argument(call, 1));
  return pg::Call::nothing();
}

ERASURE_FUNCTION(erasure_place_hold) {
  const catalog::Scope scope = catalog::parse_scope(call.keyword(0, "scope"));
  const fence::Key key = fence::canonical_key(scope, fence::name_argument(call, 1, "key"));
  insight::refuse_misspelt_name(scope, key.text);
  return call.result(pg::Value::uuid(fence::place_hold(key, reason_argument(call, 2))));
}

ERASURE_FUNCTION(erasure_release_hold) {
  fence::release_hold(pg::to_text(UUIDOID, call.datum(0, "hold_id")));
  return pg::Call::nothing();
}

}  // namespace erasure
