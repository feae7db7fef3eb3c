\echo Use "CREATE EXTENSION erasure" to load this file. \quit

-- Whoever owns the schema can replace what is in it, and the extension's statements run as a superuser.
DO $$
BEGIN
  IF NOT (SELECT r.rolsuper
          FROM pg_catalog.pg_namespace n
          JOIN pg_catalog.pg_roles r ON r.oid OPERATOR(pg_catalog.=) n.nspowner
          WHERE n.nspname OPERATOR(pg_catalog.=) 'erasure') THEN
    RAISE insufficient_privilege USING MESSAGE = 'schema "erasure" must be owned by a superuser',
      HINT = 'Drop or rename the existing schema.';
  END IF;
END $$;

COMMENT ON SCHEMA erasure IS 'Erases subjects and purges workspaces, with receipts and fences';

CREATE FUNCTION erasure.config_changed() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_config_changed';
COMMENT ON FUNCTION erasure.config_changed() IS 'Internal: makes every session read the set-up again';
