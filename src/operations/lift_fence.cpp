#include "erasure/operations/lift_fence.hpp"

#include "erasure/fence/fences.hpp"
#include "erasure/fence/locks.hpp"
#include "erasure/fence/root_rows.hpp"
#include "erasure/jobs/receipts.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"

namespace erasure::operations {

void lift_fence(const fence::Key& subject, const std::string& reason) {
  fence::lock_exclusive(subject);
  for (const fence::Fence& fence : fence::find_fences(subject)) {
    // Its remaining jobs would delete whatever the person brings back.
    const auto receipt = jobs::find_receipt(fence.operation_id);
    if (receipt && receipt->status != jobs::ReceiptStatus::kCompleted &&
        receipt->status != jobs::ReceiptStatus::kCancelled) {
      pg::refuse(pg::kBlocked, "Erasure " + jobs::to_string(fence.operation_id) + " has not completed.",
                 "erasure.operations says what it is waiting for.");
    }
    pg::query(R"(
        INSERT INTO erasure.lifted_fences (key_hash, operation_id, key_generation, fenced_at, lifted_by, reason)
        SELECT key_hash, operation_id, key_generation, created_at, $3, $4
        FROM erasure.fences WHERE key_hash = $1 AND operation_id = $2
        ON CONFLICT DO NOTHING)",
              {pg::Value::bytea(core::as_bytes(fence.hash)), fence::as_value(fence.operation_id),
               pg::role_name(GetOuterUserId()), reason});
  }
  if (!fence::is_fenced(subject)) pg::report(NOTICE, "the subject is not fenced");
  drop_all_fences(subject);
}

// Linked values keep their fences, which yield to a live root row in any case.
void drop_all_fences(const fence::Key& subject) {
  std::vector<fence::Key> keys{subject};
  const auto layout = fence::layout_of(subject.scope);
  if (!layout->frozen_columns.empty() && layout->root->subject_from.terms.empty()) {
    for (const fence::RootRow& row : fence::find_by_key(*layout, subject.text))
      keys.push_back(row.tombstone());
  }
  for (const fence::Key& key : keys) {
    for (const fence::Fence& fence : fence::find_fences(key)) fence::drop_fence(key, fence.operation_id);
  }
}

}  // namespace erasure::operations
