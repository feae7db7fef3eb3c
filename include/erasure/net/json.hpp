// Reads JSON whose shape is not trusted: whatever is missing or of another type is simply absent.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace erasure::net {

class Json {
 public:
  Json() = default;

  // Absent if the text is malformed or nested too deeply.
  static Json parse(std::string_view text);

  [[nodiscard]] bool exists() const { return node_ != nullptr; }
  [[nodiscard]] bool is_null() const;
  [[nodiscard]] bool is_object() const;
  [[nodiscard]] bool is_array() const;

  [[nodiscard]] std::optional<std::string> string() const;
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  [[nodiscard]] std::optional<double> number() const;
  [[nodiscard]] std::optional<bool> boolean() const;

  [[nodiscard]] Json operator[](std::string_view key) const;
  [[nodiscard]] std::vector<Json> items() const;
  [[nodiscard]] std::map<std::string, Json> members() const;

  // As JSON text; empty if absent.
  [[nodiscard]] std::string dump() const;

 private:
  Json(const Json& parent, const void* node) : node_(parent.node_, node) {}

  // An nlohmann::json, which keeps its whole document alive. Untyped, because that header is slow to compile.
  std::shared_ptr<const void> node_;
};

// Throws std::invalid_argument unless the text is UTF-8, as do the two below.
void require_utf8(std::string_view text);

// A JSON string.
std::string json_quote(std::string_view text);

// A JSON object of strings.
std::string json_object(const std::map<std::string, std::string>& members);

}  // namespace erasure::net
