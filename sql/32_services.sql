CREATE TABLE erasure.service_settings (
    name text PRIMARY KEY,
    kind text NOT NULL,
    config jsonb NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('erasure.service_settings', '');
COMMENT ON TABLE erasure.service_settings IS 'Internal: services; see erasure.services';

-- Left out of dumps on purpose: a restore loses these rows and a template copy has another OID, so neither
-- calls a service, while pg_upgrade and a promoted standby keep both and carry on.
CREATE TABLE erasure.service_homes (
    name text PRIMARY KEY,
    database_oid oid NOT NULL,
    copied_address text
);
COMMENT ON TABLE erasure.service_homes IS 'Internal: the database that each service was added to or adopted by';
COMMENT ON COLUMN erasure.service_homes.copied_address IS 'In a copy, the address that only adopt_services opens.';
