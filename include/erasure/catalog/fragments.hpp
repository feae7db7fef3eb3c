// SQL that users hand to the extension: keys, conditions and SET lists. Each is checked by the
// server's parser to be exactly that, and runs as its table's owner.
#pragma once

#include <string>
#include <vector>

#include "erasure/catalog/relations.hpp"
#include "erasure/pg/session.hpp"

namespace erasure::catalog {

inline constexpr size_t kMaxFragmentBytes = 16384;

// One column or expression of a key.
struct Term {
  std::string sql;        // safe to splice into a statement
  std::string column;     // the bare name, if the term is a plain column
  Oid type = InvalidOid;  // the base type, for a domain
  Oid collation = InvalidOid;
  std::string text;  // normalized
};

// Columns or expressions of one table. In statements the table has its own bare name as an alias.
struct Key {
  Oid table = InvalidOid;
  std::vector<Term> terms;
  std::string text;                  // normalized, for look-up and messages: "a, b" or "lower(email)"
  std::vector<std::string> columns;  // every column that the terms read
  std::string search_path;           // empty if every term is a plain column

  bool depends_on_row_alone = true;

  bool is_plain() const { return search_path.empty(); }
};

// A condition or a SET list. Empty means none.
struct Fragment {
  std::string sql;                   // safe to splice into a statement; a condition is in parentheses
  std::vector<std::string> columns;  // those that a condition reads, or that a SET list assigns
  std::string search_path;
  bool may_read_tables = false;  // a condition with a subquery, or a function that is not immutable

  bool empty() const { return sql.empty(); }
};

// These raise class 42 errors for text that is not what it should be, or does not fit the table.
// `search_path` is what pg::recorded_search_path() gave when the user set it.
Key parse_key(Oid table, const std::string& text, const std::string& search_path);
Fragment parse_condition(Oid table, const std::string& text, const std::string& search_path);
Fragment parse_assignments(Oid table, const std::string& text, const std::string& search_path);

// Whether parse_key would find nothing but column names.
bool are_columns(Oid table, const std::string& text);

// A key of plain columns, by their exact names.
Key column_key(Oid table, const std::vector<std::string>& columns);
Key column_key(Oid table, const std::vector<Column>& columns);

// The normalized text of an analyzed expression on a table.
std::string expression_text(Oid table, Node* expression);

// Whether two keys have the same terms, in any order.
bool same_terms(const Key& one, const Key& other);

// Settings under which fragments are parsed, so that their text always means the same.
// An empty path stands for SQL with no fragment in it.
class FragmentSettings : pg::Settings {
 public:
  explicit FragmentSettings(const std::string& search_path);
};

// The exact name of the column that a user means: as written, or else as SQL would read it.
std::string resolve_column(Oid table, const std::string& text);

// Splits "table.rest" or "schema.table.rest" and finds the table on the current search_path.
struct TablePrefix {
  Oid table = InvalidOid;
  std::string rest;
};
TablePrefix split_table_prefix(const std::string& text);

// "public.users AS users", with ONLY in front unless the table is partitioned.
std::string from_item(Oid table);

}  // namespace erasure::catalog
