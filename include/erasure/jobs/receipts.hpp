// The receipts table. Every read sees the latest commit at any isolation level, and needs no privilege.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "erasure/core/crypto.hpp"
#include "erasure/jobs/jobs.hpp"
#include "erasure/jobs/operation_id.hpp"

namespace erasure::jobs {

enum class ReceiptStatus : std::uint8_t { kPending, kCompleted, kFailed, kCancelled };

struct Receipt {
  OperationId operation_id{};
  std::string scope;
  std::string kind;
  ReceiptStatus status = ReceiptStatus::kPending;
  core::Digest key_hash{};
  std::optional<Instant> completed_at;
  bool uncommitted = false;  // this transaction wrote it, so no worker can act on it yet
};

// What an operation did to one table.
struct Count {
  std::string relation;  // qualified and quoted
  std::string action;    // a rule's action; delete and delete_orphaned_parent add to rows_deleted
  std::int64_t rows = 0;
  std::string legal_basis{};
};

// How work outside the database ended.
struct ServiceOutcome {
  static constexpr std::string_view kDeleted = "deleted";
  static constexpr std::string_view kAlreadyAbsent = "already_absent";
  static constexpr std::string_view kStillInUse = "still_in_use";
  static constexpr std::string_view kResolvedByHand = "resolved_by_hand";

  std::string service;  // empty for a step that calls none
  std::string_view outcome;
  std::string resource{};
  std::optional<std::int64_t> processed{};
  std::string reason{};  // the admin's, for kResolvedByHand
};

struct NewOperation {
  OperationId operation_id = new_operation_id();
  std::string_view scope;  // subject or workspace
  std::string_view kind;   // erase, provision, reset or delete
  core::Digest key_hash{};
  std::optional<core::Digest> idempotency_hash{};
  std::vector<Count> counts{};
  std::vector<NewJob> jobs{};
};

// Writes the receipt and its jobs, and has the commit wake the worker. With no jobs, the receipt is
// completed. Raises RE003 if another transaction has taken the idempotency hash, waiting for its end if need
// be.
Receipt create_operation(const NewOperation& operation);

std::optional<Receipt> find_receipt(const OperationId& id);
std::optional<Receipt> find_by_idempotency_hash(const core::Digest& hash);

// Raises 42704 if there is none.
Receipt require_receipt(const OperationId& id);

// Raises RE003.
[[noreturn]] void raise_idempotency_conflict();

// {"status", "operationId"}, with "completedAt" once completed, as a jsonb Datum.
std::uintptr_t to_jsonb(const Receipt& receipt);

// These three add to an unfinished receipt. Counts of the same relation, action and legal basis are summed.
void add_counts(const OperationId& id, std::span<const Count> counts);
void add_jobs(const OperationId& id, std::span<const NewJob> jobs);
void add_outcome(const OperationId& id, const ServiceOutcome& outcome);

// Deletes an unfinished operation's jobs and marks it cancelled; false if it had ended. A step of it that is
// under way is rolled back.
bool cancel_operation(const OperationId& id);

}  // namespace erasure::jobs
