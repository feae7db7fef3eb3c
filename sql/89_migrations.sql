CREATE FUNCTION erasure.follow_changes() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_follow_changes';
COMMENT ON FUNCTION erasure.follow_changes IS 'Internal: renews plans and carries renamed columns into rules';

CREATE FUNCTION erasure.follow_drops() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_follow_drops';
COMMENT ON FUNCTION erasure.follow_drops IS 'Internal: marks the rules of dropped tables and columns as stale';

CREATE FUNCTION erasure.follow_renames() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_follow_renames';
COMMENT ON FUNCTION erasure.follow_renames IS 'Internal: keeps the name that a table is about to give up';

CREATE EVENT TRIGGER erasure_10_renames ON ddl_command_start WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE')
  EXECUTE FUNCTION erasure.follow_renames();
ALTER EVENT TRIGGER erasure_10_renames ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER erasure_10_renames IS 'Keeps a table from taking the place of a renamed one unnoticed';

-- Event triggers fire in name order, and guards are placed from the renewed plan.
CREATE EVENT TRIGGER erasure_10_changes ON ddl_command_end
  WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'ALTER TABLE', 'CREATE FOREIGN TABLE',
               'ALTER FOREIGN TABLE', 'IMPORT FOREIGN SCHEMA', 'CREATE SCHEMA', 'ALTER SCHEMA', 'CREATE INDEX',
               'CREATE VIEW', 'ALTER VIEW', 'CREATE FUNCTION', 'ALTER FUNCTION', 'ALTER ROUTINE', 'ALTER TYPE',
               'ALTER DOMAIN', 'ALTER INDEX', 'CREATE EXTENSION', 'ALTER EXTENSION')
  EXECUTE FUNCTION erasure.follow_changes();
ALTER EVENT TRIGGER erasure_10_changes ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER erasure_10_changes IS 'Keeps plans and rules true through migrations';

CREATE EVENT TRIGGER erasure_10_drops ON sql_drop EXECUTE FUNCTION erasure.follow_drops();
ALTER EVENT TRIGGER erasure_10_drops ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER erasure_10_drops IS 'Keeps a dropped table or column from weakening a rule unnoticed';

-- A table that a restore lacks counts as dropped. An input function cannot return NULL, so a trigger does.
CREATE FUNCTION erasure.forget_missing_table() RETURNS trigger
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
  AS $$ BEGIN RETURN jsonb_populate_record(NEW, jsonb_build_object(TG_ARGV[0], NULL)); END $$;
COMMENT ON FUNCTION erasure.forget_missing_table IS 'Internal: stores a table that a restore lacks as NULL';

DO $$
DECLARE
  entries regclass;
  name name;
BEGIN
  FOR entries, name IN
    SELECT attrelid, attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE atttypid = 'erasure.stored_table'::regtype AND relkind = 'r'
  LOOP
    EXECUTE format('CREATE TRIGGER %1$I BEFORE INSERT ON %2$s FOR EACH ROW WHEN (NEW.%3$I::oid = 0) '
                   'EXECUTE FUNCTION erasure.forget_missing_table(%3$L); '
                   'ALTER TABLE %2$s ENABLE ALWAYS TRIGGER %1$I', 'missing_' || name, entries, name);
  END LOOP;
END $$;
