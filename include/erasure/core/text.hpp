// Small operations on ASCII text, which depend on no locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace erasure::core {

std::string_view trim(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);
// Without spaces, line ends or a byte order mark around it.
std::string_view without_padding(std::string_view text);
std::string to_lower(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

template <typename Range>
std::string join(const Range& parts, std::string_view separator) {
  std::string joined;
  std::string_view lead;
  for (const auto& part : parts) {
    joined.append(lead).append(part);
    lead = separator;
  }
  return joined;
}

bool contains(std::string_view text, std::string_view part);
// Whether it is empty, or all spaces.
bool is_blank(std::string_view text);
bool has_control_character(std::string_view text);
bool is_uuid(std::string_view text);

// Whether the text is not empty and holds only letters, digits and the given punctuation.
bool is_word(std::string_view text, std::string_view punctuation);

// The whole text as a decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view text);

// Writes every byte but letters, digits, "-._~" and those in `keep` as %XX.
std::string url_encode(std::string_view text, std::string_view keep = {});

// Also reads "+" as a space.
std::optional<std::string> url_decode(std::string_view text);

}  // namespace erasure::core
