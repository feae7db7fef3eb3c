#include "erasure/pg/session.hpp"

#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid_d.h"
#include "utils/guc.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"
}

namespace erasure::pg {
namespace {

void run_in_subtransaction(const std::function<void()>& body, void (*finish)()) {
  const MemoryContext memory = CurrentMemoryContext;
  const ResourceOwner owner = CurrentResourceOwner;
  const auto leave = [&](void (*how)()) {
    call(how);
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
  };
  call(BeginInternalSubTransaction, nullptr);
  MemoryContextSwitchTo(memory);
  try {
    body();
  } catch (...) {
    leave(RollbackAndReleaseCurrentSubTransaction);
    throw;
  }
  leave(finish);
}

}  // namespace

Oid extension_role() {
  return BOOTSTRAP_SUPERUSERID;
}

std::string recorded_search_path() {
  List* schemas = NIL;
  guard([&] { SplitIdentifierString(pstrdup(namespace_search_path), ',', &schemas); });
  std::string path;
  for (int i = 0; i < list_length(schemas); ++i) {
    const std::string schema = static_cast<const char*>(list_nth(schemas, i));
    if (schema.empty() || schema == "pg_temp") continue;
    path += quote(schema == "$user" ? role_name(GetUserId()) : schema) + ", ";
  }
  return path + "pg_temp";
}

AsRole::AsRole(Oid role, int flags) {
  GetUserIdAndSecContext(&outer_role_, &outer_flags_);
  // Row security is lifted only for the role that asks for it.
  SetUserIdAndSecContext(role, (outer_flags_ & ~SECURITY_NOFORCE_RLS) | SECURITY_LOCAL_USERID_CHANGE | flags);
}

AsRole::~AsRole() {
  SetUserIdAndSecContext(outer_role_, outer_flags_);
}

Settings::Settings() : level_(NewGUCNestLevel()) {}

Settings::Settings(const std::string& search_path) : Settings() {
  if (search_path != namespace_search_path) set("search_path", search_path);
}

Settings::~Settings() noexcept(false) {
  if (!unwinding_) call(AtEOXact_GUC, false, level_);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): valid only while the level is open
void Settings::set(const char* name, const std::string& value) {
  call(set_config_option, name, value.c_str(), PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

LatestSnapshot::LatestSnapshot() {
  guard([] {
    CommandCounterIncrement();
    PushCopiedSnapshot(GetLatestSnapshot());
  });
}

LatestSnapshot::~LatestSnapshot() noexcept(false) {
  if (!unwinding_) call(PopActiveSnapshot);
}

void subtransaction(const std::function<void()>& body) {
  run_in_subtransaction(body, ReleaseCurrentSubTransaction);
}

std::optional<Error> trial(const std::function<void()>& body) {
  try {
    run_in_subtransaction(body, RollbackAndReleaseCurrentSubTransaction);
  } catch (const Error& error) {
    if (is_transient(error)) throw;
    return error;
  }
  return std::nullopt;
}

}  // namespace erasure::pg
