#include "erasure/fence/key_ring.hpp"

#include "erasure/catalog/secrets.hpp"
#include "erasure/fence/cached.hpp"
#include "erasure/pg/errors.hpp"
#include "erasure/pg/sql.hpp"

extern "C" {
#include "storage/lmgr.h"
#include "utils/timestamp.h"
}

namespace erasure::fence {
namespace {

constexpr size_t kMinKeyBytes = 32;
constexpr size_t kFingerprintBytes = 16;

constexpr const char* kRestoreHint =
    "Put the file that this database was set up with back. For a copy that does not need its fences, "
    "call erasure.reset_state().";

constexpr const char* kCreateHint =
    "Save the output of \"openssl rand -hex 32\" in that directory, readable by the server's user alone, "
    "and back it up.";

HashKey read_key(int generation, const std::string& name, const std::string& hint) {
  const catalog::Secret secret = catalog::load_secret(name);
  if (!secret.value) pg::refuse(pg::kMisconfigured, secret.problem, hint);
  if (secret.value->size() < kMinKeyBytes) {
    pg::refuse(pg::kMisconfigured,
               "Secret \"" + name + "\" in erasure.secrets_dir is shorter than " +
                   std::to_string(kMinKeyBytes) + " bytes.",
               hint);
  }
  const core::HmacSha256 hmac(*secret.value);
  const core::Digest mark = hmac.sign({"erasure-fingerprint"});
  return {generation, core::to_hex(core::as_bytes(mark).substr(0, kFingerprintBytes)), hmac};
}

// A rotation keeps its lock until it has told every session. Waiting for that here means that no one
// stores a hash under a key which some other session could still overlook.
pg::Result remembered_keys() {
  const Oid table = pg::extension_relation("hash_keys");
  pg::call(LockRelationOid, table, RowShareLock);
  pg::Result rows =
      pg::query("SELECT generation, secret, fingerprint FROM erasure.hash_keys ORDER BY generation DESC");
  pg::call(UnlockRelationOid, table, RowShareLock);
  return rows;
}

KeyRing load_ring() {
  KeyRing ring;
  for (const pg::Row& row : remembered_keys()) {
    ring.keys.push_back(read_key(static_cast<int>(row[0].integer()), row[1].text(), kRestoreHint));
    if (ring.keys.back().fingerprint != row[2].text()) {
      pg::refuse(
          pg::kMisconfigured,
          "Secret \"" + row[1].text() +
              "\" in erasure.secrets_dir is not the key that this database was set up with. Spaces, blank "
              "lines and the file's encoding are part of a key.",
          kRestoreHint);
    }
  }
  ring.remembered = !ring.keys.empty();
  if (!ring.remembered) {
    ring.keys.push_back(read_key(1, catalog::kFirstHashKey, kCreateHint));
  }
  return ring;
}

void store(const HashKey& key, const std::string& secret) {
  pg::query(
      "INSERT INTO erasure.hash_keys (generation, secret, fingerprint) VALUES ($1, $2, $3) "
      "ON CONFLICT DO NOTHING",
      {key.generation, secret, key.fingerprint});
}

}  // namespace

std::shared_ptr<const KeyRing> key_ring() {
  static Cached<KeyRing> ring;
  static std::string directory;
  static TimestampTz reloaded_at = 0;
  if (reloaded_at != PgReloadTime || directory != catalog::secrets_dir()) {
    ring.forget();
    reloaded_at = PgReloadTime;
    directory = catalog::secrets_dir();
  }
  return ring.get(load_ring);
}

void remember_key() {
  const auto ring = key_ring();
  if (ring->remembered) return;
  store(ring->keys.front(), catalog::kFirstHashKey);
  // Another session may have stored a different key first.
  key_ring();
}

void rotate_hash_key(const std::string& secret) {
  pg::query("LOCK TABLE erasure.hash_keys IN EXCLUSIVE MODE");
  remember_key();
  const auto ring = key_ring();
  const HashKey key = read_key(ring->keys.front().generation + 1, secret, kCreateHint);
  if (key.fingerprint == ring->keys.front().fingerprint) return;

  const bool is_taken = secret.starts_with("signing_key") ||
                        !pg::query(
                             "SELECT FROM erasure.hash_keys WHERE fingerprint = $2 UNION ALL "
                             "SELECT FROM erasure.service_settings WHERE config ->> 'secret' = $1",
                             {secret, key.fingerprint})
                             .empty();
  if (is_taken) {
    pg::bad_argument("secret \"" + secret + "\" is already in use",
                     "It is an earlier hash key, a signing key or a service's secret.",
                     "Put a new key in a file of its own.");
  }
  store(key, secret);
}

}  // namespace erasure::fence
