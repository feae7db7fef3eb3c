#include "erasure/fence/key.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "erasure/fence/form.hpp"
#include "erasure/fence/key_ring.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/names.hpp"

extern "C" {
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
}

namespace erasure::fence {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMinIdempotencyKey = 16;
constexpr size_t kMaxIdempotencyKey = 128;

// Stored hashes depend on these, so they can never change.
std::string_view label_of(const Key& key) {
  const bool subject = key.scope == Scope::subject;
  switch (key.kind) {
    case Kind::name:
      return subject ? "erasure-subject\0"sv : "erasure-workspace\0"sv;
    case Kind::value:
      return subject ? "erasure-subject-value\0"sv : "erasure-workspace-value\0"sv;
    default:
      return subject ? "erasure-subject-tombstone\0"sv : "erasure-workspace-tombstone\0"sv;
  }
}

// Hashes are of UTF-8, so that fences outlast a restore into another encoding.
core::Digest sign(const HashKey& hash_key, const Key& key) {
  const int encoding = GetDatabaseEncoding();
  if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII) return hash_key.hmac.sign({label_of(key), key.text});
  std::string converted;
  for (size_t at = 0; at <= key.text.size(); at += strlen(&key.text[at]) + 1) {
    const char* term = &key.text[at];
    if (at > 0) converted += '\0';
    converted += pg::call(pg_server_to_any, term, static_cast<int>(strlen(term)), PG_UTF8);
  }
  return hash_key.hmac.sign({label_of(key), converted});
}

void check_length(Scope scope, const std::string& text) {
  if (text.empty()) pg::bad_argument(std::string(name_of(scope)) + " must not be empty");
  if (text.size() > kMaxNameBytes) {
    pg::raise(ERRCODE_STRING_DATA_RIGHT_TRUNCATION, std::string(name_of(scope)) + " is too long",
              "The limit is " + std::to_string(kMaxNameBytes) + " bytes.");
  }
}

Key spell(const catalog::Root& root, const std::string& text) {
  const Oid type = root.spelled_as;
  if (type == TEXTOID) return {root.scope, text};
  const Form form(type);
  try {
    return {root.scope, form.spell(form.parse(text))};
  } catch (const pg::Error& error) {
    if (ERRCODE_TO_CATEGORY(error.code) != ERRCODE_DATA_EXCEPTION) throw;
    pg::raise(error.code,
              std::string(name_of(root.scope)) + " is not a valid " + pg::call(format_type_be, type),
              "That is the type of the registered key column.");
  }
}

}  // namespace

const char* name_of(Kind kind) {
  if (kind == Kind::name) return "name";
  return kind == Kind::value ? "value" : "tombstone";
}

Key canonical_key(Scope scope, const std::string& text) {
  check_length(scope, text);
  return spell(*catalog::usable_root(scope), text);
}

std::optional<Key> key_if_registered(Scope scope, const std::string& text) {
  check_length(scope, text);
  auto root = catalog::find_root(scope);
  if (root == nullptr) return std::nullopt;
  // A fence can be checked as long as the key column is there, whatever else a migration has broken.
  if (root->name_key().terms.empty()) root = catalog::usable_root(scope);
  return spell(*root, text);
}

core::Digest hash_of(const Key& key) {
  remember_key();
  return sign(key_ring()->keys.front(), key);
}

std::vector<core::Digest> hashes_of(const Key& key) {
  const auto ring = key_ring();
  std::vector<core::Digest> hashes;
  hashes.reserve(ring->keys.size());
  for (const HashKey& hash_key : ring->keys) hashes.push_back(sign(hash_key, key));
  return hashes;
}

void check_idempotency_key(const std::optional<std::string>& idempotency_key) {
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (!idempotency_key || idempotency_key->size() < kMinIdempotencyKey ||
      idempotency_key->size() > kMaxIdempotencyKey || !std::ranges::all_of(*idempotency_key, is_visible)) {
    pg::refuse(pg::kIdempotencyKeyInvalid, "An idempotency key is 16 to 128 visible ASCII characters.",
               "Send a random UUID, and the same one again with each retry.");
  }
}

std::vector<core::Digest> idempotency_hashes(const std::optional<std::string>& idempotency_key) {
  check_idempotency_key(idempotency_key);
  const auto ring = key_ring();
  std::vector<core::Digest> hashes;
  hashes.reserve(ring->keys.size());
  for (const HashKey& key : ring->keys)
    hashes.push_back(key.hmac.sign({"erasure-key\0"sv, *idempotency_key}));
  return hashes;
}

uint64_t lock_id(const Key& key) {
  uint64_t id = 0;
  std::memcpy(&id, sign(key_ring()->keys.back(), key).data(), sizeof id);
  return id;
}

void accept_registration(const catalog::Root& root) {
  const catalog::Term& term = root.name_key().terms.front();
  const std::string message =
      "column " + term.sql + " of " + pg::table_name(root.name_key().table) + " cannot be a key column";
  if (!Form(term.type).is_exact()) {
    pg::raise(ERRCODE_DATATYPE_MISMATCH, message,
              std::string("Equal values of type ") + pg::call(format_type_be, term.type) +
                  " can be spelled differently, and would have different fences.",
              "Use a text, uuid or integer column.");
  }
  remember_key();
}

}  // namespace erasure::fence
