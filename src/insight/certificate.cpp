#include "erasure/insight/certificate.hpp"

#include <vector>

#include "erasure/catalog/secrets.hpp"
#include "erasure/core/envelope.hpp"
#include "erasure/pg/encoding.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "access/xact.h"
}

namespace erasure::insight {
namespace {

constexpr const char* kPayloadType = "application/vnd.erasure.certificate+json";
constexpr const char* kSigningKey = "signing_key";

// Fields are copied by name. An admin's reason for resolving a step is free text that may name the
// person, so it stays out.
constexpr const char* kPayload = R"(
  SELECT r.status, convert_to(jsonb_strip_nulls(jsonb_build_object(
    'version', 1, 'operationId', r.operation_id, 'scope', r.scope, 'kind', r.kind,
    'requestedAt', to_char(r.created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'),
    'completedAt', to_char(r.completed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'),
    'rowsDeleted', r.rows_deleted,
    'tables', (SELECT coalesce(jsonb_agg(to_jsonb(c) ORDER BY c.relation COLLATE "C", c.action COLLATE "C",
                                                              c."legalBasis" COLLATE "C"), '[]')
               FROM json_to_recordset(r.counts) c(relation text, action text, rows bigint, "legalBasis" text)),
    'services', (SELECT coalesce(jsonb_agg(to_jsonb(o)), '[]')
                 FROM json_to_recordset(r.outcomes)
                      o(service text, resource text, outcome text, processed bigint, at text))
  ))::text, 'UTF8')
  FROM erasure.receipts r WHERE r.operation_id = $1)";

core::SigningKey current_key() {
  const char* hint = "Make one with: openssl genpkey -algorithm ed25519 -out signing_key";
  const catalog::Secret secret = catalog::load_secret(kSigningKey);
  if (!secret.value) pg::refuse(pg::kMisconfigured, secret.problem, hint);
  auto key = core::SigningKey::parse(*secret.value);
  if (!key) {
    pg::refuse(pg::kMisconfigured,
               "Secret \"signing_key\" is not an Ed25519 key in unencrypted PKCS#8 PEM, saved as UTF-8.",
               hint);
  }
  return *key;
}

// Keeps the public half, so that what the key signs still verifies after its file is replaced.
void remember(const core::PublicKey& key) {
  const pg::Result known =
      pg::query("SELECT revoked_at IS NOT NULL FROM erasure.signing_keys WHERE key_id = $1", {key.id()});
  if (known.scalar().boolean()) {
    pg::refuse(pg::kMisconfigured, "Signing key " + key.id() + " is revoked.", "Use a new key.");
  }
  if (!known.empty()) return;
  if (XactReadOnly) {
    pg::refuse(pg::kMisconfigured,
               "The signing key is new, and a read-only transaction cannot record its public half.",
               "Run SELECT erasure.signing_public_key() once on the primary.");
  }
  pg::query("INSERT INTO erasure.signing_keys (key_id, public_key) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            {key.id(), key.pem()});
}

std::vector<core::PublicKey> trusted_keys() {
  std::vector<core::PublicKey> keys;
  const auto current = core::SigningKey::parse(catalog::read_secret(kSigningKey).value_or(""));
  const pg::Result trusted = pg::query(
      "SELECT public_key FROM erasure.signing_keys WHERE revoked_at IS NULL UNION "
      "SELECT $2 WHERE NOT EXISTS (SELECT FROM erasure.signing_keys WHERE key_id = $1)",
      {current ? current->public_key().id() : "", current ? current->public_key().pem() : ""});
  for (const pg::Row& row : trusted) {
    if (auto key = core::PublicKey::parse(row[0].text())) keys.push_back(*key);
  }
  return keys;
}

}  // namespace

std::string certificate(const std::string& operation_id) {
  const pg::Result found = pg::query(kPayload, {pg::Value::uuid(operation_id)});
  if (found.empty()) pg::raise(ERRCODE_UNDEFINED_OBJECT, "operation " + operation_id + " does not exist");
  const std::string& status = found.rows[0][0].text();
  if (status != "completed") {
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "operation " + operation_id + " is " + status,
              "Only a completed operation has a certificate.");
  }
  const core::SigningKey key = current_key();
  remember(key.public_key());
  return core::seal(kPayloadType, found.rows[0][1].text(), key);
}

std::string verify_certificate(const std::string& envelope) {
  try {
    return pg::from_utf8(core::unseal(pg::to_utf8(envelope), kPayloadType, trusted_keys()));
  } catch (const core::InvalidEnvelope& problem) {
    pg::bad_argument("certificate is not valid", problem.what());
  }
}

std::string signing_public_key() {
  const core::PublicKey key = current_key().public_key();
  remember(key);
  return key.pem();
}

std::string trust_signing_key(const std::string& public_key) {
  const auto key = core::PublicKey::parse(public_key);
  if (!key) {
    pg::bad_argument("public_key is not an Ed25519 public key in PEM", {},
                     "Make it with: openssl pkey -pubout -in signing_key");
  }
  remember(*key);
  return key->id();
}

void revoke_signing_key(const std::string& key_id) {
  const pg::Result revoked = pg::query(
      "UPDATE erasure.signing_keys SET revoked_at = coalesce(revoked_at, clock_timestamp()) WHERE key_id = "
      "$1",
      {key_id});
  if (revoked.processed == 0) {
    pg::raise(ERRCODE_UNDEFINED_OBJECT, "no signing key has this id", {},
              "Table erasure.signing_keys lists them.");
  }
}

}  // namespace erasure::insight
