// Reads from a table's rows the keys that they refer to.
#pragma once

#include <string>
#include <vector>

#include "erasure/fence/layout.hpp"

extern "C" {
#include "executor/tuptable.h"
#include "nodes/execnodes.h"
#include "utils/rel.h"
}

namespace erasure::fence {

// For one reference and one table or partition, whose columns may be in an order of its own.
class ReferenceReader {
 public:
  // What expressions need during one statement. It is allocated in the statement's memory.
  struct State;

  // Expressions are compiled into the current memory context, which must outlive this object.
  ReferenceReader(const Reference& reference, Relation table);

  const Reference& reference() const { return *reference_; }

  // Null if there are no expressions.
  State* start() const;

  // True only if an update surely left the reference as it was.
  bool is_unchanged(TupleTableSlot* before, TupleTableSlot* after) const;

  // The text of each key: none for NULL or a row outside the condition, several for an array.
  std::vector<std::string> read(TupleTableSlot* row, State* state) const;

 private:
  struct Term {
    AttrNumber column;  // 0 for an expression
    Oid element_type;   // set for an array that matches by element
    Form form;
  };

  void compile(Relation table);
  bool evaluate(TupleTableSlot* row, State* state, NullableDatum* values) const;
  bool evaluate_by_query(TupleTableSlot* row, NullableDatum* values) const;
  std::vector<std::string> spell(size_t term, Datum value) const;

  const Reference* reference_;
  std::vector<Term> terms_;
  bool is_plain_;

  Oid owner_ = InvalidOid;
  Oid row_type_ = InvalidOid;
  std::string search_path_;
  std::string alias_;
  std::string select_list_;      // the condition, then the terms
  List* expressions_ = nullptr;  // the same, compiled; NIL if a subquery makes that impossible
  bool is_mutable_ = false;
};

bool column_changed(TupleTableSlot* before, TupleTableSlot* after, AttrNumber column);

}  // namespace erasure::fence
