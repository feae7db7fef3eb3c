// Spells a type's values so that equal ones have the same text, whatever the session's settings.
#pragma once

#include <cstdint>
#include <string>

#include "erasure/pg/boundary.hpp"

namespace erasure::fence {

class Form {
 public:
  explicit Form(Oid type);

  // The value's text, in the letter case that it is stored in.
  std::string print(Datum value) const;
  // Removes the differences that this type ignores. The text may come from a column of another type.
  std::string fold(std::string text) const;
  std::string spell(Datum value) const { return fold(print(value)); }

  // Raises the input function's error, which quotes the text.
  Datum parse(const std::string& text) const;

  bool is_text() const { return style_ == Style::text; }
  bool ignores_case() const { return style_ == Style::citext; }
  // False if equal values may still be spelled differently: -0 and 0, '1 day' and '24 hours'.
  bool is_exact() const { return style_ != Style::inexact; }

 private:
  enum class Style : uint8_t { text, padded, citext, integer, uuid, numeric, bytes, time, output, inexact };

  static Style style_of(Oid type);

  Oid type_;
  Style style_;
};

}  // namespace erasure::fence
