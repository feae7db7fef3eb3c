// What a client can be asked to do, and how it ends. Every task can be repeated. All text is UTF-8.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace erasure::net {

// Changes nothing. Ends as kDone if the service is reachable and takes the credentials.
struct Probe {};

struct DeleteAccount {
  std::string subject;
};

// Removes all that a target names, or tells a webhook to.
struct Purge {
  std::string target;  // from Target::render
  // The rest is for webhooks.
  std::string scope;      // subject or workspace
  std::string key;        // the subject or the workspace
  std::string operation;  // delete or reset
  std::string participant;
};

// Removes every version of exactly these objects. With no keys, checks the bucket and the credentials.
struct DeleteObjects {
  std::string target;  // from Target::render of a keys_from target
  std::vector<std::string> keys;
};

struct Task {
  std::int64_t id = 0;  // the caller's; returned in the outcome
  std::string service;
  std::string operation_id;
  std::variant<Probe, DeleteAccount, Purge, DeleteObjects> work;
  // The outcome comes within this time of submit. Keep it below the lease and above the service's timeout.
  std::chrono::milliseconds time_limit = std::chrono::seconds(60);
};

enum class Status : std::uint8_t {
  kDone,       // deleted, on the provider's own proof
  kAbsent,     // the provider proved that there was nothing to delete
  kMore,       // no fault, but not finished: submit it again after `wait`
  kThrottled,  // submit it again after `wait`; not an attempt
  kRetry,      // a passing fault: back off, for `wait` at least
  kBlocked,    // a missing secret or a locked object; not an attempt, and it may mend at any time
  kPermanent,  // an operator must act
};

struct Outcome {
  std::int64_t id = 0;
  Status status = Status::kPermanent;
  // A short word such as timeout or http_403, and a sentence for the operator, which may be empty. Neither
  // holds a subject, a secret or a reply's text.
  std::string error_class;
  std::string detail;
  std::chrono::milliseconds wait{0};
  // The objects or documents that this task removed, whatever its status.
  std::int64_t processed = 0;
  // Of DeleteObjects: the keys confirmed gone, whatever its status. Leave them out of the next task.
  std::vector<std::string> gone_keys;
};

}  // namespace erasure::net
