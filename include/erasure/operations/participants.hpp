// Participants and their resources, checked against the catalog and cached per backend.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "erasure/catalog/plan.hpp"
#include "erasure/core/ordering.hpp"
#include "erasure/net/target.hpp"
#include "erasure/pg/value.hpp"
#include "erasure/sweep/purge.hpp"

namespace erasure::operations {

struct Resource {
  std::string id;
  std::string label;  // as the inventory shows it
  bool cleared_on_reset = false;
  // Why it cannot be used: raised as it is at registration, and as RE006 after a migration.
  std::optional<pg::Error> problem;
};

struct TableResource : Resource {
  sweep::Share share;
  bool drains = false;
};

struct StoreResource : Resource {
  std::string service;  // empty for what expires by itself
  net::Target target;
  std::vector<std::string> columns;  // the root's exact names for target.columns()
  // Of a keys_from target: one term, of a text type or text[]. The table is invalid once it is dropped.
  std::optional<catalog::Key> keys;
  std::vector<catalog::Key> heirs_keys;  // the same, for each heir and former partition of that table
  std::string place;       // of a keys_from target: equal for the same bucket of the same service
  std::string bucket_url;  // the same, but also equal where two services have one address
};

struct Participant {
  std::string name;
  catalog::Scope scope = catalog::Scope::workspace;
  std::vector<std::string> after;
  bool goes_last = false;
  // Signatures, each empty if there is no such function.
  std::string provision;
  std::string verify;
  std::string purge;
  Oid registered_by = InvalidOid;
  std::string search_path;
  std::vector<TableResource> tables;  // children first
  std::vector<StoreResource> stores;
};

struct ScopeParticipants {
  std::vector<Participant> in_order;  // of a purge
  core::TableDependencies dependencies;
  std::optional<pg::Error> contradiction;
  std::set<std::string> root_columns;  // those that targets name
};

struct Participants {
  std::array<ScopeParticipants, 2> scopes;
  uint64_t generation = 0;

  const ScopeParticipants& of(catalog::Scope scope) const { return scopes.at(static_cast<size_t>(scope)); }
  // Raises RE006 if a migration has left one of the scope's stale.
  const ScopeParticipants& usable(catalog::Scope scope) const;
};

// Visits the keys_from resources whose table still exists, once for it and once for each of its heirs.
template <typename Visit>
void for_each_keys_store(const ScopeParticipants& scope, Visit visit) {
  for (const Participant& participant : scope.in_order) {
    for (const StoreResource& store : participant.stores) {
      if (store.keys && OidIsValid(store.keys->table)) visit(participant, store, *store.keys);
      for (const catalog::Key& key : store.heirs_keys) visit(participant, store, key);
    }
  }
}

std::shared_ptr<const Participants> participants();

// Not cached, so it has this transaction's latest changes.
Participants load_participants();

// Inheritance children, at any depth. A query on their parent reads them, so what is set on it covers them.
std::vector<Oid> heirs_of(Oid table);

// Those, and the tables of an entry's `detached` with their own heirs. Some may be another table's
// partitions.
std::vector<Oid> heirs_of(Oid table, const pg::Value& detached);

// Raises the RE006 for a resource that has a problem.
[[noreturn]] void refuse_stale(const Participant& participant, const Resource& resource);

// Checks a target against its service's kind. The service may be empty.
net::Target parse_target(const std::string& service_kind, const std::string& json);

}  // namespace erasure::operations
