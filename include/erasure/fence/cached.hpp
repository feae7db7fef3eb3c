#pragma once

#include <cstdint>
#include <memory>

#include "erasure/catalog/registry.hpp"
#include "erasure/pg/names.hpp"

namespace erasure::fence {

// A value that is built again after any change to the set-up or the schema.
template <typename T>
class Cached {
 public:
  // Copy the pointer to keep the value across anything that may take a lock.
  template <typename Build>
  const std::shared_ptr<const T>& get(Build build) {
    const uint64_t now = catalog::generation();
    if (value_ == nullptr || now != generation_) {
      value_ = std::make_shared<const T>(build());
      generation_ = now;
    }
    return value_;
  }

  void forget() { value_.reset(); }

 private:
  std::shared_ptr<const T> value_;
  uint64_t generation_ = 0;
};

// The OID of one of the extension's relations.
class OwnRelation {
 public:
  constexpr explicit OwnRelation(const char* name) : name_(name) {}

  Oid oid() {
    return *oid_.get([&] { return pg::extension_relation(name_); });
  }

 private:
  const char* name_;
  Cached<Oid> oid_;
};

}  // namespace erasure::fence
