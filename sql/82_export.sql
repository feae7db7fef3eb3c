CREATE TABLE erasure.export_entries (
  relation erasure.stored_table,
  relation_name text NOT NULL,
  column_name text NOT NULL,
  setting text NOT NULL CHECK (setting IN ('exclude', 'include', 'owner')),
  -- Not the names: a rename may make two rows alike, and must not fail.
  id uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid()
);
SELECT pg_catalog.pg_extension_config_dump('erasure.export_entries', '');
COMMENT ON TABLE erasure.export_entries IS 'Internal: export settings; see erasure.export_settings';
COMMENT ON COLUMN erasure.export_entries.column_name IS 'For an owner, a key; empty for the whole table.';

-- A setting follows its table through a rename, and also holds for a table that takes the old name.
CREATE VIEW erasure.export_settings AS
  SELECT DISTINCT c.oid::regclass AS relation, NULLIF(e.column_name, '') AS name, e.setting
  FROM erasure.export_entries e
  CROSS JOIN LATERAL (
    SELECT oid FROM pg_catalog.pg_class WHERE oid = e.relation::oid
    UNION
    SELECT t.oid FROM pg_catalog.pg_class t JOIN pg_catalog.pg_namespace n ON n.oid = t.relnamespace
    WHERE n.nspname = (pg_catalog.parse_ident(e.relation_name))[1]::name
      AND t.relname = (pg_catalog.parse_ident(e.relation_name))[2]::name AND t.relkind IN ('r', 'p', 'f')
  ) c;
COMMENT ON VIEW erasure.export_settings IS
  'The columns and tables that exports exclude or include, and the keys that tell whose a row is';

CREATE FUNCTION erasure.export_subject(subject text) RETURNS TABLE (relation regclass, row_data jsonb)
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_export_subject';
COMMENT ON FUNCTION erasure.export_subject(text) IS 'The subject''s own rows, for an access request';

CREATE FUNCTION erasure.export_subject(subject uuid) RETURNS TABLE (relation regclass, row_data jsonb)
  LANGUAGE sql BEGIN ATOMIC SELECT * FROM erasure.export_subject(subject::pg_catalog.text); END;
COMMENT ON FUNCTION erasure.export_subject(uuid) IS 'export_subject, for a uuid subject';

CREATE FUNCTION erasure.export_subject(subject bigint) RETURNS TABLE (relation regclass, row_data jsonb)
  LANGUAGE sql BEGIN ATOMIC SELECT * FROM erasure.export_subject(subject::pg_catalog.text); END;
COMMENT ON FUNCTION erasure.export_subject(bigint) IS 'export_subject, for a bigint subject';

CREATE FUNCTION erasure.exclude_from_export(relation regclass, column_name text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_exclude_from_export';
COMMENT ON FUNCTION erasure.exclude_from_export(regclass, text) IS 'Leaves a column, or a whole table, out of exports';

CREATE FUNCTION erasure.include_in_export(relation regclass, column_name text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_include_in_export';
COMMENT ON FUNCTION erasure.include_in_export(regclass, text) IS
  'Exports a column or a table that was excluded, or a column that looks like a credential or has some in its JSON';

CREATE FUNCTION erasure.set_export_owner(relation regclass, VARIADIC keys text[] DEFAULT '{}') RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_set_export_owner';
COMMENT ON FUNCTION erasure.set_export_owner(regclass, text[]) IS
  'Says which keys tell whose a row is; with none, it belongs to the owner of the row above it';

CREATE FUNCTION erasure.reset_export(relation regclass, name text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_reset_export';
COMMENT ON FUNCTION erasure.reset_export(regclass, text) IS
  'Forgets the export settings of a column or a key, or all of a table''s';
