#include "erasure/net/target.hpp"

#include <algorithm>
#include <utility>

#include "erasure/core/template.hpp"
#include "erasure/core/text.hpp"
#include "erasure/net/json.hpp"

namespace erasure::net {
namespace {

using Members = std::map<std::string, std::string>;
using Parts = std::vector<core::TemplatePart>;

constexpr std::size_t kMaxLength = 1024;  // also that of an S3 key

InvalidSetting invalid(const std::string& name, const std::string& complaint, std::string hint = {}) {
  return InvalidSetting("the target's \"" + name + "\" " + complaint, std::move(hint));
}

bool is_template(const std::string& name) {
  return name != "field" && name != "keys_from" && name != "expires_after";
}

bool is_path(const std::string& name) {
  return name == "prefix" || name == "key";
}

Parts parts_of(const std::string& name, const std::string& text) {
  std::optional<Parts> parts = core::parse_template(text);
  if (!parts) throw invalid(name, "has a stray brace", "Write a column as {id}, and a brace as {{ or }}.");
  return *std::move(parts);
}

// Each is a set of member names, in alphabetical order.
std::vector<std::string> shapes_of(std::optional<Kind> kind) {
  if (!kind) return {"expires_after"};
  if (!is_store(*kind)) {
    throw InvalidSetting("a service of kind " + std::string(kind_name(*kind)) + " is not a store");
  }
  if (kind == Kind::kS3) return {"bucket, prefix", "bucket, key", "bucket, keys_from"};
  if (kind == Kind::kWebhook) return {""};
  return {"field, index, value"};
}

void check_shape(std::optional<Kind> kind, const Members& members) {
  std::vector<std::string> names;
  for (const auto& [name, text] : members) names.push_back(name);
  const std::string shape = core::join(names, ", ");
  const std::vector<std::string> shapes = shapes_of(kind);
  if (std::find(shapes.begin(), shapes.end(), shape) != shapes.end()) return;
  const std::string service = kind ? "a service of kind " + std::string(kind_name(*kind)) : "no service";
  throw InvalidSetting("a target with the keys {" + shape + "} does not suit " + service,
                       "Give the keys {" + core::join(shapes, "} or {") + "}.");
}

// With one column between two slashes, and no slash in a value, two rows never render to the same text.
void check_one_column_per_segment(const std::string& name, const Parts& parts) {
  for (std::size_t i = 1; i + 1 < parts.size(); ++i) {
    if (!is_path(name) || !core::contains(parts[i].literal, "/")) {
      throw invalid(name, "could match another's data",
                    is_path(name) ? "Put a / between its columns." : "Use one column.");
    }
  }
}

// Habits from shells, SQL and file systems. A store takes them literally, finds nothing, and would pass for
// empty.
void check_literal(const std::string& name, const Parts& parts) {
  for (const auto& [literal, column] : parts) {
    if (core::contains(literal, "*") || (column.empty() && literal.ends_with('%'))) {
      throw invalid(name, "holds a * or ends with a %, which is no wildcard here",
                    is_path(name) ? "A \"prefix\" that ends with a / matches everything below it." : "");
    }
    if (!column.empty() && literal.ends_with('$')) {
      throw invalid(name, "has a $ before a column", "Write a column as {id}, not as ${id}.");
    }
    if (!is_path(name)) continue;
    // Inside a name, as in "tenant#{id}", a # is a common separator.
    if (!column.empty() && (literal == "#" || literal.ends_with("/#"))) {
      throw invalid(name, "has a # before a column", "Write a column as {id}, not as #{id}.");
    }
    if (parts[0].literal.starts_with('/') || parts[0].literal.starts_with("./") ||
        core::contains(literal, "//")) {
      throw invalid(name, "starts with / or ./, or holds two slashes in a row",
                    "Stores differ on what that matches.");
    }
  }
  if (name == "key" && parts.back().literal.ends_with('/')) {
    throw invalid(name, "ends with a /", "For everything below a folder, use \"prefix\".");
  }
}

void check_template(const std::string& name, const Parts& parts) {
  check_one_column_per_segment(name, parts);
  if (name == "bucket" || name == "index") return;
  if (parts.size() == 1) {
    throw invalid(name, "names no column, so it would match everyone's data", "Add a column, such as {id}.");
  }
  if (name == "prefix" && !core::contains(parts.back().literal, "/")) {
    throw invalid(name, "could match another's data",
                  "End it with a /: exports/1 also matches exports/10. For a single object, use \"key\".");
  }
  check_literal(name, parts);
}

// Names that become part of a URL or a filter.
void check_name(std::optional<Kind> kind, const std::string& name, const std::string& text) {
  bool valid = true;
  if (name == "bucket") valid = core::is_word(text, "-._") && !text.starts_with('.');
  if (name == "field") valid = core::is_word(text, "-._@") && !text.starts_with('.');
  if (name == "index" && kind == Kind::kMeilisearch) valid = core::is_word(text, "-_");
  if (name == "index" && kind != Kind::kMeilisearch) {
    valid = core::is_word(text, "-._+*,") && !text.starts_with('_') && text != "." && text != "..";
  }
  if (!valid) throw invalid(name, "is not a valid name", "Give the name alone, with no URL, path or spaces.");
}

const std::string& column_value(const std::string& name, const std::string& column,
                                const ColumnValues& values) {
  const auto refuse = [&](const std::string& why) {
    return invalid(name, "cannot be filled in, because column \"" + column + "\" " + why);
  };
  const auto found = values.find(column);
  if (found == values.end() || !found->second) throw refuse("is null");
  const std::string& value = *found->second;
  if (core::trim(value).empty()) throw refuse("is empty");
  if (is_path(name)) {
    // Some stores resolve these as a file system would.
    if (value.find_first_of("/\\") != std::string::npos) throw refuse("holds a slash");
    if (core::trim(value) == "." || core::trim(value) == "..") throw refuse("is a relative path");
  }
  if ((name == "bucket" || name == "index") && !core::is_word(value, "-_")) {
    throw refuse("holds more than letters, digits, - and _");
  }
  return value;
}

}  // namespace

Target Target::parse(std::optional<Kind> kind, std::string_view json) {
  const Json parsed = Json::parse(json);
  if (!parsed.is_object()) throw InvalidSetting("a target must be a JSON object");

  Target target;
  target.kind_ = kind;
  for (const auto& [name, value] : parsed.members())
    target.members_[name] = core::trim(value.string().value_or(""));
  check_shape(kind, target.members_);

  for (const auto& [name, text] : target.members_) {
    if (text.empty() || text.size() > kMaxLength) {
      throw invalid(name, "must be text of 1 to " + std::to_string(kMaxLength) + " bytes");
    }
    if (!is_template(name)) {
      check_name(kind, name, text);
      continue;
    }
    const Parts parts = parts_of(name, text);
    check_template(name, parts);
    std::string sample;
    for (const auto& [literal, column] : parts) {
      sample.append(literal).append(column.empty() ? "" : "x");
      std::vector<std::string>& columns = target.columns_;
      if (!column.empty() && std::count(columns.begin(), columns.end(), column) == 0)
        columns.push_back(column);
    }
    check_name(kind, name, sample);
  }
  return target;
}

std::string Target::render(const ColumnValues& values) const {
  Members rendered = members_;
  for (auto& [name, text] : rendered) {
    if (!is_template(name)) continue;
    for (const auto& [literal, column] : parts_of(name, std::exchange(text, ""))) {
      text += literal;
      if (!column.empty()) text += column_value(name, column, values);
    }
    if (text.size() > kMaxLength) throw invalid(name, "is too long once it is filled in");
    check_name(kind_, name, text);
  }
  try {
    return json_object(rendered);
  } catch (const std::invalid_argument&) {
    throw InvalidSetting("the target cannot be filled in, because a column is not valid UTF-8");
  }
}

std::optional<std::string> Target::member(const std::string& name) const {
  const auto found = members_.find(name);
  return found == members_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace erasure::net
