// The parts of the statements that name rows.
#pragma once

#include <string>

#include "erasure/sweep/reader.hpp"

namespace erasure::sweep {

// A statement on these rows: its sql is the WHERE clause, and `from` names the table.
struct Selection {
  std::string from;
  Statement where;
};
// With `through_parent` the statement names the partitioned table, not the partition.
Selection select_rows(const Rows& rows, bool through_parent = false);

// A test for the rows at these addresses, which are added to the statement.
std::string address_sql(const RowIds& ids, Statement& statement);

// The keys with each value that is compared as text turned into text, in the current memory context.
Keys convert_keys(const catalog::Match& match, const Keys& keys);

// One term's values as an array parameter, in the current memory context. `keys` are converted.
pg::Value key_array(const catalog::Test& test, const std::vector<Datum>& values);

// SQL for "the row matches one of the keys", which are added to the statement as parameters.
// A join can be hashed and can use an index; a list can go to a foreign server.
enum class Form : uint8_t { join, list };
std::string match_sql(const catalog::Match& match, const Keys& keys, Form form, Statement& statement);

}  // namespace erasure::sweep
