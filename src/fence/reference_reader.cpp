#include "erasure/fence/reference_reader.hpp"

#include <algorithm>
#include <optional>

#include "erasure/catalog/relations.hpp"
#include "erasure/pg/names.hpp"
#include "erasure/pg/session.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
}

namespace erasure::fence {

struct ReferenceReader::State {
  ExprContext* context;
  List* expressions;
};

namespace {

// Both of these call the server.
List* analyze(const char* select, Relation table, const char* alias) {
  ParseState* parser = make_parsestate(nullptr);
  addNSItemToQuery(
      parser,
      addRangeTableEntryForRelation(parser, table, AccessShareLock, makeAlias(alias, NIL), false, false),
      false, true, true);
  const auto* statement =
      castNode(SelectStmt, linitial_node(RawStmt, raw_parser(select, RAW_PARSE_DEFAULT))->stmt);
  List* expressions = NIL;
  for (int i = 0; i < list_length(statement->targetList); ++i) {
    Node* parsed = list_nth_node(ResTarget, statement->targetList, i)->val;
    Node* expression = transformExpr(parser, parsed, EXPR_KIND_SELECT_TARGET);
    if (parser->p_hasSubLinks) return NIL;
    assign_expr_collations(parser, expression);
    expressions = lappend(expressions, expression_planner(reinterpret_cast<Expr*>(expression)));
  }
  return expressions;
}

NullableDatum evaluate_one(List* expressions, int position, ExprContext* context) {
  NullableDatum result;
  result.value =
      ExecEvalExpr(static_cast<ExprState*>(list_nth(expressions, position)), context, &result.isnull);
  return result;
}

NullableDatum column_of(TupleTableSlot* row, AttrNumber column) {
  if (column > row->tts_nvalid) pg::call(slot_getsomeattrs_int, row, column);
  return {row->tts_values[column - 1], row->tts_isnull[column - 1]};
}

}  // namespace

bool column_changed(TupleTableSlot* before, TupleTableSlot* after, AttrNumber column) {
  const NullableDatum was = column_of(before, column);
  const NullableDatum is = column_of(after, column);
  if (was.isnull || is.isnull) return was.isnull != is.isnull;
  const auto* attribute = TupleDescAttr(after->tts_tupleDescriptor, column - 1);
  return !pg::call(datum_image_eq, was.value, is.value, attribute->attbyval, attribute->attlen);
}

ReferenceReader::ReferenceReader(const Reference& reference, Relation table)
    : reference_(&reference), is_plain_(reference.child.is_plain() && reference.condition.empty()) {
  for (size_t i = 0; i < reference.child.terms.size(); ++i) {
    const catalog::Term& term = reference.child.terms[i];
    const Oid element =
        reference.comparisons[i].child_is_array ? pg::call(get_element_type, term.type) : InvalidOid;
    const AttrNumber column =
        is_plain_ ? pg::call(get_attnum, RelationGetRelid(table), term.column.c_str()) : 0;
    terms_.push_back({column, element, Form(OidIsValid(element) ? element : term.type)});
  }
  if (!is_plain_) compile(table);
}

void ReferenceReader::compile(Relation table) {
  const catalog::Key& key = reference_->child;
  const catalog::Fragment& condition = reference_->condition;
  owner_ = catalog::owner_of(key.table);
  row_type_ = table->rd_rel->reltype;
  search_path_ = key.is_plain() ? condition.search_path : key.search_path;
  alias_ = pg::bare_table_name(key.table);
  select_list_ = condition.empty() ? "true" : condition.sql + " IS TRUE";
  for (const catalog::Term& term : key.terms) select_list_ += ", " + term.sql;

  const pg::AsRole role(owner_, SECURITY_RESTRICTED_OPERATION);
  const catalog::FragmentSettings settings(search_path_);
  expressions_ = pg::call(analyze, ("SELECT " + select_list_).c_str(), table, alias_.c_str());
  is_mutable_ = pg::call(contain_mutable_functions, reinterpret_cast<Node*>(expressions_));
}

ReferenceReader::State* ReferenceReader::start() const {
  if (expressions_ == NIL) return nullptr;
  const pg::AsRole role(owner_);
  return pg::guard([&] {
    auto* state = static_cast<State*>(palloc(sizeof(State)));
    *state = {CreateStandaloneExprContext(),
              ExecInitExprList(static_cast<List*>(copyObjectImpl(expressions_)), nullptr)};
    return state;
  });
}

bool ReferenceReader::is_unchanged(TupleTableSlot* before, TupleTableSlot* after) const {
  return is_plain_ && std::ranges::none_of(terms_, [&](const Term& term) {
           return column_changed(before, after, term.column);
         });
}

// Expressions are the table owner's code, so they never run with the writer's rights.
bool ReferenceReader::evaluate(TupleTableSlot* row, State* state, NullableDatum* values) const {
  if (is_plain_) {
    for (const Term& term : terms_) *values++ = column_of(row, term.column);
    return true;
  }
  if (state == nullptr) return evaluate_by_query(row, values);
  const pg::AsRole role(owner_, SECURITY_RESTRICTED_OPERATION);
  const pg::Settings settings(search_path_);
  std::optional<catalog::FragmentSettings> time_zone_and_styles;
  if (is_mutable_) time_zone_and_styles.emplace(search_path_);
  return pg::guard([&] {
    ResetExprContext(state->context);
    state->context->ecxt_scantuple = row;
    if (!DatumGetBool(evaluate_one(state->expressions, 0, state->context).value)) return false;
    for (int i = 1; i < list_length(state->expressions); ++i) {
      *values++ = evaluate_one(state->expressions, i, state->context);
    }
    return true;
  });
}

// The cast puts a partition's columns in its table's order, which a function of the whole row expects.
bool ReferenceReader::evaluate_by_query(TupleTableSlot* row, NullableDatum* values) const {
  const catalog::Fragment& condition = reference_->condition;
  const catalog::FragmentSettings settings(search_path_);
  const pg::Result result =
      pg::query_as(owner_, search_path_,
                   "SELECT " + select_list_ + " FROM CAST($1 AS " + pg::table_name(reference_->child.table) +
                       ") AS " + pg::quote(alias_) + (condition.empty() ? "" : " WHERE " + condition.sql),
                   {pg::Value(row_type_, pg::call(ExecFetchSlotHeapTupleDatum, row))},
                   SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);
  if (result.empty()) return false;
  for (size_t i = 1; i <= terms_.size(); ++i)
    *values++ = {result.rows[0][i].datum(), result.rows[0][i].is_null()};
  return true;
}

std::vector<std::string> ReferenceReader::spell(size_t term, Datum value) const {
  const Term& child = terms_[term];
  Datum* elements = &value;
  bool* nulls = nullptr;
  int count = 1;
  if (OidIsValid(child.element_type)) {
    pg::guard([&] {
      int16 length = 0;
      bool by_value = false;
      char alignment = 0;
      get_typlenbyvalalign(child.element_type, &length, &by_value, &alignment);
      deconstruct_array(DatumGetArrayTypeP(value), child.element_type, length, by_value, alignment, &elements,
                        &nulls, &count);
    });
  }
  std::vector<std::string> texts;
  for (int i = 0; i < count; ++i) {
    if (nulls != nullptr && nulls[i]) continue;
    texts.push_back(reference_->parent.forms[term].fold(child.form.print(elements[i])));
  }
  return texts;
}

std::vector<std::string> ReferenceReader::read(TupleTableSlot* row, State* state) const {
  auto* values = static_cast<NullableDatum*>(pg::call(palloc, terms_.size() * sizeof(NullableDatum)));
  if (!evaluate(row, state, values)) return {};
  std::vector<std::string> keys;
  for (size_t i = 0; i < terms_.size(); ++i) {
    if (values[i].isnull) return {};
    std::vector<std::string> texts = spell(i, values[i].value);
    if (i == 0) {
      keys = std::move(texts);
      continue;
    }
    std::vector<std::string> longer;
    for (const std::string& start : keys) {
      for (const std::string& text : texts) longer.push_back((start + kTermSeparator).append(text));
    }
    keys = std::move(longer);
  }
  return keys;
}

}  // namespace erasure::fence
