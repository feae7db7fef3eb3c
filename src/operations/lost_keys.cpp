#include "erasure/operations/lost_keys.hpp"

#include <algorithm>

#include "erasure/catalog/relations.hpp"

extern "C" {
#include "commands/trigger.h"
}

namespace erasure::operations {
namespace {

LostKeys* listener = nullptr;

}  // namespace

LostKeys::Reader::Reader(const catalog::Key& key, Relation table) : reference{} {
  reference.child = key;
  catalog::Key element = key;
  element.terms[0].type = TEXTOID;
  reference.parent = fence::Source(element);
  reference.comparisons = {{.child_is_array = key.terms[0].type == TEXTARRAYOID}};
  const pg::InMemory in_memory(memory.get());
  keys = std::make_unique<fence::ReferenceReader>(reference, table);
  state = keys->start();
}

LostKeys::LostKeys(const Participants& setup, Sink sink)
    : setup_(setup), sink_(std::move(sink)), outer_(std::exchange(listener, this)) {}

LostKeys::~LostKeys() {
  listener = outer_;
}

void LostKeys::on_trigger(FunctionCallInfo call) {
  const auto* trigger = reinterpret_cast<const TriggerData*>(call->context);
  if (listener == nullptr || TRIGGER_FIRED_BY_INSERT(trigger->tg_event)) return;
  listener->read(trigger->tg_relation, trigger->tg_trigslot,
                 TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newslot : nullptr);
}

void LostKeys::read(Relation table, TupleTableSlot* before, TupleTableSlot* after) {
  const Oid partition = RelationGetRelid(table);
  const Oid whole_table = catalog::whole_table(partition);
  const auto look = [&](const Participant& participant, const StoreResource& store, const catalog::Key& key) {
    if (key.table != whole_table) return;
    if (store.problem) refuse_stale(participant, store);
    const Reader& reader = readers_.try_emplace({&store, partition}, key, table).first->second;
    std::vector<std::string> kept;
    if (after != nullptr) kept = reader.keys->read(after, reader.state);
    for (std::string& text : reader.keys->read(before, reader.state)) {
      if (std::ranges::find(kept, text) == kept.end()) sink_(store, std::move(text));
    }
  };
  for (const ScopeParticipants& scope : setup_.scopes) for_each_keys_store(scope, look);
}

}  // namespace erasure::operations
