// Text with {column} placeholders, in which "{{" and "}}" stand for braces.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace erasure::core {

// Literal text, and the column that follows it. Only the last part has no column.
struct TemplatePart {
  std::string literal;
  std::string column;

  bool operator==(const TemplatePart&) const = default;
};

// nullopt for a brace without its partner, or an empty placeholder.
std::optional<std::vector<TemplatePart>> parse_template(std::string_view text);

}  // namespace erasure::core
