#include "erasure/fence/holds.hpp"

#include "erasure/fence/cached.hpp"
#include "erasure/fence/fences.hpp"
#include "erasure/fence/hash_lookup.hpp"
#include "erasure/fence/locks.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::fence {
namespace {

constexpr int kIdColumn = 0;
constexpr int kReleasedColumn = 2;

constinit OwnRelation holds_table("holds");

constexpr const char* kHoldHint = "erasure.holds says why, and erasure.release_hold() ends it.";

// The hold's own reason may say who or why, so it is left out.
std::string describe(const std::string& scope, const std::string& hold_id) {
  return "A " + scope + " is under hold " + hold_id + ".";
}

}  // namespace

std::string place_hold(const Key& key, const std::string& reason) {
  // This waits for an erasure or a batch that is under way, and makes the next one wait.
  lock_exclusive(key);
  const std::vector<Fence> fences = find_fences(key);
  std::vector<pg::Value> halted;
  for (const Fence& fence : fences) {
    // A purge can still be halted. Any other erasure has left nothing to hold.
    if (!is_purging(fence)) refuse_fenced(key.scope);
    halted.push_back(as_value(fence.operation_id));
  }
  return pg::query(
             "INSERT INTO erasure.holds (key_hash, scope, reason, placed_by, halted_operations) "
             "VALUES ($1, $2, $3, $4, $5) RETURNING hold_id",
             {pg::Value::bytea(core::as_bytes(hash_of(key))), name_of(key.scope), reason,
              pg::role_name(GetOuterUserId()), pg::Value::array(UUIDOID, halted)})
      .scalar()
      .text();
}

void release_hold(const std::string& hold_id) {
  const pg::Result released = pg::query(
      "UPDATE erasure.holds SET released_at = coalesce(released_at, clock_timestamp()), "
      "released_by = coalesce(released_by, $2) WHERE hold_id = $1",
      {pg::Value::uuid(hold_id), pg::role_name(GetOuterUserId())});
  if (released.processed == 0) {
    pg::raise(ERRCODE_UNDEFINED_OBJECT, "hold " + hold_id + " does not exist", {},
              "erasure.holds lists them.");
  }
}

std::optional<std::string> hold_reason(const Key& key) {
  lock_shared(key);
  std::optional<std::string> reason;
  visit_rows(holds_table.oid(), hashes_of(key),
             [&](const core::Digest& /*hash*/, const TupleTableSlot& hold) {
               if (!hold.tts_isnull[kReleasedColumn]) return;
               reason = describe(name_of(key.scope), pg::to_text(UUIDOID, hold.tts_values[kIdColumn]));
             });
  return reason;
}

void refuse_if_held(const Key& key) {
  if (const auto reason = hold_reason(key)) pg::refuse(pg::kBlocked, *reason, kHoldHint);
}

std::string holds_in_force() {
  return pg::query("SELECT count(*) || ' ' || max(placed_at) FROM erasure.holds WHERE released_at IS NULL")
      .scalar()
      .text();
}

std::map<jobs::OperationId, std::string> halted_operations() {
  std::map<jobs::OperationId, std::string> reasons;
  for (const pg::Row& row :
       pg::query(R"(SELECT unnest(halted_operations), scope, hold_id::text FROM erasure.holds
                                         WHERE released_at IS NULL AND halted_operations <> '{}')")) {
    reasons[jobs::to_operation_id(row[0].datum())] = describe(row[1].text(), row[2].text()) + " " + kHoldHint;
  }
  return reasons;
}

void refuse_if_halted(const jobs::OperationId& operation) {
  const auto halted = halted_operations();
  if (const auto hold = halted.find(operation); hold != halted.end())
    pg::refuse(pg::kBlocked, hold->second, {});
}

}  // namespace erasure::fence
