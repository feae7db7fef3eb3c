// What a sweep leaves to be done after its commit: participants, stores, and the objects of deleted rows.
#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "erasure/fence/key.hpp"
#include "erasure/operations/object_keys.hpp"
#include "erasure/operations/run.hpp"

namespace erasure::operations {

// Follows one sweep or one batch. Pass taps() to it, and call finish() after it. With no participants it
// runs no statement.
class FollowUp : pg::Pinned {
 public:
  // `own` is the run whose batch this is. It sees to its own root row, and to the queued object keys.
  FollowUp(const jobs::OperationId& operation, const catalog::PlanPtr& plan, const Run* own = nullptr);

  std::vector<sweep::Tap> taps();

  // The runs to add to the operation, given all that the sweep fenced. Raises RE004 if a workspace's rows
  // have gone before a participant's purge function could run.
  std::vector<Run> finish(const std::set<fence::Key>& fenced);

  bool queued_keys() const { return keys_run_.has_value(); }

 private:
  std::vector<Run> runs_for(catalog::Scope scope, const std::vector<fence::Key>& names) const;

  jobs::OperationId operation_;
  catalog::PlanPtr plan_;
  const Run* own_;
  std::shared_ptr<const Participants> participants_;
  ObjectKeyCollector keys_;
  std::optional<int64_t> keys_run_;
  std::array<std::set<net::ColumnValues>, 2> root_rows_;  // by scope
};

// The runs behind erase_subject(in_batches => true), whose fence is up. Raises RE004 if something would
// block them.
std::vector<Run> purge_subject_in_batches(const jobs::OperationId& operation, const fence::Key& subject,
                                          const sweep::Account& account);

}  // namespace erasure::operations
