CREATE TABLE erasure.service_settings (
    name text PRIMARY KEY,
    kind text NOT NULL,
    config jsonb NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('erasure.service_settings', '');
COMMENT ON TABLE erasure.service_settings IS 'What add_service was given. Secrets are named here, never held.';

-- Left out of dumps on purpose: a restore loses these rows and a template copy has another OID, so neither
-- calls a service, while pg_upgrade and a promoted standby keep both and carry on.
CREATE TABLE erasure.service_homes (
    name text PRIMARY KEY,
    database_oid oid NOT NULL
);
COMMENT ON TABLE erasure.service_homes IS 'The database that each service was added to, or adopted by.';
