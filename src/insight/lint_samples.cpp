// Links that the values in columns suggest. Each table gives a few rows, and each of a root's identifying
// columns is then asked once for all of them.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "erasure/core/naming.hpp"
#include "erasure/core/text.hpp"
#include "erasure/insight/linter.hpp"
#include "erasure/pg/names.hpp"

namespace erasure::insight {
namespace {

using Json = nlohmann::json;

constexpr int kFirstRows = 12;
constexpr int kSampleRows = 100;
constexpr size_t kValuesPerPlace = 12;
constexpr size_t kPlacesPerColumn = 32;
constexpr size_t kMaxPathLength = 5;
constexpr int kMaxSampledBytes = 4096;
constexpr size_t kMaxValueBytes = 255;
// Shorter numbers and words turn up in any table by chance.
constexpr size_t kTellingDigits = 10;
constexpr size_t kTellingLetters = 5;

// A column, or a path in its JSON, with some of its values and the keys to a root that all their rows held.
struct Place {
  const Relation* table;
  const Column* column;
  std::vector<std::string> path;
  std::map<std::string, std::set<std::string>> values{};
};

// A column that identifies a root row, and the column of its table that holds that row's primary key.
struct Target {
  const catalog::Plan* plan;
  const Relation* table;
  const Column* column;
  const Column* owner;
  bool is_email = column->family == Family::text && core::looks_like_email(column->words);
};

std::string owner_tag(const catalog::Plan& plan, const std::string& key) {
  return name_of(plan.root->scope) + key;
}

// Columns through which every row goes with, or is kept for, the root row that they name.
std::vector<const Column*> owner_columns(const Linter& linter, const catalog::Plan& plan,
                                         const Relation& table) {
  std::vector<const Column*> columns;
  const Relation* root = linter.find(plan.start);
  const Column* key = root == nullptr ? nullptr : root->primary_key();
  if (key == nullptr) return columns;
  if (root == &table) columns.push_back(key);
  for (const int id : plan.table(table.oid).references) {
    const catalog::Edge& edge = plan.edges[id];
    const Column* column = only_column(linter, edge);
    if (column != nullptr && edge.parent.table == plan.start && edge.parent.terms[0].column == key->name &&
        root != &table && may_read(table, *column)) {
      columns.push_back(column);
    }
  }
  return columns;
}

std::vector<Target> targets_of(const Linter& linter, const catalog::Plan& plan) {
  std::vector<Target> targets;
  const bool is_subject = plan.root->scope == catalog::Scope::subject;
  for (const auto& [oid, table] : linter.schema) {
    if (oid != plan.start && !plan.table(oid).deletable) continue;
    const std::vector<const Column*> owners = owner_columns(linter, plan, table);
    // A child of the root that holds addresses or subs, as in emails (user_id, email).
    const bool holds_addresses = is_subject && !owners.empty() && core::looks_like_email(table.noun);
    for (const Column& column : table.columns) {
      const bool is_name =
          oid == plan.root->name_key().table && column.name == plan.root->name_key().terms[0].column;
      const bool is_address = is_subject && (column.words == "email" || column.words == "email_address");
      const bool identifies = oid == plan.start && column.is_unique &&
                              (is_subject || column.in_primary_key) &&
                              !core::looks_like_credential(column.words);
      if ((is_name || identifies || (is_address && (oid == plan.start || holds_addresses))) &&
          column.family <= Family::text && !column.is_array && may_read(table, column)) {
        targets.push_back({&plan, &table, &column, owners.empty() ? nullptr : owners[0]});
      }
    }
  }
  // A user name may be a copy of the address, and the first match decides.
  std::ranges::stable_partition(targets, &Target::is_email);
  return targets;
}

// Such a key needs no escapes in a path, so a link on it can be told from its text.
bool is_readable_key(std::string_view key) {
  constexpr std::string_view kPunctuation = "_-.$:/ ";
  return core::is_word(key, kPunctuation) && key.find_first_not_of(kPunctuation) != std::string_view::npos &&
         !key.starts_with("$.");
}

class TableSample {
 public:
  explicit TableSample(const Relation& table) : table_(table) {}

  void add(const Column& column, std::string text, const std::set<std::string>& owners) {
    if (column.family != Family::json && !column.is_array) return add_value(column, {}, text, owners);
    std::vector<std::string> path;
    // The parser wants UTF-8, and only ASCII values are looked up.
    std::ranges::replace_if(text, [](char letter) { return IS_HIGHBIT_SET(letter); }, '?');
    add_json(column, Json::parse(text, nullptr, false), path, owners);
  }

  void move_to(std::vector<Place>& places) {
    for (auto& [column, paths] : places_) {
      for (auto& [path, place] : paths) places.push_back(std::move(place));
    }
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): at most kMaxPathLength deep
  void add_json(const Column& column, const Json& value, std::vector<std::string>& path,
                const std::set<std::string>& owners) {
    const auto add_scalar = [&](const Json& scalar) {
      if (scalar.is_string()) add_value(column, path, scalar.get<std::string>(), owners);
      if (scalar.is_number_integer()) add_value(column, path, scalar.dump(), owners);
    };
    if (column.is_array) {
      std::ranges::for_each(value, add_scalar);
    } else if (value.is_array() && path.size() < kMaxPathLength) {
      path.emplace_back(kEachElement);
      for (const Json& element : value) add_json(column, element, path, owners);
      path.pop_back();
    } else if (value.is_object() && path.size() < kMaxPathLength) {
      for (const auto& [key, member] : value.items()) {
        // A link under one person's key would miss the next, and keep that key after their erasure.
        const bool is_id =
            core::is_uuid(key) || core::parse_integer(key) || key.find('@', 1) != std::string::npos;
        if (!is_id && !is_readable_key(key)) continue;
        path.push_back(is_id ? kEachMember : key);
        add_json(column, member, path, owners);
        path.pop_back();
      }
    } else if (!path.empty()) {
      add_scalar(value);
    }
  }

  void add_value(const Column& column, const std::vector<std::string>& path, const std::string& text,
                 const std::set<std::string>& owners) {
    const std::string value(core::contains(text, "@") ? core::trim(text) : std::string_view(text));
    if (value.size() > kMaxValueBytes || !core::is_word(value, "@.+-_|:=")) return;
    auto& paths = places_[&column];
    if (paths.size() >= kPlacesPerColumn && !paths.contains(path)) return;
    Place& place = paths.try_emplace(path, Place{&table_, &column, path}).first->second;
    if (const auto seen = place.values.find(value); seen != place.values.end()) {
      // A guest's order can hold the same address as a signed-in one.
      std::erase_if(seen->second, [&](const std::string& owner) { return !owners.contains(owner); });
    } else if (place.values.size() < kValuesPerPlace) {
      place.values.emplace(value, owners);
    }
  }

  const Relation& table_;
  std::map<const Column*, std::map<std::vector<std::string>, Place>> places_;
};

bool is_worth_sampling(const Linter& linter, const Relation& table, const Column& column) {
  // The id of a type and id pair names the root only in some rows.
  if (has_type_column(table, column)) return false;
  const bool could_refer = column.family == Family::json ? !column.is_array
                           : column.family == Family::integer
                               ? column.type == INT8OID && !column.in_primary_key
                               : column.family <= Family::text;
  return could_refer && !core::looks_like_credential(column.words) &&
         (column.family == Family::json || !linter.has_edge(table, column)) && may_read(table, column);
}

// Adds the columns' values in a range of rows to the sample. Returns how many each had.
std::vector<int> read_rows(const Linter& linter, const Relation& table,
                           const std::vector<const Column*>& columns, int first, int end,
                           TableSample& sample) {
  std::vector<std::string> terms;
  for (const Column* column : columns) {
    const std::string name = pg::quote(column->name);
    // A stored size is known without reading a large value.
    terms.push_back("CASE WHEN pg_column_size(" + name + ") <= " + std::to_string(kMaxSampledBytes) +
                    " THEN concat(" + (column->is_array ? "to_json(" + name + ")" : name) + ") END");
  }
  std::vector<const catalog::Plan*> owner_plans;
  for (const catalog::PlanPtr& plan : linter.plans) {
    for (const Column* owner : owner_columns(linter, *plan, table)) {
      owner_plans.push_back(plan.get());
      terms.push_back("concat(" + pg::quote(owner->name) + ")");
    }
  }
  std::vector<int> counts(columns.size());
  for (const auto& row :
       sample_rows("SELECT " + pg::join(terms) + " FROM " + catalog::from_item(table.oid) + " OFFSET " +
                   std::to_string(first) + " LIMIT " + std::to_string(end - first))) {
    std::set<std::string> owners;
    for (size_t i = 0; i < owner_plans.size(); ++i) {
      owners.insert(owner_tag(*owner_plans[i], row[columns.size() + i].value_or("")));
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      const auto& text = row[i];
      if (!text || text->empty()) continue;
      ++counts[i];
      sample.add(*columns[i], *text, owners);
    }
  }
  return counts;
}

void sample_table(const Linter& linter, const Relation& table, std::vector<Place>& places) {
  std::vector<const Column*> columns;
  for (const Column& column : table.columns) {
    if (is_worth_sampling(linter, table, column)) columns.push_back(&column);
  }
  if (columns.empty()) return;
  TableSample sample(table);
  const std::vector<int> counts = read_rows(linter, table, columns, 0, kFirstRows, sample);
  // A few values tell what a column holds, unless it is mostly empty or its documents differ in shape.
  std::vector<const Column*> unsettled;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (counts[i] < kFirstRows / 2 || columns[i]->family == Family::json) unsettled.push_back(columns[i]);
  }
  if (!unsettled.empty()) read_rows(linter, table, unsettled, kFirstRows, kSampleRows, sample);
  sample.move_to(places);
}

// What the place's name says that it refers to: "user" for user_id, user_ids[*] and users[*].id.
std::optional<std::string> stem_of(const Place& place) {
  if (place.path.empty()) return core::reference_stem(place.column->words);
  std::string name = place.column->words;
  for (const std::string& step : place.path) {
    const std::string words = core::snake_case(step);
    name = is_wildcard(step) ? core::singular(name) : words == "id" ? name + "_id" : words;
  }
  return core::reference_stem(name);
}

// Whether a match of this value with the target would mean something.
bool is_telling(const Target& target, const Place& place, const std::string& value) {
  const bool is_number = core::parse_integer(value).has_value();
  if (target.column->family == Family::uuid) return core::is_uuid(value);
  if (target.is_email) return core::contains(value, "@");
  if (!is_number) return target.column->family == Family::text && value.size() >= kTellingLetters;
  if (value.size() >= kTellingDigits) return true;
  if (place.column->family == Family::integer || !target.column->in_primary_key) return false;
  const auto stem = stem_of(place);
  const bool is_subject = target.plan->root->scope == catalog::Scope::subject;
  // A name settles an integer column by itself, but text or JSON could hold either the id or the sub.
  return stem && (*stem == target.table->noun ||
                  (is_subject ? core::means_owner(*stem) || core::means_participant(*stem)
                              : core::means_tenant(*stem)));
}

// Maps each of the values that the target holds to the root row that it identifies.
std::unordered_map<std::string, std::string> look_up(const Target& target,
                                                     const std::set<std::string>& values) {
  const std::string column = pg::quote(target.column->name);
  const char* list = target.column->family == Family::uuid      ? "$1::uuid[]"
                     : target.column->family == Family::integer ? "$1::bigint[]"
                                                                : "$1";
  const std::string rows = "SELECT concat(" + column + "), concat(" +
                           (target.owner ? pg::quote(target.owner->name) : "NULL") + ") FROM " +
                           catalog::from_item(target.table->oid);
  std::string sql = rows + " WHERE " + column + " = ANY (" + list + ")";
  // No index finds an address that the account spells with capitals, so the first rows are searched for it.
  if (target.is_email) {
    sql += " UNION ALL SELECT lower(btrim(address)), owner FROM (" + rows + " LIMIT " +
           std::to_string(kSpellingSampleRows) +
           ") sample(address, owner) WHERE lower(btrim(address)) = ANY ($1)";
  }
  std::unordered_map<std::string, std::string> found;
  for (const auto& row : sample_rows(sql, {values.begin(), values.end()})) {
    found.emplace(row[0].value_or(""), owner_tag(*target.plan, row[1].value_or("")));
  }
  return found;
}

// The JSON keys in an expression's literals, which are written as 'a', '{a,b}' or '$."a"[*]."b"'.
std::vector<std::string> keys_in(const std::string& expression) {
  std::vector<std::string> keys;
  for (size_t at = 0; (at = expression.find_first_of("'\"", at)) != std::string::npos;) {
    const size_t end = std::min(expression.find(expression[at], at + 1), expression.size());
    const std::string text = expression.substr(at + 1, end - at - 1);
    const bool is_literal = expression[at] == '\'';
    at = end + 1;
    if (!is_literal) continue;
    const bool is_path = text.starts_with("$.") || text.starts_with("$[");
    std::string list = is_path ? text.substr(1, text.find('?') - 1) : text;
    std::ranges::replace_if(list, [](char letter) { return core::contains("{}\"", {&letter, 1}); }, ',');
    for (const std::string_view key : core::split(list, ',')) {
      if (is_readable_key(key)) keys.emplace_back(key);
    }
  }
  return keys;
}

bool is_linked(const catalog::Plan& plan, const Place& place) {
  std::vector<std::string> keys = place.path;
  const bool has_many = std::erase_if(keys, is_wildcard) > 0;
  return std::ranges::any_of(plan.table(place.table->oid).references, [&](int id) {
    const catalog::Edge& edge = plan.edges[id];
    return std::ranges::count(edge.child.columns, place.column->name) > 0 && (!has_many || edge.is_array()) &&
           (place.path.empty() || keys_in(edge.child.text) == keys);
  });
}

void compare(Linter& linter, const Target& target, const std::vector<Place>& places) {
  const bool ignores_case = target.column->family == Family::uuid || target.is_email;
  std::set<std::string> wanted;
  for (const Place& place : places) {
    for (const auto& [value, owners] : place.values) {
      if (!is_telling(target, place, value)) continue;
      wanted.insert(value);
      if (ignores_case || core::is_uuid(value)) wanted.insert(core::to_lower(value));
    }
  }
  if (wanted.empty()) return;
  const auto found = look_up(target, wanted);

  for (const Place& place : places) {
    size_t matches = 0;
    bool names_another = false;
    for (const auto& [value, owners] : place.values) {
      auto match = found.find(value);
      if (match == found.end() && (ignores_case || core::is_uuid(value)))
        match = found.find(core::to_lower(value));
      if (match == found.end() || !is_telling(target, place, value)) continue;
      ++matches;
      // A row's copy of its own owner's address needs no link.
      names_another = names_another || !owners.contains(match->second);
    }
    // No address or UUID is equal by chance. Words and numbers must mostly match.
    const bool convinces = ignores_case || (matches >= 2 && matches * 2 >= place.values.size());
    if (!names_another || !convinces || place.column == target.column || is_linked(*target.plan, place) ||
        linter.is_covered(*target.plan, place.table->oid)) {
      continue;
    }
    const Candidate link = {place.table, place.column, target.table, target.column, {}, place.path};
    linter.suggest(link, "missing_link",
                   std::to_string(matches) + " of " + std::to_string(place.values.size()) +
                       " sampled values are in its column " + pg::quote(target.column->name));
  }
}

}  // namespace

void check_sampled_values(Linter& linter) {
  std::vector<Place> places;
  for (const auto& [oid, table] : linter.schema) {
    const auto is_open = [&](const catalog::PlanPtr& plan) { return !linter.is_covered(*plan, table.oid); };
    if (std::ranges::any_of(linter.plans, is_open)) sample_table(linter, table, places);
  }
  for (const catalog::PlanPtr& plan : linter.plans) {
    for (const Target& target : targets_of(linter, *plan)) compare(linter, target, places);
  }
}

}  // namespace erasure::insight
