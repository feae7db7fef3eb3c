// Scope guards for who runs code, under which settings, and in which subtransaction.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "erasure/pg/boundary.hpp"

namespace erasure::pg {

// The extension's own SQL resolves names on this path alone.
inline constexpr const char* kSafeSearchPath = "pg_catalog, pg_temp";

// The role that reads and writes the extension's own tables.
Oid extension_role();

// The session's search_path, in a form that means the same for any role: "$user" is spelled out, and
// temporary objects come last.
std::string recorded_search_path();

// Runs as another role, like a SECURITY DEFINER function. Restrictions in force stay in force.
class AsRole : Pinned {
 public:
  // `flags` adds SECURITY_RESTRICTED_OPERATION or SECURITY_NOFORCE_RLS.
  explicit AsRole(Oid role, int flags = 0);
  ~AsRole();

 private:
  Oid outer_role_ = InvalidOid;
  int outer_flags_ = 0;
};

// Changes settings until the end of the scope, and then undoes those that called code changed as well.
class Settings : Pinned {
 public:
  Settings();
  explicit Settings(const std::string& search_path);
  ~Settings() noexcept(false);

  void set(const char* name, const std::string& value);

 private:
  Unwinding unwinding_;
  int level_;
};

// Makes the latest snapshot, with this transaction's changes so far, the active one.
class LatestSnapshot : Pinned {
 public:
  LatestSnapshot();
  ~LatestSnapshot() noexcept(false);

 private:
  Unwinding unwinding_;
};

// Runs `body` in a subtransaction. If it throws, its work is rolled back and the exception goes on,
// so the caller may catch it and continue.
void subtransaction(const std::function<void()>& body);

// Runs `body` in a subtransaction that always rolls back, which also releases its locks. Returns its
// error, unless that is transient and says nothing about the body.
std::optional<Error> trial(const std::function<void()>& body);

}  // namespace erasure::pg
