#include "erasure/core/naming.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "erasure/core/text.hpp"

namespace erasure::core {
namespace {

bool is_upper(char letter) {
  return letter >= 'A' && letter <= 'Z';
}
bool is_lower(char letter) {
  return letter >= 'a' && letter <= 'z';
}
bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

// Lists are phrases with a space between them.
bool is_one_of(std::string_view phrase, std::string_view list) {
  return contains(" " + std::string(list) + " ", " " + std::string(phrase) + " ");
}

bool has_one_of(std::string_view name, std::string_view list) {
  const std::string padded = "_" + std::string(name) + "_";
  return std::ranges::any_of(split(list, ' '), [&](std::string_view phrase) {
    for (size_t at = padded.find(phrase); at != std::string::npos; at = padded.find(phrase, at + 1)) {
      if (padded[at - 1] == '_' && padded[at + phrase.size()] == '_') return true;
    }
    return false;
  });
}

std::string_view last_word(std::string_view name) {
  return name.substr(name.rfind('_') + 1);
}

// "email_status" is about an address, and holds none.
bool is_about(std::string_view column) {
  return is_one_of(
      last_word(column),
      "id ids at on type kind status state count name settings template format subject frequency");
}

// Only the whole name tells: work_authorization and cookie_consent are about the person.
bool is_secret_header(std::string_view name) {
  if (name.starts_with("http_")) name = name.substr(name.find('_') + 1);
  if (name.ends_with("_header")) name = name.substr(0, name.rfind('_'));
  return is_one_of(name, "authorization proxy_authorization cookie set_cookie");
}

}  // namespace

std::string snake_case(std::string_view name) {
  std::string words;
  for (size_t i = 0; i < name.size(); ++i) {
    const std::string_view rest = name.substr(i + 1);
    const bool starts_word = i > 0 && is_upper(name[i]) &&
                             (is_lower(name[i - 1]) || ((is_upper(name[i - 1]) || is_digit(name[i - 1])) &&
                                                        !rest.empty() && is_lower(rest[0]) && rest != "s"));
    if (starts_word) words += '_';
    words += name[i] == ' ' || name[i] == '-' ? '_' : name[i];
  }
  return to_lower(words);
}

std::string singular(std::string_view name) {
  using Ending = std::pair<std::string_view, std::string_view>;
  constexpr auto kEndings = std::to_array<Ending>({{"people", "person"},
                                                   {"children", "child"},
                                                   {"movies", "movie"},
                                                   {"ies", "y"},
                                                   {"sses", "ss"},
                                                   {"tuses", "tus"},
                                                   {"shes", "sh"},
                                                   {"ches", "ch"},
                                                   {"xes", "x"},
                                                   {"ss", "ss"},
                                                   {"us", "us"},
                                                   {"s", ""}});
  for (const auto& [plural, one] : kEndings) {
    if (name.ends_with(plural)) return std::string(name.substr(0, name.size() - plural.size())).append(one);
  }
  return std::string(name);
}

std::optional<std::string> reference_stem(std::string_view column) {
  const std::string_view ending = last_word(column);
  if (ending.size() < column.size() && is_one_of(ending, "id ids uuid uuids uid guid fk")) {
    return std::string(column.substr(0, column.size() - ending.size() - 1));
  }
  if (is_one_of(column, "userid authorid ownerid accountid customerid tenantid orgid")) {
    return std::string(column.substr(0, column.size() - 2));
  }
  if (means_owner(column) || means_participant(column) || means_tenant(column)) return std::string(column);
  return std::nullopt;
}

bool means_owner(std::string_view stem) {
  return is_one_of(stem,
                   "user author owner sender recipient receiver follower followee followed resource_owner "
                   "commenter uploader app_user application_user identity_user");
}

bool means_participant(std::string_view stem) {
  const std::string_view verb = stem.substr(0, stem.rfind("_by"));
  const bool is_passive =
      verb.size() < stem.size() && (verb.ends_with("ed") || is_one_of(verb, "sent paid hidden"));
  return (is_passive && !is_one_of(verb, "grouped sorted ordered filtered partitioned blocked replaced")) ||
         is_one_of(stem,
                   "actor creator updater editor assignee assigned_to reviewer approver reporter "
                   "inviter moderator publisher whodunnit");
}

bool means_maker(std::string_view stem) {
  return is_one_of(stem.substr(0, stem.rfind("_by")),
                   "actor creator reporter inviter publisher whodunnit created added authored posted "
                   "uploaded submitted requested reported invited owned sent");
}

bool means_arranger(std::string_view stem) {
  return is_one_of(stem.substr(0, stem.rfind("_by")), "creator inviter whodunnit created added invited");
}

bool means_tenant(std::string_view stem) {
  return is_one_of(stem, "tenant workspace org organization organisation");
}

bool is_role_prefix(std::string_view words) {
  return means_owner(words) || means_participant(words) || words.ends_with("ed") ||
         is_one_of(words,
                   "from to target source parent acting admin current last previous default primary other");
}

bool looks_like_email(std::string_view column) {
  return is_one_of(last_word(column), "email emails") || column.ends_with("email_address");
}

bool looks_like_trace(std::string_view column) {
  return !is_about(column) && has_one_of(column, "ip ipaddress remote_addr user_agent useragent");
}

bool looks_personal(std::string_view column) {
  return looks_like_trace(column) ||
         has_one_of(column,
                    "first_name last_name full_name display_name given_name family_name middle_name "
                    "user_name firstname lastname surname username nickname tax_id national_id") ||
         (!is_about(column) && has_one_of(column,
                                          "email emails phone mobile telephone address street postcode zip "
                                          "zipcode postal_code birthday birthdate birth dob ssn passport "
                                          "iban avatar"));
}

bool looks_like_credential(std::string_view column) {
  if (is_secret_header(column)) return true;
  return !is_about(column) &&
         has_one_of(column,
                    "password passwd pwd passphrase secret token salt otp totp tfa mfa credentials api_key "
                    "apikey private_key session_key verification_key recovery_codes backup_codes "
                    "security_stamp");
}

bool holds_tables_credential(std::string_view table, std::string_view column) {
  return looks_like_credential(table) && is_one_of(last_word(column), "key hash digest value");
}

bool looks_like_belonging(std::string_view table) {
  return is_one_of(last_word(singular(table)),
                   "address blob file upload attachment avatar photo image profile");
}

bool looks_like_log(std::string_view table) {
  return has_one_of(singular(table), "audit log event history activity version");
}

}  // namespace erasure::core
