// The calls that change participants and their resources.
#pragma once

#include <string>
#include <vector>

#include "erasure/catalog/registry.hpp"

namespace erasure::operations {

struct NewParticipant {
  std::string name;
  catalog::Scope scope = catalog::Scope::workspace;
  std::vector<std::string> after;
  Oid provision = InvalidOid;
  Oid verify = InvalidOid;
  Oid purge = InvalidOid;
};

struct NewTableResource {
  std::string participant;
  Oid table = InvalidOid;
  std::string on_reset;
  std::string condition;
  bool drains = false;
};

struct NewStoreResource {
  std::string participant;
  std::string service;  // empty for what expires by itself
  std::string target;
  std::string on_reset;
};

void register_participant(const NewParticipant& participant);
void add_table_resource(const NewTableResource& resource);
void add_store_resource(const NewStoreResource& resource);

// These return whether there was one.
bool drop_participant(const std::string& name);
bool drop_table_resource(const std::string& participant, const std::string& table_name);
bool drop_store_resource(const std::string& participant, const std::string& service,
                         const std::string& target);

// Raises unless the name of a participant or a policy has a sensible length.
void check_name(const std::string& name, const char* what);

}  // namespace erasure::operations
