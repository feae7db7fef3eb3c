#include "erasure/operations/run.hpp"

#include <algorithm>
#include <array>

#include "erasure/catalog/relations.hpp"
#include "erasure/core/text.hpp"
#include "erasure/operations/participants.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/sql.hpp"

namespace erasure::operations {
namespace {

// Stored in jobs: these names are part of the format.
constexpr std::array<std::string_view, 5> kKindNames = {"provision", "reset", "delete", "follow_up",
                                                        "objects"};
constexpr std::array<std::string_view, 3> kPhaseNames = {"scheduled", "accepted", "under_way"};
constexpr const char* kNoScope = "store";
constexpr std::string_view kColumnPrefix = "column.";

// Only a run with no root has no registration to take its attempts from.
constexpr int kDefaultAttempts = 12;

template <typename Enum, size_t N>
Enum parse_name(const std::array<std::string_view, N>& names, std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) {
    pg::refuse(pg::kMisconfigured, "The job was not written by this version of the extension.");
  }
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

int64_t next_run_number() {
  return pg::query("SELECT nextval('erasure.run_numbers')").scalar().integer();
}

Run Run::create(const jobs::OperationId& operation, catalog::Scope scope, RunKind kind, std::string key) {
  Run run;
  run.operation = operation;
  run.number = next_run_number();
  run.scope = scope;
  run.kind = kind;
  run.key = std::move(key);
  return run;
}

Run Run::for_objects(const jobs::OperationId& operation, int64_t number, const fence::Key* owner) {
  Run run;
  run.operation = operation;
  run.number = number;
  run.kind = RunKind::objects;
  if (owner != nullptr) {
    run.scope = owner->scope;
    run.key = owner->text;
  }
  return run;
}

void Run::find_root_row(const std::string& key_text) {
  root_key = key_text;
  root_values = read_root_values(scope, key_text);
  if (root_values.empty()) return;
  const auto root = catalog::usable_root(scope);
  root_key = root_values.at(root->key.terms[0].column);
  if (root->subject_from.terms.empty()) key = root_key.value_or(key);
}

Run Run::of(const jobs::Job& job) {
  Run run;
  run.operation = job.operation_id;
  run.key = job.key;
  const size_t dot = job.kind.find('.');
  run.kind = parse_name<RunKind>(kKindNames, std::string_view(job.kind).substr(dot + 1));
  if (!job.kind.starts_with(kNoScope)) run.scope = catalog::parse_scope(job.kind.substr(0, dot));

  const std::string state = job.state.value_or("");
  for (const std::string_view field : core::split(state, '&')) {
    const size_t equals = field.find('=');
    const std::string name = core::url_decode(field.substr(0, equals)).value_or("");
    const std::optional<std::string> value =
        equals == std::string_view::npos ? std::nullopt : core::url_decode(field.substr(equals + 1));
    if (name == "run") run.number = core::parse_integer(value.value_or("")).value_or(0);
    if (name == "phase") run.phase = parse_name<Phase>(kPhaseNames, value.value_or(""));
    if (name == "root_key") run.root_key = value;
    if (name == "sub") run.subs.push_back(value.value_or(""));
    if (name.starts_with(kColumnPrefix)) run.root_values[name.substr(kColumnPrefix.size())] = value;
  }
  return run;
}

// A query string, because values are in the database's encoding, which JSON may not be able to hold.
// erasure.inventory reads the first two fields.
std::string Run::state() const {
  std::string text = "run=" + std::to_string(number) + "&phase=";
  text += kPhaseNames.at(static_cast<size_t>(phase));
  if (root_key) text += "&root_key=" + core::url_encode(*root_key);
  for (const std::string& sub : subs) text += "&sub=" + core::url_encode(sub);
  for (const auto& [column, value] : root_values) {
    text.append("&").append(kColumnPrefix).append(core::url_encode(column));
    if (value) text += "=" + core::url_encode(*value);
  }
  return text;
}

jobs::NewJob Run::job() const {
  const auto root = catalog::find_root(scope);
  const std::string owner = kind == RunKind::objects && key.empty() ? kNoScope : catalog::name_of(scope);
  return {.kind = (owner + ".").append(kKindNames.at(static_cast<size_t>(kind))),
          .queue = std::string(kind == RunKind::provision ? jobs::kProvisionQueue : jobs::kPurgeQueue),
          .key = key,
          .max_attempts = root ? root->max_attempts : kDefaultAttempts,
          .state = state()};
}

sweep::Tap root_values_tap(catalog::Scope scope, std::function<void(net::ColumnValues)> sink) {
  const auto root = catalog::usable_root(scope);
  std::set<std::string> columns = participants()->of(scope).root_columns;
  columns.insert(root->key.terms[0].column);
  for (const std::string& column : catalog::primary_key(root->table)) columns.insert(column);
  sweep::Tap tap;
  tap.key = catalog::column_key(root->table, std::vector<std::string>(columns.begin(), columns.end()));
  tap.sink = [terms = tap.key.terms, sink = std::move(sink)](const Datum* values, const bool* nulls) {
    net::ColumnValues row;
    for (size_t i = 0; i < terms.size(); ++i) {
      row[terms[i].column] = nulls[i] ? std::nullopt : std::optional(pg::to_text(terms[i].type, values[i]));
    }
    sink(std::move(row));
  };
  return tap;
}

net::ColumnValues read_root_values(catalog::Scope scope, const std::string& root_key) {
  net::ColumnValues values;
  sweep::read_root(scope, root_key, {root_values_tap(scope, [&](auto row) { values = std::move(row); })});
  return values;
}

pg::Value uuid_of(const jobs::OperationId& operation) {
  return pg::Value::uuid(jobs::to_string(operation));
}

void lock_jobs(const jobs::OperationId& operation) {
  pg::query("SELECT FROM erasure.jobs WHERE operation_id = $1 ORDER BY number FOR UPDATE",
            {uuid_of(operation)});
}

}  // namespace erasure::operations
