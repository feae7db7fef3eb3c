-- These have no foreign keys, because a parallel restore loads an extension's tables in any order.
CREATE TABLE erasure.participant_entries (
  name text PRIMARY KEY,
  scope text NOT NULL CHECK (scope IN ('subject', 'workspace')),
  after text[] NOT NULL,
  provision text,
  verify text,
  purge text,
  registered_by erasure.stored_role NOT NULL,
  search_path text NOT NULL
);
COMMENT ON TABLE erasure.participant_entries IS 'Internal: participants; see erasure.participants';

CREATE TABLE erasure.table_resource_entries (
  id uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid(),
  participant text NOT NULL,
  relation erasure.stored_table,
  relation_name text NOT NULL,
  on_reset text NOT NULL CHECK (on_reset IN ('keep', 'clear')),
  condition text,
  drains boolean NOT NULL,
  search_path text NOT NULL,
  detached erasure.stored_table[] NOT NULL DEFAULT '{}'
);
COMMENT ON TABLE erasure.table_resource_entries IS 'Internal: participants'' tables; see erasure.resources';
COMMENT ON COLUMN erasure.table_resource_entries.detached IS
  'Former partitions and inheritance children, which it still covers. So do stores and policies.';

CREATE TABLE erasure.store_resource_entries (
  id uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid(),
  participant text NOT NULL,
  service text,
  target jsonb NOT NULL,
  on_reset text NOT NULL CHECK (on_reset IN ('keep', 'clear')),
  relation erasure.stored_table,
  relation_name text,
  key_expression text,
  search_path text NOT NULL,
  detached erasure.stored_table[] NOT NULL DEFAULT '{}'
);
COMMENT ON TABLE erasure.store_resource_entries IS 'Internal: participants'' stores; see erasure.resources';
COMMENT ON COLUMN erasure.store_resource_entries.relation IS 'The table that a keys_from target reads.';

CREATE TABLE erasure.retention_entries (
  name text PRIMARY KEY,
  relation erasure.stored_table,
  relation_name text NOT NULL,
  condition text NOT NULL,
  search_path text NOT NULL,
  detached erasure.stored_table[] NOT NULL DEFAULT '{}'
);
COMMENT ON TABLE erasure.retention_entries IS 'Internal: retention policies; see erasure.retention_policies';

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON erasure.participant_entries
  FOR EACH STATEMENT EXECUTE FUNCTION erasure.config_changed();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON erasure.table_resource_entries
  FOR EACH STATEMENT EXECUTE FUNCTION erasure.config_changed();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON erasure.store_resource_entries
  FOR EACH STATEMENT EXECUTE FUNCTION erasure.config_changed();
ALTER TABLE erasure.participant_entries ENABLE ALWAYS TRIGGER changed;
ALTER TABLE erasure.table_resource_entries ENABLE ALWAYS TRIGGER changed;
ALTER TABLE erasure.store_resource_entries ENABLE ALWAYS TRIGGER changed;

SELECT pg_catalog.pg_extension_config_dump('erasure.participant_entries', '');
SELECT pg_catalog.pg_extension_config_dump('erasure.table_resource_entries', '');
SELECT pg_catalog.pg_extension_config_dump('erasure.store_resource_entries', '');
SELECT pg_catalog.pg_extension_config_dump('erasure.retention_entries', '');
