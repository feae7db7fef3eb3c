CREATE TABLE erasure.hash_keys (
  generation int PRIMARY KEY,
  secret text NOT NULL UNIQUE,
  fingerprint text NOT NULL UNIQUE,
  added_at timestamptz NOT NULL DEFAULT pg_catalog.now()
);
SELECT pg_catalog.pg_extension_config_dump('erasure.hash_keys', '');

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON erasure.hash_keys
  FOR EACH STATEMENT EXECUTE FUNCTION erasure.config_changed();
ALTER TABLE erasure.hash_keys ENABLE ALWAYS TRIGGER changed;

COMMENT ON TABLE erasure.hash_keys IS 'The hash keys in use, by file name and fingerprint. The newest makes new hashes.';
