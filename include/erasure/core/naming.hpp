// What the names of tables and columns suggest, by the English conventions of common frameworks.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace erasure::core {

// "createdByID" and "Created By Id" are both "created_by_id". The functions below take this form.
std::string snake_case(std::string_view name);

// "companies" gives "company", "line_items" gives "line_item".
std::string singular(std::string_view name);

// What a reference is called without its ending: "author_id", "author_ids" and "author_uuid" give "author",
// "created_by" gives itself. Nothing if the name is not like a reference.
std::optional<std::string> reference_stem(std::string_view column);

// Stems for a person whose row it is (author), and for one who only had a part in it (approved_by).
bool means_owner(std::string_view stem);
bool means_participant(std::string_view stem);
// A participant who made the row (created_by), and so is its owner where no key says otherwise.
bool means_maker(std::string_view stem);
// A maker who may have made the row for someone else (invited_by), as an author or a reporter does not.
bool means_arranger(std::string_view stem);
bool means_tenant(std::string_view stem);

// Whether these words, before a table's name, give it a role ("target" user) and not a source ("github"
// user).
bool is_role_prefix(std::string_view words);

bool looks_like_email(std::string_view column);
// An address or a browser that a request came from.
bool looks_like_trace(std::string_view column);
bool looks_personal(std::string_view column);
bool looks_like_credential(std::string_view column);
// The table's name can say what its column does not: api_keys.hashed_key, auth_tokens.key.
bool holds_tables_credential(std::string_view table, std::string_view column);
bool looks_like_log(std::string_view table);
// A table whose rows belong to whoever refers to them: addresses, files.
bool looks_like_belonging(std::string_view table);

}  // namespace erasure::core
