// What a store resource names: a prefix, an object, the keys in a column, or an index's documents.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "erasure/net/service.hpp"

namespace erasure::net {

// The root row's columns in their text form; nullopt is NULL.
using ColumnValues = std::map<std::string, std::optional<std::string>>;

class Target {
 public:
  // `kind` is that of the resource's service, or nullopt if it has none. Throws InvalidSetting, also for a
  // target that could match another's data.
  static Target parse(std::optional<Kind> kind, std::string_view json);

  // The {column} names that render needs, each once.
  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }

  // As the user wrote them; the caller checks them against the catalog and the interval type.
  [[nodiscard]] std::optional<std::string> keys_from() const { return member("keys_from"); }
  [[nodiscard]] std::optional<std::string> expires_after() const { return member("expires_after"); }

  // The target with its columns filled in, as JSON for Purge and DeleteObjects. It may hold a subject. Throws
  // InvalidSetting for a value that is NULL, empty, or could match another's data.
  [[nodiscard]] std::string render(const ColumnValues& values) const;

 private:
  [[nodiscard]] std::optional<std::string> member(const std::string& name) const;

  std::optional<Kind> kind_;
  std::map<std::string, std::string> members_;
  std::vector<std::string> columns_;
};

}  // namespace erasure::net
