#include "erasure/catalog/spelling.hpp"

#include "erasure/pg/errors.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::catalog {
namespace {

bool is_one_of(const std::string& type, const std::vector<std::string>& types) {
  return contains(types, type);
}

// Whether every value of one type has the same spelling once it is cast to the other.
bool spells_alike(const std::string& from, const std::string& to) {
  const std::vector<std::string> numbers{"int2", "int4", "int8", "numeric"};
  const bool is_to_text = is_one_of(to, {"text", "varchar"});
  if (is_one_of(from, numbers)) return is_one_of(to, numbers) || is_to_text || to == "citext";
  if (from == "uuid" && (is_to_text || to == "citext")) return true;
  return from == to || (is_to_text && is_one_of(from, {"text", "varchar", "bpchar"}));
}

// The recorded type, if names were hashed in a spelling that the root's column does not have.
std::string lost_spelling(const Root& root) {
  const std::string recorded = pg::query(R"(
      SELECT name_type FROM erasure.root_entries
      WHERE scope = $1 AND name_type <> $2
        AND (EXISTS (SELECT FROM erasure.fences WHERE scope = $1 AND kind = 'name')
             OR EXISTS (SELECT FROM erasure.holds WHERE scope = $1 AND released_at IS NULL)))",
                                         {name_of(root.scope), name_type_of(root)})
                                   .scalar()
                                   .text();
  return recorded.empty() || spells_alike(recorded, name_type_of(root)) ? "" : recorded;
}

std::string describe_change(const Root& root, const std::string& recorded) {
  return "fences and holds were made for a column of type " + recorded + ", and " + name_type_of(root) +
         " spells some values differently";
}

}  // namespace

std::string name_type_of(const Root& root) {
  return pg::query("SELECT typname::text FROM pg_type WHERE oid = $1", {root.name_key().terms[0].type})
      .scalar()
      .text();
}

std::string settle_spelling(Root& root, const std::string& recorded) {
  root.spelled_as = root.name_key().terms[0].type;
  if (recorded.empty() || spells_alike(recorded, name_type_of(root))) return {};
  // Only a superuser can make a base type, so nobody else's input function can be run by this name.
  const pg::Value type =
      pg::query("SELECT min(oid) FROM pg_type WHERE typname = $1::name AND typtype = 'b' AND typelem = 0",
                {recorded})
          .scalar();
  if (!type.is_null()) root.spelled_as = type.oid();
  return describe_change(root, recorded);
}

void check_spelling(const Root& root) {
  const std::string recorded = lost_spelling(root);
  if (recorded.empty()) return;
  pg::refuse(pg::kMisconfigured, "The " + describe_change(root, recorded) + ".",
             std::string("Change the type back. Or call erasure.unregister_") + name_of(root.scope) +
                 "() first, which gives up the fences and holds of those values, and place the holds again.");
}

void after_column_retyped() {
  for (const Scope scope : {Scope::subject, Scope::workspace}) {
    const auto root = find_root(scope);
    if (!root || root->name_key().terms.empty() || !lost_spelling(*root).empty()) continue;
    pg::query(
        "UPDATE erasure.root_entries SET name_type = $2 WHERE scope = $1 AND name_type IS DISTINCT FROM $2",
        {name_of(scope), name_type_of(*root)});
  }
}

}  // namespace erasure::catalog
