#include "erasure/sweep/anchor.hpp"

#include <algorithm>

namespace erasure::sweep {
namespace {

void hold(const Rows& rows, LockTupleMode mode) {
  // A row that this transaction has updated cannot be locked again, and needs no lock.
  const auto fates = heap::fates(rows.leaf, heap::lock(rows.leaf, rows.ids, mode), heap::follow_none);
  if (std::ranges::find(fates, heap::Fate::Kind::live, &heap::Fate::kind) != fates.end())
    pg::raise(ERRCODE_T_R_SERIALIZATION_FAILURE, "the root row changed during a batch");
}

}  // namespace

Keys parse_key_value(Oid type, const std::string& text) {
  const KeyCodec codec({type});
  const Datum value = pg::Value::parsed(type, text).datum();
  std::vector<uint64_t> words;
  codec.append(&value, words);
  return codec.decode(std::move(words));
}

std::vector<const catalog::Edge*> other_owner_edges(const catalog::Plan& plan, const catalog::Edge& via,
                                                    const catalog::Step& step) {
  const Oid table = step.action == catalog::Action::remove_orphan ? via.parent.table : via.child.table;
  // A rule on a row's own edge to the root decides for a row that names two workspaces.
  if (!plan.root || plan.root->scope != catalog::Scope::workspace || table == plan.start ||
      via.origin == catalog::Origin::inheritance || (!step.rule.empty() && via.parent.table == plan.start)) {
    return {};
  }
  std::vector<const catalog::Edge*> edges;
  for (const int id : plan.table(table).references) {
    const catalog::Edge& edge = plan.edges[id];
    if (&edge != &via && edge.parent.table == plan.start && !edge.fallback().updates() && !edge.is_array()) {
      edges.push_back(&edge);
    }
  }
  return edges;
}

Anchor::Anchor(const catalog::Root& root, Reader& reader, const std::string& key)
    : root_(root), reader_(reader), given_(parse_key_value(root.key.terms[0].type, key)) {}

bool Anchor::find(const RowsVisitor& visit) const {
  bool exists = false;
  reader_.find(catalog::holders_of(root_.key), given_, View::before, [&](Rows rows) {
    exists = true;
    visit(std::move(rows));
  });
  return exists;
}

const Keys& Anchor::values_of(const catalog::Key& key, bool lock) {
  if (const auto known = values_.find(key.text); known != values_.end()) return known->second;
  const auto values = key_set_for(key);
  const bool exists = find([&](const Rows& rows) {
    if (lock) hold(rows, key.is_plain() ? LockTupleKeyShare : LockTupleShare);
    reader_.collect(rows, key, *values);
  });
  if (!exists && key.text == root_.key.text) values->add(given_value());
  size_t position = 0;
  return values_[key.text] = values->read(position);
}

}  // namespace erasure::sweep
