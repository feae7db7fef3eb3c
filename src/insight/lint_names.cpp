// Links that the names and types of columns suggest.
#include <algorithm>
#include <unordered_map>

#include "erasure/core/naming.hpp"
#include "erasure/core/text.hpp"
#include "erasure/insight/linter.hpp"
#include "erasure/pg/names.hpp"

namespace erasure::insight {
namespace {

constexpr size_t kTypeSampleRows = 5000;
constexpr size_t kMaxTypes = 200;

class Nouns {
 public:
  explicit Nouns(const Linter& linter) : linter_(linter) {
    for (const auto& [oid, table] : linter.schema) tables_.emplace(table.noun, &table);
  }

  // Of several tables with this noun, the one in the child's schema, or else one that an erasure reaches.
  const Relation* find(const std::string& noun, const Relation& child) const {
    const Relation* best = nullptr;
    for (auto [entry, end] = tables_.equal_range(noun); entry != end; ++entry) {
      if (entry->second->schema == child.schema) return entry->second;
      if (best == nullptr || linter_.would_matter(child, entry->second->oid)) best = entry->second;
    }
    return best;
  }

 private:
  const Linter& linter_;
  std::multimap<std::string, const Relation*> tables_;
};

const Column* name_column(const catalog::Plan& plan, const Relation& root) {
  return root.find(plan.root->key.terms[0].column);
}

// The parent's key that the column could hold. Text can spell any key, but needs a plain name to suggest it.
const Column* matching_key(const Linter& linter, const Relation& parent, const Column& column,
                           bool text_will_do) {
  std::vector<const Column*> keys = {parent.primary_key()};
  for (const catalog::PlanPtr& plan : linter.plans) {
    if (plan->start == parent.oid) keys.push_back(name_column(*plan, parent));
  }
  std::erase(keys, nullptr);
  std::erase(keys, &column);
  const auto same = std::ranges::find(keys, column.family, &Column::family);
  if (same != keys.end() && column.family != Family::other) return *same;
  if (!text_will_do || keys.empty()) return nullptr;
  const bool is_uuid_kept_as_text = column.family == Family::uuid && keys[0]->family == Family::text;
  return column.family == Family::text || is_uuid_kept_as_text ? keys[0] : nullptr;
}

bool is_type_pair(const Relation& table, const Column& type, const Column& id) {
  const auto stem = core::reference_stem(id.words);
  const bool holds_names = type.family == Family::text || type.family == Family::enumeration;
  return stem && *stem != id.words && *stem != table.noun && holds_names && !type.is_array && !id.is_array &&
         type.words.starts_with(*stem) &&
         core::contains(" _type _class _kind _model _table ", " " + type.words.substr(stem->size()) + " ");
}

const Column* type_column(const Relation& table, const Column& id) {
  const auto type = std::ranges::find_if(table.columns,
                                         [&](const Column& other) { return is_type_pair(table, other, id); });
  return type == table.columns.end() ? nullptr : &*type;
}

// The other half of Django's generic key: actor_content_type_id for actor_object_id.
const Column* content_type_column(const Relation& table, const Column& id) {
  if (!id.name.ends_with("object_id") && !id.name.ends_with("object_pk")) return nullptr;
  return table.find(id.name.substr(0, id.name.rfind("object_")) + "content_type_id");
}

struct Guess {
  const Relation* parent = nullptr;
  const Column* key = nullptr;

  explicit operator bool() const { return parent != nullptr && key != nullptr; }
};

// post_id, or target_user_id: the longest ending of the stem that is a table's noun decides.
Guess by_noun(const Linter& linter, const Nouns& nouns, const Relation& child, const Column& column,
              const std::string& stem) {
  for (size_t start = 0; start != std::string::npos;) {
    if (const Relation* parent = nouns.find(stem.substr(start), child)) {
      const bool fits =
          start == 0 || column.family == Family::uuid || core::is_role_prefix(stem.substr(0, start - 1));
      return {parent,
              fits ? matching_key(linter, *parent, column, start == 0 && stem != column.words) : nullptr};
    }
    start = stem.find('_', start);
    if (start != std::string::npos) ++start;
  }
  return {};
}

// Names that this schema uses for the root and for nothing else, with the root's column that they hold.
std::unordered_map<std::string, std::string> names_in_use(const catalog::Plan& plan) {
  std::unordered_map<std::string, std::string> names;
  for (const catalog::Edge& edge : plan.edges) {
    if (edge.child.terms.size() != 1 || !edge.child.is_plain() || !edge.parent.is_plain()) continue;
    const bool names_root = edge.parent.table == plan.start && edge.condition.empty();
    const std::string key = names_root ? edge.parent.terms[0].column : "";
    const auto [entry, is_new] = names.try_emplace(edge.child.terms[0].column, key);
    if (!is_new && entry->second != key) entry->second.clear();
  }
  for (const char* generic :
       {"id", "parent_id", "name", "key", "uuid", "slug", "code", "email", "external_id"}) {
    names[generic].clear();
  }
  names.try_emplace(plan.root->key.terms[0].column, plan.root->key.terms[0].column);
  return names;
}

// The root's column that this one is named after: user_email, or a bare email in a table that is only a list.
const Column* copied_key(const catalog::Plan& plan, const Relation& root, const Relation& child,
                         const Column& column) {
  const catalog::Table& table = plan.table(child.oid);
  const bool is_list =
      plan.root->scope == catalog::Scope::subject && table.referrers.empty() && !table.root_of &&
      std::ranges::none_of(table.references, [&](int id) { return plan.edges[id].parent.table == root.oid; });
  for (const Column& key : root.columns) {
    const bool is_email = core::looks_like_email(key.words);
    if (key.family != column.family || key.is_array || !(key.is_unique || key.words == "email")) continue;
    if (column.words == root.noun + "_" + key.words) return &key;
    if (is_email && is_list && (column.words == "email" || column.words == "email_address")) return &key;
  }
  return nullptr;
}

Guess by_habit(const Linter& linter, const catalog::Plan& plan, const Relation& child, const Column& column,
               const std::unordered_map<std::string, std::string>& names) {
  const Relation* root = linter.find(plan.start);
  if (root == nullptr) return {};
  if (const auto used = names.find(column.name); used != names.end()) {
    const Column* key = root->find(used->second);
    // The root's normalized_email is its own row's.
    const bool is_own_copy = root == &child && core::looks_like_email(column.words);
    if (key != nullptr && key != &column && key->family == column.family && !is_own_copy) return {root, key};
  }
  if (const Column* key = root == &child ? nullptr : copied_key(plan, *root, child, column))
    return {root, key};
  const std::string stem = core::reference_stem(column.words).value_or("");
  const bool names_root = plan.root->scope == catalog::Scope::subject
                              ? core::means_owner(stem) || core::means_participant(stem)
                              : core::means_tenant(stem);
  // A bare "author" of type text is usually a name to show, and invited_by_type only describes invited_by_id.
  const bool holds_no_key = !core::means_participant(stem) || core::contains(stem, "_by_");
  if (!names_root || (stem == column.words && column.family == Family::text && holds_no_key)) return {};
  return {root, matching_key(linter, *root, column, stem != column.words || stem == "whodunnit")};
}

// "Billing::LineItem", "App\Models\User" and "line_items" name the tables that they look like.
const Relation* table_of_type(const Nouns& nouns, const Relation& child, const std::string& type) {
  std::string words = core::snake_case(type);
  std::ranges::replace_if(words, [](char letter) { return core::contains(":\\./", {&letter, 1}); }, ' ');
  std::vector<std::string_view> parts = core::split(words, ' ');
  std::erase(parts, "");
  for (; !parts.empty(); parts.erase(parts.begin())) {
    if (const Relation* table = nouns.find(core::singular(core::join(parts, "_")), child)) return table;
  }
  return nullptr;
}

// How Rails and Laravel write a table's model.
std::string model_name(const std::string& noun) {
  std::string name;
  for (const std::string_view word : core::split(noun, '_')) {
    if (!word.empty()) name.append(1, static_cast<char>(pg_ascii_toupper(word[0]))).append(word.substr(1));
  }
  return name;
}

// The values of a type column. Where its rows do not tell them all, the roots' models are assumed too.
std::set<std::string> types_of(const Linter& linter, const Nouns& nouns, const Relation& table,
                               const Column& type) {
  std::set<std::string> types;
  if (type.family == Family::enumeration) {
    const std::string labels =
        "SELECT enumlabel::text FROM pg_enum WHERE enumtypid = " + std::to_string(type.type);
    for (const auto& row : sample_rows(labels)) types.insert(row[0].value_or(""));
    return types;
  }
  size_t rows = 0;
  if (linter.reads_rows && may_read(table, type)) {
    for (const auto& row : sample_rows(
             "SELECT left(value, 200), count(*)::text FROM (SELECT concat(" + pg::quote(type.name) +
             ") FROM " + catalog::from_item(table.oid) + " LIMIT " + std::to_string(kTypeSampleRows) +
             ") sample(value) GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT " + std::to_string(kMaxTypes))) {
      types.insert(row[0].value_or(""));
      rows += core::parse_integer(row[1].value_or("")).value_or(0);
    }
  }
  if (rows > 0 && rows < kTypeSampleRows) return types;
  for (const catalog::PlanPtr& plan : linter.plans) {
    const Relation* root = linter.find(plan->start);
    const auto names_root = [&](const std::string& value) {
      return table_of_type(nouns, table, value) == root;
    };
    if (root != nullptr && std::ranges::none_of(types, names_root)) types.insert(model_name(root->noun));
  }
  return types;
}

void suggest_pair(Linter& linter, const Relation& table, const Column& type, const Column& id,
                  const Relation& parent, const std::string& condition) {
  const catalog::Plan& plan = *linter.plans.front();
  const bool is_settled = std::ranges::any_of(plan.table(table.oid).references, [&](int number) {
    const catalog::Edge& edge = plan.edges[number];
    return std::ranges::count(edge.child.columns, id.name) > 0 &&
           (edge.condition.empty() || edge.parent.table == parent.oid);
  });
  // Frameworks put the primary key there, as text if need be.
  const Column* key = parent.primary_key();
  if (key != nullptr && key->family != id.family && id.family != Family::text) key = nullptr;
  if (is_settled || key == nullptr || !linter.would_matter(table, parent.oid)) return;
  linter.suggest({&table, &id, &parent, key, condition}, "unlinked_type_pair",
                 "it forms a type and id pair with " + pg::quote(type.name));
}

void check_type_pair(Linter& linter, const Nouns& nouns, const Relation& table, const Column& type,
                     const Column& id) {
  // A column has one link to each parent, so the spellings of one parent share a condition.
  std::map<const Relation*, std::vector<std::string>> spellings;
  for (const std::string& value : types_of(linter, nouns, table, type)) {
    const Relation* parent = table_of_type(nouns, table, value);
    if (parent != nullptr) spellings[parent].push_back(pg::literal(value));
  }
  for (const auto& [parent, values] : spellings) {
    const std::string condition =
        pg::quote(type.name) + (values.size() == 1 ? " = " + values[0] : " IN (" + pg::join(values) + ")");
    suggest_pair(linter, table, type, id, *parent, condition);
  }
}

// Django numbers its models in a table, and differently in each database.
void check_generic_key(Linter& linter, const Nouns& nouns, const Relation& table, const Column& id) {
  const Column* type = content_type_column(table, id);
  const Relation* models = nouns.find("django_content_type", table);
  if (models == nullptr) return;
  const std::string source = " FROM " + pg::table_name(models->oid) + " WHERE ";
  std::set<const Relation*> parents;
  for (const catalog::PlanPtr& plan : linter.plans) parents.insert(linter.find(plan->start));
  if (linter.reads_rows && may_read(table, *type)) {
    for (const auto& row : sample_rows("SELECT concat(app_label, '_', model)" + source + "id IN (SELECT " +
                                       pg::quote(type->name) + " FROM " + catalog::from_item(table.oid) +
                                       " LIMIT " + std::to_string(kTypeSampleRows) + ")")) {
      parents.insert(nouns.find(core::singular(row[0].value_or("")), table));
    }
  }
  parents.erase(nullptr);
  for (const Relation* parent : parents) {
    const std::string name = pg::bare_table_name(parent->oid);
    const std::string model = core::contains(name, "_") ? "app_label || '_' || model = " + pg::literal(name)
                                                        : "model = " + pg::literal(parent->noun);
    suggest_pair(linter, table, *type, id, *parent,
                 pg::quote(type->name) + " IN (SELECT id" + source + model + ")");
  }
}

}  // namespace

bool has_type_column(const Relation& table, const Column& id) {
  return core::reference_stem(id.words) &&
         (type_column(table, id) != nullptr || content_type_column(table, id) != nullptr);
}

void check_column_names(Linter& linter) {
  const Nouns nouns(linter);
  std::vector<std::unordered_map<std::string, std::string>> names;
  names.reserve(linter.plans.size());
  for (const catalog::PlanPtr& plan : linter.plans) names.push_back(names_in_use(*plan));

  std::vector<Candidate> candidates;
  for (const auto& [oid, table] : linter.schema) {
    pg::check_interrupts();
    for (const Column& column : table.columns) {
      if (column.family > Family::text || linter.has_edge(table, column)) continue;
      const auto stem = core::reference_stem(column.words);
      if (has_type_column(table, column)) continue;
      Guess guess = stem ? by_noun(linter, nouns, table, column, *stem) : Guess{};
      if (guess.parent == &table && column.is_unique) continue;
      for (size_t i = 0; guess.parent == nullptr && i < names.size(); ++i) {
        if (const Guess other = by_habit(linter, *linter.plans[i], table, column, names[i])) guess = other;
      }
      if (guess) candidates.push_back({&table, &column, guess.parent, guess.key});
    }
  }
  // A link to a workspace's root makes the table's other links needless.
  std::ranges::stable_partition(
      candidates, [&](const Candidate& link) { return link.parent->oid == linter.plans.back()->start; });
  for (const Candidate& link : candidates) {
    if (linter.would_matter(*link.child, link.parent->oid))
      linter.suggest(link, "missing_link", "its name and type fit");
  }
}

void check_type_pairs(Linter& linter) {
  const Nouns nouns(linter);
  for (const auto& [oid, table] : linter.schema) {
    for (const Column& id : table.columns) {
      if (content_type_column(table, id) != nullptr) check_generic_key(linter, nouns, table, id);
      if (id.family > Family::text || !core::reference_stem(id.words)) continue;
      if (const Column* type = type_column(table, id)) check_type_pair(linter, nouns, table, *type, id);
    }
  }
}

}  // namespace erasure::insight
