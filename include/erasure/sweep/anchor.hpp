// The root row that a sweep or a purge is about.
#pragma once

#include <map>
#include <string>

#include "erasure/sweep/reader.hpp"

namespace erasure::sweep {

class Anchor : pg::Pinned {
 public:
  Anchor(const catalog::Root& root, Reader& reader, const std::string& key);

  // Returns whether the row exists.
  bool find(const RowsVisitor& visit) const;

  // The key that the caller gave. Rows may be linked to it even where there is no root row.
  const Datum* given_value() const { return given_.columns[0].data(); }

  // The row's values for one of the root's keys. They cannot change before the transaction ends.
  const Keys& values_of(const catalog::Key& key, bool lock);

 private:
  const catalog::Root& root_;
  Reader& reader_;
  Keys given_;
  std::map<std::string, Keys> values_;
};

// One key of one term, from its text form.
Keys parse_key_value(Oid type, const std::string& text);

// The edges by which a row that this step deletes could name another workspace as its own.
std::vector<const catalog::Edge*> other_owner_edges(const catalog::Plan& plan, const catalog::Edge& via,
                                                    const catalog::Step& step);

}  // namespace erasure::sweep
