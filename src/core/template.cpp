#include "erasure/core/template.hpp"

#include "erasure/core/text.hpp"

namespace erasure::core {

std::optional<std::vector<TemplatePart>> parse_template(std::string_view text) {
  std::vector<TemplatePart> parts(1);
  while (!text.empty()) {
    const bool doubled = text.starts_with("{{") || text.starts_with("}}");
    if (doubled || (text[0] != '{' && text[0] != '}')) {
      parts.back().literal += text[0];
      text.remove_prefix(doubled ? 2 : 1);
      continue;
    }
    const std::size_t end = text.find_first_of("{}", 1);
    if (text[0] == '}' || end == std::string_view::npos || text[end] == '{') return std::nullopt;
    parts.back().column = trim(text.substr(1, end - 1));
    if (parts.back().column.empty()) return std::nullopt;
    parts.emplace_back();
    text.remove_prefix(end + 1);
  }
  return parts;
}

}  // namespace erasure::core
