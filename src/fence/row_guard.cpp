#include "erasure/fence/row_guard.hpp"

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "erasure/catalog/relations.hpp"
#include "erasure/fence/guard.hpp"
#include "erasure/fence/reference_reader.hpp"
#include "erasure/fence/root_rows.hpp"
#include "erasure/pg/memory.hpp"

extern "C" {
#include "commands/trigger.h"
#include "replication/logicalworker.h"
#include "utils/lsyscache.h"
}

namespace erasure::fence {
namespace {

// A root table's columns, by their numbers in one partition.
struct RootColumns {
  const Layout* layout;
  std::vector<AttrNumber> identity;  // the key column, then the primary key
  std::vector<AttrNumber> anchors;
  std::vector<AttrNumber> frozen;
};

// All that is checked for one table or partition.
struct Checks {
  explicit Checks(Relation table);

  pg::Memory memory;
  Oid whole_table;
  std::vector<std::shared_ptr<const Layout>> layouts;  // these own what the rest points to
  std::vector<ReferenceReader> readers;
  std::vector<RootColumns> roots;
};

// Kept in the trigger's fn_extra, for one statement.
struct Statement {
  const Checks* checks;
  uint64_t generation;
  ReferenceReader::State** states;
};

RootColumns find_root_columns(const Layout& layout, Oid table) {
  const auto number = [&](const std::string& column) { return pg::call(get_attnum, table, column.c_str()); };
  RootColumns root{&layout, {number(layout.root->key.terms.front().column)}, {}, {}};
  for (const catalog::Term& term : layout.primary_key.terms) root.identity.push_back(number(term.column));
  std::ranges::transform(layout.anchor_columns, std::back_inserter(root.anchors), number);
  std::ranges::transform(layout.frozen_columns, std::back_inserter(root.frozen), number);
  return root;
}

Checks::Checks(Relation table) : whole_table(catalog::whole_table(RelationGetRelid(table))) {
  catalog::watch(RelationGetRelid(table));
  for (const Scope scope : kScopes) {
    const Layout& layout = *layouts.emplace_back(layout_of(scope));
    if (const auto found = layout.references.find(whole_table); found != layout.references.end()) {
      const pg::InMemory in_memory(memory.get());
      for (const Reference& reference : found->second) readers.emplace_back(reference, table);
    }
    if (layout.root != nullptr && layout.root->table == whole_table) {
      roots.push_back(find_root_columns(layout, RelationGetRelid(table)));
    }
  }
}

std::shared_ptr<const Checks> checks_for(Relation table, uint64_t generation) {
  static std::unordered_map<Oid, std::shared_ptr<const Checks>> known;
  static uint64_t known_generation = 0;
  if (generation != known_generation) known.clear();
  known_generation = generation;
  if (const auto found = known.find(RelationGetRelid(table)); found != known.end()) return found->second;
  auto checks = std::make_shared<const Checks>(table);
  if (generation == known_generation) known.emplace(RelationGetRelid(table), checks);
  return checks;
}

ReferenceReader::State** states_for(const Checks& checks, uint64_t generation, FmgrInfo* function) {
  auto* statement = static_cast<Statement*>(function->fn_extra);
  if (statement != nullptr && statement->checks == &checks && statement->generation == generation) {
    return statement->states;
  }
  const pg::InMemory in_memory(function->fn_mcxt);
  auto** states =
      static_cast<ReferenceReader::State**>(pg::call(palloc, checks.readers.size() * sizeof(void*)));
  for (size_t i = 0; i < checks.readers.size(); ++i) states[i] = checks.readers[i].start();
  function->fn_extra = new (pg::call(palloc, sizeof(Statement))) Statement{&checks, generation, states};
  return states;
}

void check_reference(const ReferenceReader& reader, ReferenceReader::State* state, Oid table,
                     TupleTableSlot* before, TupleTableSlot* after) {
  std::vector<std::string> earlier;
  if (before != nullptr) {
    if (reader.is_unchanged(before, after)) return;
    earlier = reader.read(before, state);
    std::ranges::sort(earlier);
  }
  const Reference& reference = reader.reference();
  for (std::string& text : reader.read(after, state)) {
    if (std::ranges::binary_search(earlier, text)) continue;
    if (!accepts_row({reference.scope, std::move(text), reference.kind}, table, reference)) {
      refuse_fenced(reference.scope, table);
    }
  }
}

RootRow read_root_row(const RootColumns& root, TupleTableSlot* row) {
  pg::guard([&] { slot_getallattrs(row); });
  pg::Row values;
  for (const AttrNumber column : root.identity) {
    const Oid type = TupleDescAttr(row->tts_tupleDescriptor, column - 1)->atttypid;
    values.push_back(row->tts_isnull[column - 1] ? pg::Value::null(type)
                                                 : pg::Value(type, row->tts_values[column - 1]));
  }
  return {*root.layout, std::move(values)};
}

// `after` is null for a deleted row.
void check_root_row(const RootColumns& root, TupleTableSlot* before, TupleTableSlot* after) {
  const auto changes = [&](const std::vector<AttrNumber>& columns) {
    return std::ranges::any_of(columns,
                               [&](AttrNumber column) { return column_changed(before, after, column); });
  };
  const catalog::Root& registration = *root.layout->root;
  // A purge that lost its root row, or found other values in it, would miss rows or take someone else's.
  if (after == nullptr || changes(root.anchors)) {
    const std::optional<Key> key = read_root_row(root, before).anchor();
    if (key && is_being_purged(*key)) refuse_fenced(registration.scope, registration.table);
  }
  // This needs no lock: an update of the row has waited for its eraser to commit.
  if (after != nullptr && changes(root.frozen) && is_closed(read_root_row(root, before).tombstone())) {
    refuse_fenced(registration.scope, registration.table);
  }
}

}  // namespace

void guard_row(FunctionCallInfo call) {
  const auto* trigger = reinterpret_cast<const TriggerData*>(call->context);
  if (!CALLED_AS_TRIGGER(call) || !TRIGGER_FIRED_AFTER(trigger->tg_event) ||
      !TRIGGER_FIRED_FOR_ROW(trigger->tg_event)) {
    pg::raise(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, "a guard must be fired AFTER, FOR EACH ROW");
  }
  // The publisher has accepted the row, and a refusal here would stop the subscription for good.
  if (IsLogicalWorker()) return;

  const bool is_insert = TRIGGER_FIRED_BY_INSERT(trigger->tg_event);
  TupleTableSlot* before = is_insert ? nullptr : trigger->tg_trigslot;
  TupleTableSlot* after = is_insert ? trigger->tg_trigslot : nullptr;
  if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event)) after = trigger->tg_newslot;

  const uint64_t generation = catalog::generation();
  const auto checks = checks_for(trigger->tg_relation, generation);
  if (before != nullptr) {
    for (const RootColumns& root : checks->roots) check_root_row(root, before, after);
  }
  if (after == nullptr) return;
  ReferenceReader::State** states = states_for(*checks, generation, call->flinfo);
  for (size_t i = 0; i < checks->readers.size(); ++i) {
    check_reference(checks->readers[i], states[i], checks->whole_table, before, after);
  }
}

}  // namespace erasure::fence
