#include "erasure/net/json.hpp"

#include <nlohmann/json.hpp>
#include <stdexcept>

namespace erasure::net {
namespace {

using Node = nlohmann::json;

constexpr int kMaxDepth = 200;

const Node& node_at(const std::shared_ptr<const void>& pointer) {
  static const Node kAbsent(Node::value_t::discarded);
  return pointer ? *static_cast<const Node*>(pointer.get()) : kAbsent;
}

// Checked beforehand, because the library's own hook for it takes quadratic time on long arrays of objects.
bool is_too_deep(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size() && depth <= kMaxDepth; ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == '[' || c == '{')) ++depth;
    if (!quoted && (c == ']' || c == '}')) --depth;
  }
  return depth > kMaxDepth;
}

std::string encode(const Node& node) {
  try {
    return node.dump();
  } catch (const Node::type_error&) {
    // The library's message quotes the text.
    throw std::invalid_argument("text is not valid UTF-8");
  }
}

}  // namespace

Json Json::parse(std::string_view text) {
  Json json;
  if (is_too_deep(text)) return json;
  Node node = Node::parse(text, nullptr, false);
  if (!node.is_discarded()) json.node_ = std::make_shared<const Node>(std::move(node));
  return json;
}

bool Json::is_null() const {
  return node_at(node_).is_null();
}

bool Json::is_object() const {
  return node_at(node_).is_object();
}

bool Json::is_array() const {
  return node_at(node_).is_array();
}

std::optional<std::string> Json::string() const {
  const Node& node = node_at(node_);
  return node.is_string() ? std::optional(node.get<std::string>()) : std::nullopt;
}

std::optional<std::int64_t> Json::integer() const {
  const Node& node = node_at(node_);
  if (!node.is_number_integer()) return std::nullopt;
  const auto value = node.get<std::int64_t>();
  const bool wrapped = node.is_number_unsigned() && value < 0;
  return wrapped ? std::nullopt : std::optional(value);
}

std::optional<double> Json::number() const {
  const Node& node = node_at(node_);
  return node.is_number() ? std::optional(node.get<double>()) : std::nullopt;
}

std::optional<bool> Json::boolean() const {
  const Node& node = node_at(node_);
  return node.is_boolean() ? std::optional(node.get<bool>()) : std::nullopt;
}

Json Json::operator[](std::string_view key) const {
  const Node& node = node_at(node_);
  const auto found = node.find(std::string(key));
  return found == node.end() ? Json() : Json(*this, &*found);
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  if (!is_array()) return items;
  for (const Node& item : node_at(node_)) items.push_back(Json(*this, &item));
  return items;
}

std::map<std::string, Json> Json::members() const {
  std::map<std::string, Json> members;
  if (!is_object()) return members;
  for (const auto& [key, value] : node_at(node_).get_ref<const Node::object_t&>()) {
    members.emplace(key, Json(*this, &value));
  }
  return members;
}

std::string Json::dump() const {
  return exists() ? encode(node_at(node_)) : std::string();
}

void require_utf8(std::string_view text) {
  encode(Node(text));
}

std::string json_quote(std::string_view text) {
  return encode(Node(text));
}

std::string json_object(const std::map<std::string, std::string>& members) {
  return encode(Node(members));
}

}  // namespace erasure::net
