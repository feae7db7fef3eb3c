#include <unordered_set>

#include "erasure/catalog/registry.hpp"
#include "erasure/pg/names.hpp"

extern "C" {
#include "utils/inval.h"
#include "utils/syscache.h"
}

namespace erasure::catalog {
namespace {

uint64_t current_generation = 1;
std::unordered_set<Oid> watched_tables;
std::unordered_set<Oid> constrained_tables;
// The server announces a changed constraint before its table, and does not say which table it is on.
bool constraint_changed = false;

void on_table_change(Datum /*unused*/, Oid table) noexcept {
  if (!OidIsValid(table) || watched_tables.contains(table) ||
      (constraint_changed && constrained_tables.contains(table))) {
    ++current_generation;
    constraint_changed = false;
  }
}

void on_constraint_change(Datum /*unused*/, int /*cache*/, uint32 /*hash*/) noexcept {
  constraint_changed = true;
}

void on_role_change(Datum /*unused*/, int /*cache*/, uint32 /*hash*/) noexcept {
  ++current_generation;
}

Oid registry_table() {
  return pg::extension_relation("root_entries");
}

}  // namespace

uint64_t generation() {
  static bool listening = false;
  static uint64_t registry_watched_in = 0;
  if (!listening) {
    pg::guard([] {
      CacheRegisterRelcacheCallback(on_table_change, 0);
      CacheRegisterSyscacheCallback(CONSTROID, on_constraint_change, 0);
      CacheRegisterSyscacheCallback(AUTHOID, on_role_change, 0);
      CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, on_role_change, 0);
    });
    listening = true;
  }
  pg::call(AcceptInvalidationMessages);
  if (registry_watched_in != current_generation) {
    // The table is a new one after DROP and CREATE EXTENSION. While there is none, nothing may be cached.
    const Oid registry = registry_table();
    if (!OidIsValid(registry)) return ++current_generation;
    watch(registry);
    registry_watched_in = current_generation;
  }
  return current_generation;
}

void watch(Oid table) {
  watched_tables.insert(table);
}

void watch_constraints(Oid table) {
  constrained_tables.insert(table);
}

void invalidate() {
  if (const Oid registry = registry_table(); OidIsValid(registry))
    pg::call(CacheInvalidateRelcacheByRelid, registry);
}

}  // namespace erasure::catalog
