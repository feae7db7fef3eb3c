// Looks for any of several strings in UTF-8 text, in any letter case and however JSON or an array escapes
// them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace erasure::core {

class Needles {
 public:
  // Maps each letter case of the needles' other than ASCII characters to one spelling.
  using Folding = std::map<std::string, std::string, std::less<>>;

  Needles(const std::vector<std::string>& needles, Folding folding);

  bool found_in(std::string_view text);

 private:
  void normalize(std::string_view text);
  void append_folded(std::string_view character);

  Folding folding_;
  std::vector<std::string> needles_;
  std::string normal_;  // kept between calls for its memory
};

}  // namespace erasure::core
