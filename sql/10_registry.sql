-- Tables are stored by OID, which follows a rename, and by name, which outlives a drop.
-- Functions and columns are stored by name alone: pg_upgrade and pg_restore keep nothing else.

CREATE TABLE erasure.root_entries (
  scope text PRIMARY KEY CHECK (scope IN ('subject', 'workspace')),
  root erasure.stored_table,
  root_name text NOT NULL,
  key_column text NOT NULL,
  undecided text NOT NULL CHECK (undecided IN ('block', 'delete')),
  max_attempts int NOT NULL,
  identity text CHECK (identity IN ('retain', 'delete')),
  provider text,
  inline_timeout interval,
  callback text,
  subject_table erasure.stored_table,
  subject_table_name text,
  subject_column text,
  subject_condition text,
  subject_key text,
  registered_by erasure.stored_role NOT NULL,
  search_path text NOT NULL,
  stale text,
  name_type text  -- the type in whose spelling subjects or workspaces are hashed
);
COMMENT ON TABLE erasure.root_entries IS 'Internal: the root of each scope; see erasure.registrations';

CREATE TABLE erasure.link_entries (
  id uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid(),
  by_name boolean NOT NULL,
  child erasure.stored_table,
  child_name text,
  child_key text NOT NULL,
  parent erasure.stored_table,
  parent_name text NOT NULL,
  parent_key text NOT NULL,
  condition text,
  set_by erasure.stored_role NOT NULL,
  search_path text NOT NULL,
  stale text,
  is_copy boolean NOT NULL DEFAULT false  -- of the entry of a table that this one was detached from
);
COMMENT ON TABLE erasure.link_entries IS 'Internal: declared links; see erasure.links';

-- Tables that a link goes on covering once the schema no longer says so: those that a link by name has
-- reached, whoever owns them later, and those that were detached from a link's parent.
CREATE TABLE erasure.link_tables (
  id uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid(),
  link_id uuid NOT NULL,
  relation erasure.stored_table,
  is_parent boolean NOT NULL
);
COMMENT ON TABLE erasure.link_tables IS 'Internal: the tables that links keep through migrations';

-- An entry keeps its table's first name. These are the ones that the table has given up since.
CREATE TABLE erasure.former_names (
  id uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid(),
  relation erasure.stored_table,
  name text NOT NULL
);
COMMENT ON TABLE erasure.former_names IS 'Internal: names that no other table can take unnoticed';

CREATE TABLE erasure.rule_entries (
  id uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid(),
  scope text NOT NULL CHECK (scope IN ('subject', 'workspace')),
  child erasure.stored_table,
  child_name text NOT NULL,
  child_key text,
  parent erasure.stored_table,
  parent_name text,
  name text NOT NULL,
  action text NOT NULL,
  assignments text,
  condition text,
  legal_basis text,
  search_path text NOT NULL,
  stale text,
  is_copy boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE erasure.rule_entries IS 'Internal: rules; see erasure.rules';

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON erasure.root_entries
  FOR EACH STATEMENT EXECUTE FUNCTION erasure.config_changed();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON erasure.link_entries
  FOR EACH STATEMENT EXECUTE FUNCTION erasure.config_changed();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON erasure.rule_entries
  FOR EACH STATEMENT EXECUTE FUNCTION erasure.config_changed();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON erasure.link_tables
  FOR EACH STATEMENT EXECUTE FUNCTION erasure.config_changed();
ALTER TABLE erasure.link_tables ENABLE ALWAYS TRIGGER changed;
ALTER TABLE erasure.root_entries ENABLE ALWAYS TRIGGER changed;
ALTER TABLE erasure.link_entries ENABLE ALWAYS TRIGGER changed;
ALTER TABLE erasure.rule_entries ENABLE ALWAYS TRIGGER changed;

SELECT pg_catalog.pg_extension_config_dump('erasure.root_entries', '');
SELECT pg_catalog.pg_extension_config_dump('erasure.link_entries', '');
SELECT pg_catalog.pg_extension_config_dump('erasure.rule_entries', '');
SELECT pg_catalog.pg_extension_config_dump('erasure.link_tables', '');
SELECT pg_catalog.pg_extension_config_dump('erasure.former_names', '');
