// Reads what the fence needs of root rows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "erasure/fence/layout.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::fence {

// A root row's key column, then its primary key, then whatever its subject_from rows refer to.
class RootRow {
 public:
  static catalog::Key columns(const Layout& layout);

  // The rows with these values, one for each term of `by`. Row security hides none.
  static std::vector<RootRow> find(const Layout& layout, const catalog::Key& by, const pg::Row& values,
                                   bool with_heirs = false);

  RootRow(const Layout& layout, pg::Row values) : layout_(&layout), values_(std::move(values)) {}
  // Copies the datums of columns(layout).
  RootRow(const Layout& layout, const catalog::Key& columns, const Datum* values, const bool* nulls);

  const pg::Value& key() const { return values_.front(); }
  pg::Row primary_key() const;
  // With subject_from: the values by which its subs refer to it.
  pg::Row known_to_subs_by() const;

  // Its own key, or with subject_from the subs that still refer to it.
  std::vector<Key> names() const;

  // The key that its key column is fenced under, unless that is NULL.
  std::optional<Key> anchor() const;

  // The key that marks it as a tombstone. It covers the key column too, so that it cannot mark
  // another row that is given the same primary key later.
  Key tombstone() const;

 private:
  std::string spell_key() const;

  const Layout* layout_;
  pg::Row values_;
};

// The root rows whose key column holds this text form.
std::vector<RootRow> find_by_key(const Layout& layout, const std::string& text);

}  // namespace erasure::fence
