#include <algorithm>

#include "erasure/core/text.hpp"
#include "erasure/fence/argument.hpp"
#include "erasure/fence/key.hpp"
#include "erasure/jobs/receipts.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/sql.hpp"
#include "erasure/worker/process.hpp"
#include "erasure/worker/resolve.hpp"

namespace erasure {
namespace {

jobs::OperationId operation_argument(const pg::Call& call, int position) {
  return jobs::to_operation_id(call.datum(position, "operation_id"));
}

}  // namespace

ERASURE_FUNCTION(erasure_status) {
  const fence::Key subject =
      fence::canonical_key(catalog::Scope::subject, fence::name_argument(call, 0, "subject"));
  const std::vector<core::Digest> hashes = fence::hashes_of(subject);
  const auto receipt = call.is_null(1) ? std::nullopt : jobs::find_receipt(operation_argument(call, 1));
  if (!receipt || std::ranges::count(hashes, receipt->key_hash) == 0) return call.result(pg::Value::null());
  return jobs::to_jsonb(*receipt);
}

ERASURE_FUNCTION(erasure_operation_ids) {
  const catalog::Scope scope = catalog::parse_scope(call.keyword(0, "scope"));
  std::vector<pg::Value> hashes;
  for (const core::Digest& hash : fence::hashes_of(fence::canonical_key(scope, call.text(1, "key")))) {
    hashes.push_back(pg::Value::bytea(core::as_bytes(hash)));
  }
  // The fence also knows those who were erased along with another.
  return call.result(
      pg::query(R"(SELECT ARRAY(SELECT operation_id FROM erasure.receipts WHERE key_hash = ANY ($1)
                                               UNION SELECT operation_id FROM erasure.fences WHERE key_hash = ANY ($1)))",
                {pg::Value::array(BYTEAOID, hashes)})
          .scalar());
}

ERASURE_FUNCTION(erasure_retry) {
  const jobs::OperationId id = operation_argument(call, 0);
  jobs::retry(id);
  return jobs::to_jsonb(jobs::require_receipt(id));
}

ERASURE_FUNCTION(erasure_resolve) {
  constexpr size_t kMaxReasonBytes = 1000;
  const jobs::OperationId id = operation_argument(call, 0);
  const std::string reason(core::trim(call.text(1, "reason")));
  if (reason.empty() || reason.size() > kMaxReasonBytes) {
    pg::bad_argument("reason must be 1 to " + std::to_string(kMaxReasonBytes) + " bytes long");
  }
  worker::resolve(id, reason);
  return jobs::to_jsonb(jobs::require_receipt(id));
}

ERASURE_FUNCTION(erasure_worker_alive) {
  return call.result(worker::launcher_is_alive());
}

}  // namespace erasure
