#include "erasure/core/needles.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

namespace erasure::core {
namespace {

// Takes \uXXXX, with any number of backslashes, from the front of the text.
std::optional<unsigned> take_escape(std::string_view& text) {
  const size_t letter = text.find_first_not_of('\\');
  if (letter == 0 || letter == std::string_view::npos || text.size() < letter + 5 || text[letter] != 'u') {
    return std::nullopt;
  }
  unsigned unit = 0;
  const char* digits = text.data() + letter + 1;
  if (std::from_chars(digits, digits + 4, unit, 16).ptr != digits + 4) return std::nullopt;
  text.remove_prefix(letter + 5);
  return unit;
}

std::string to_utf8(unsigned code) {
  std::string bytes;
  if (code < 0x80) return bytes += static_cast<char>(code);
  unsigned room = 0x3F;  // the most that the first byte can hold
  for (; code > room; code >>= 6U, room >>= 1U) bytes.insert(0, 1, static_cast<char>(0x80U | (code & 0x3FU)));
  return static_cast<char>(~room << 1U | code) + bytes;
}

}  // namespace

Needles::Needles(const std::vector<std::string>& needles, Folding folding) : folding_(std::move(folding)) {
  // The one letter with two lower cases.
  folding_["ς"] = "σ";
  for (const std::string& needle : needles) {
    normalize(needle);
    if (!normal_.empty()) needles_.push_back(normal_);
  }
}

bool Needles::found_in(std::string_view text) {
  normalize(text);
  return std::ranges::any_of(needles_, [&](const std::string& needle) {
    return memmem(normal_.data(), normal_.size(), needle.data(), needle.size()) != nullptr;
  });
}

// Backslashes are dropped from needles and text alike, which undoes any depth of quoting.
void Needles::normalize(std::string_view text) {
  normal_.clear();
  while (!text.empty()) {
    if (text[0] != '\\') {
      const size_t length = std::max(std::countl_one(static_cast<unsigned char>(text[0])), 1);
      const std::string_view character = text.substr(0, length);
      append_folded(character);
      text.remove_prefix(character.size());
    } else if (auto code = take_escape(text)) {
      if (*code >= 0xD800 && *code < 0xDC00) {
        code = 0x10000 + ((*code & 0x3FFU) << 10U) + (take_escape(text).value_or(0) & 0x3FFU);
      }
      if (*code != '\\') append_folded(to_utf8(*code));
    } else {
      text.remove_prefix(std::min(text.find_first_not_of('\\'), text.size()));
    }
  }
}

void Needles::append_folded(std::string_view character) {
  if (character.size() == 1) {
    const char letter = character[0];
    normal_ += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    return;
  }
  const auto folded = folding_.find(character);
  normal_ += folded == folding_.end() ? character : folded->second;
}

}  // namespace erasure::core
