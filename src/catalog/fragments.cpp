#include "erasure/catalog/fragments.hpp"

#include <algorithm>
#include <optional>

#include "erasure/core/text.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/memory.hpp"
#include "erasure/pg/names.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/varlena.h"
}

namespace erasure::catalog {
namespace {

template <typename T>
T* nth(const List* list, int position) {
  return static_cast<T*>(list_nth(list, position));
}

[[noreturn]] void refuse_shape(const char* what, const std::string& text) {
  pg::raise(ERRCODE_SYNTAX_ERROR, std::string("expected ") + what + ", not \"" + text + "\"");
}

// Analysis can run code (a literal's input function, a domain's check), so it too runs as the owner.
class Parsing : pg::Pinned {
 public:
  Parsing(Oid table, const std::string& text, const std::string& search_path)
      : role_(owner_of(table), SECURITY_RESTRICTED_OPERATION), settings_(search_path) {
    if (text.size() > kMaxFragmentBytes) {
      pg::raise(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "SQL fragment is too long",
                "The limit is " + std::to_string(kMaxFragmentBytes) + " bytes.");
    }
  }

 private:
  pg::ScratchMemory scratch_;
  pg::LatestSnapshot snapshot_;
  pg::AsRole role_;
  FragmentSettings settings_;
};

// The grammar's own mode for "expressions and nothing before them", which has no semicolon.
List* parse_expressions(const std::string& text, const char* what) {
  const List* parsed = pg::call(raw_parser, text.c_str(), RAW_PARSE_PLPGSQL_EXPR);
  const auto* select = reinterpret_cast<SelectStmt*>(nth<RawStmt>(parsed, 0)->stmt);
  SelectStmt bare{};
  bare.type = T_SelectStmt;
  bare.targetList = select->targetList;
  if (select->targetList == NIL || !pg::call(equal, static_cast<const void*>(select), &bare)) {
    refuse_shape(what, text);
  }
  for (int i = 0; i < list_length(select->targetList); ++i) {
    if (nth<ResTarget>(select->targetList, i)->name != nullptr) refuse_shape(what, text);
  }
  return select->targetList;
}

// Checks that the text is one expression, and wraps it so that a trailing comment ends.
std::string enclose(const std::string& text) {
  if (list_length(parse_expressions(text, "one expression")) != 1) refuse_shape("one expression", text);
  return "(" + text + "\n)";
}

Query* analyze(const std::string& statement, const char* what, const std::string& text) {
  const List* parsed = pg::call(raw_parser, statement.c_str(), RAW_PARSE_DEFAULT);
  if (list_length(parsed) != 1) refuse_shape(what, text);
  Query* query =
      pg::call(parse_analyze_fixedparams, nth<RawStmt>(parsed, 0), statement.c_str(), nullptr, 0, nullptr);
  if (query->hasAggs || query->hasWindowFuncs || query->hasTargetSRFs) refuse_shape(what, text);
  return query;
}

void add_columns_read(Oid table, Node* expression, std::vector<std::string>& columns) {
  const List* variables = pg::call(pull_vars_of_level, expression, 0);
  for (int i = 0; i < list_length(variables); ++i) {
    const std::optional<Column> column = find_column(table, nth<Var>(variables, i)->varattno);
    if (column && !contains(columns, column->name)) columns.push_back(column->name);
  }
}

std::optional<std::string> read_identifier(const std::string& text) {
  List* names = NIL;
  const bool valid = pg::guard([&] { return SplitIdentifierString(pstrdup(text.c_str()), ',', &names); });
  if (!valid || list_length(names) != 1) return std::nullopt;
  return nth<char>(names, 0);
}

std::optional<Column> match_column(Oid table, std::string_view text) {
  const std::string written(core::trim(text));
  if (std::optional<Column> exact = find_column(table, written)) return exact;
  const std::optional<std::string> name = read_identifier(written);
  return name ? find_column(table, *name) : std::nullopt;
}

// Column names are tried before the parser, which would refuse `to` and fold `userId`.
std::optional<std::vector<Column>> match_columns(Oid table, std::string_view text) {
  if (const std::optional<Column> whole = match_column(table, text)) return std::vector{*whole};
  text = core::trim(text);
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  std::vector<Column> columns;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    const std::optional<Column> column = match_column(table, text.substr(start, end - start));
    if (!column) return std::nullopt;
    columns.push_back(*column);
    start = end + 1;
  }
  return columns;
}

Term column_term(const Column& column) {
  const std::string quoted = pg::quote(column.name);
  return {quoted, column.name, column.type, column.collation, quoted};
}

std::string joined_text(const std::vector<Term>& terms) {
  std::string text;
  for (const Term& term : terms) text += (text.empty() ? "" : ", ") + term.text;
  return text;
}

[[noreturn]] void refuse_column(Oid table, const std::string& name) {
  pg::raise(ERRCODE_UNDEFINED_COLUMN,
            "column \"" + name + "\" of table " + pg::table_name(table) + " does not exist");
}

Term expression_term(Key& key, const std::string& text) {
  const std::string sql = enclose(text);
  const Query* query = analyze("SELECT " + sql + " FROM " + from_item(key.table), "one expression", text);
  if (list_length(query->targetList) != 1) refuse_shape("one expression", text);
  auto* expression = reinterpret_cast<Node*>(nth<TargetEntry>(query->targetList, 0)->expr);
  add_columns_read(key.table, expression, key.columns);
  if (query->hasSubLinks || pg::call(contain_volatile_functions, expression))
    key.depends_on_row_alone = false;
  if (IsA(expression, Var)) {
    if (const auto column = find_column(key.table, reinterpret_cast<Var*>(expression)->varattno)) {
      return column_term(*column);
    }
  }
  return {sql, "", pg::guard([&] { return getBaseType(exprType(expression)); }),
          pg::call(exprCollation, expression), expression_text(key.table, expression)};
}

}  // namespace

FragmentSettings::FragmentSettings(const std::string& search_path)
    : pg::Settings(search_path.empty() ? pg::kSafeSearchPath : search_path) {
  if (!standard_conforming_strings) set("standard_conforming_strings", "on");
  if (search_path.empty()) return;
  // Year first, so that a date such as 01/02/2020 is refused and not guessed.
  set("datestyle", "ISO, YMD");
  if (session_timezone == nullptr || strcmp(pg_get_timezone_name(session_timezone), "UTC") != 0)
    set("timezone", "UTC");
  if (IntervalStyle != INTSTYLE_POSTGRES) set("intervalstyle", "postgres");
  if (extra_float_digits != 1) set("extra_float_digits", "1");
  if (bytea_output != BYTEA_OUTPUT_HEX) set("bytea_output", "hex");
  if (quote_all_identifiers) set("quote_all_identifiers", "off");
  if (Transform_null_equals) set("transform_null_equals", "off");
}

std::string expression_text(Oid table, Node* expression) {
  const std::string alias = pg::bare_table_name(table);
  return pg::guard([&] {
    return deparse_expression(expression, deparse_context_for(alias.c_str(), table), false, false);
  });
}

Key column_key(Oid table, const std::vector<Column>& columns) {
  Key key;
  key.table = table;
  for (const Column& column : columns) {
    key.terms.push_back(column_term(column));
    key.columns.push_back(column.name);
  }
  key.text = joined_text(key.terms);
  return key;
}

Key column_key(Oid table, const std::vector<std::string>& columns) {
  std::vector<Column> found;
  for (const std::string& name : columns) {
    const std::optional<Column> column = find_column(table, name);
    if (!column) refuse_column(table, name);
    found.push_back(*column);
  }
  return column_key(table, found);
}

bool same_terms(const Key& one, const Key& other) {
  return std::ranges::is_permutation(one.terms, other.terms, {}, &Term::text, &Term::text);
}

bool are_columns(Oid table, const std::string& text) {
  return match_columns(table, text).has_value();
}

Key parse_key(Oid table, const std::string& text, const std::string& search_path) {
  if (const auto columns = match_columns(table, text)) return column_key(table, *columns);
  const Parsing parsing(table, text, search_path);
  const List* targets = parse_expressions(text, "columns or expressions");
  Key key;
  key.table = table;
  for (int i = 0; i < list_length(targets); ++i) {
    const size_t start = nth<ResTarget>(targets, i)->location;
    const size_t end = i + 1 < list_length(targets)
                           ? text.rfind(',', nth<ResTarget>(targets, i + 1)->location)
                           : text.size();
    key.terms.push_back(expression_term(key, text.substr(start, end - start)));
    if (key.terms.back().column.empty()) key.search_path = search_path;
  }
  key.text = joined_text(key.terms);
  return key;
}

Fragment parse_condition(Oid table, const std::string& text, const std::string& search_path) {
  if (core::trim(text).empty()) return {};
  const Parsing parsing(table, text, search_path);
  Fragment condition{enclose(text), {}, search_path};
  const Query* query =
      analyze("SELECT FROM " + from_item(table) + " WHERE " + condition.sql, "a condition", text);
  add_columns_read(table, query->jointree->quals, condition.columns);
  condition.may_read_tables =
      query->hasSubLinks || pg::call(contain_mutable_functions, query->jointree->quals);
  return condition;
}

Fragment parse_assignments(Oid table, const std::string& text, const std::string& search_path) {
  if (core::trim(text).empty()) return {};
  const Parsing parsing(table, text, search_path);
  Fragment assignments{text + "\n", {}, search_path};
  const std::string start = core::to_lower(core::trim(text));
  if (start.starts_with("set ") && !find_column(table, "set"))
    refuse_shape("a list without the word SET", text);
  if (start.ends_with(';') || start.ends_with(','))
    refuse_shape("a list with no semicolon or comma at its end", text);
  // The WHERE makes a syntax error of any WHERE or RETURNING in the text.
  const Query* query =
      analyze("UPDATE " + from_item(table) + " SET " + assignments.sql + "WHERE true", "a SET list", text);
  if (list_length(query->jointree->fromlist) != 1) refuse_shape("a SET list", text);
  for (int i = 0; i < list_length(query->targetList); ++i) {
    const auto* target = nth<TargetEntry>(query->targetList, i);
    const std::optional<Column> column = target->resjunk ? std::nullopt : find_column(table, target->resno);
    if (!column) continue;
    const Node* value = pg::call(strip_implicit_coercions, reinterpret_cast<Node*>(target->expr));
    if (column->not_null && IsA(value, Const) && reinterpret_cast<const Const*>(value)->constisnull) {
      pg::bad_argument("column \"" + column->name + "\" of table " + pg::table_name(table) +
                       " is NOT NULL and cannot be set to NULL");
    }
    assignments.columns.push_back(column->name);
  }
  return assignments;
}

std::string resolve_column(Oid table, const std::string& text) {
  const std::optional<Column> column = match_column(table, text);
  if (!column) refuse_column(table, text);
  return column->name;
}

TablePrefix split_table_prefix(const std::string& text) {
  TablePrefix found;
  std::vector<std::string> names;
  bool quoted = false;
  for (size_t start = 0, i = 0; i < text.size() && names.size() < 2; ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (quoted || text[i] != '.') continue;
    const std::optional<std::string> name = read_identifier(text.substr(start, i - start));
    if (!name) break;
    names.push_back(*name);
    start = i + 1;
    const Oid table = pg::guard([&] {
      RangeVar* range = makeRangeVar(names.size() > 1 ? names[0].data() : nullptr, names.back().data(), -1);
      return RangeVarGetRelid(range, NoLock, true);
    });
    if (OidIsValid(table)) found = {table, text.substr(start)};
  }
  if (!OidIsValid(found.table)) {
    pg::raise(ERRCODE_UNDEFINED_TABLE, "\"" + text + "\" does not start with the name of a table", {},
              "Write table.column or schema.table.column.");
  }
  return found;
}

std::string from_item(Oid table) {
  return (is_partitioned(table) ? "" : "ONLY ") + pg::table_name(table) + " AS " +
         pg::quote(pg::bare_table_name(table));
}

}  // namespace erasure::catalog
