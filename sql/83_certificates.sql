CREATE TABLE erasure.signing_keys (
  key_id text PRIMARY KEY,
  public_key text NOT NULL,
  added_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
  revoked_at timestamptz
);
SELECT pg_catalog.pg_extension_config_dump('erasure.signing_keys', '');
COMMENT ON TABLE erasure.signing_keys IS 'The public half of every key that has signed a certificate';

CREATE FUNCTION erasure.certificate(operation_id uuid) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_certificate';
COMMENT ON FUNCTION erasure.certificate(uuid) IS 'What a completed operation did, as a signed DSSE envelope';

CREATE FUNCTION erasure.verify_certificate(envelope jsonb) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_verify_certificate';
COMMENT ON FUNCTION erasure.verify_certificate(jsonb) IS
  'The payload of a certificate; an error unless a trusted key signed it';

CREATE FUNCTION erasure.signing_public_key() RETURNS text
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_signing_public_key';
COMMENT ON FUNCTION erasure.signing_public_key() IS 'The public half of the current signing key, in PEM';

CREATE FUNCTION erasure.trust_signing_key(public_key text) RETURNS text
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_trust_signing_key';
COMMENT ON FUNCTION erasure.trust_signing_key(text) IS
  'Has verify_certificate accept a further key, and returns its id';

CREATE FUNCTION erasure.revoke_signing_key(key_id text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_revoke_signing_key';
COMMENT ON FUNCTION erasure.revoke_signing_key(text) IS 'Stops a key from signing and from verifying, for good';
