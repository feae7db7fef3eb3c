CREATE FUNCTION erasure.guard_row() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_guard_row';
COMMENT ON FUNCTION erasure.guard_row() IS 'Internal: refuses a row that names a fenced subject or workspace';

CREATE FUNCTION erasure.fences_loaded() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_fences_loaded';
COMMENT ON FUNCTION erasure.fences_loaded() IS 'Internal: lets a dump that brings the fences bring its rows too';
CREATE TRIGGER loaded AFTER INSERT ON erasure.fences FOR EACH STATEMENT EXECUTE FUNCTION erasure.fences_loaded();
ALTER TABLE erasure.fences ENABLE ALWAYS TRIGGER loaded;

CREATE FUNCTION erasure.refresh_guards() RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_refresh_guards';
COMMENT ON FUNCTION erasure.refresh_guards() IS 'Puts a guard trigger on each table that needs one, and on no other';

CREATE FUNCTION erasure.guard_changed_tables() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_guard_changed_tables';
COMMENT ON FUNCTION erasure.guard_changed_tables() IS 'Internal: refreshes the guards of new and altered tables';

CREATE EVENT TRIGGER erasure_20_guards ON ddl_command_end
  WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'ALTER TABLE', 'CREATE SCHEMA',
               'CREATE FOREIGN TABLE', 'ALTER FOREIGN TABLE', 'IMPORT FOREIGN SCHEMA', 'ALTER TYPE')
  EXECUTE FUNCTION erasure.guard_changed_tables();
ALTER EVENT TRIGGER erasure_20_guards ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER erasure_20_guards IS 'Puts guard triggers on tables that are made or changed later';

CREATE FUNCTION erasure.guard_after_drops() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_guard_after_drops';
COMMENT ON FUNCTION erasure.guard_after_drops() IS 'Internal: guards the tables that lose a foreign key by CASCADE';

CREATE EVENT TRIGGER erasure_20_dropped_keys ON sql_drop WHEN TAG IN ('DROP TABLE', 'DROP SCHEMA', 'DROP INDEX')
  EXECUTE FUNCTION erasure.guard_after_drops();
ALTER EVENT TRIGGER erasure_20_dropped_keys ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER erasure_20_dropped_keys IS 'Puts guard triggers on tables that lose a foreign key';

CREATE FUNCTION erasure.allow_repeated_guard() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_allow_repeated_guard';
COMMENT ON FUNCTION erasure.allow_repeated_guard() IS 'Internal: makes CREATE TRIGGER replace an existing guard';

CREATE EVENT TRIGGER erasure_20_repeated_guard ON ddl_command_start WHEN TAG IN ('CREATE TRIGGER')
  EXECUTE FUNCTION erasure.allow_repeated_guard();
ALTER EVENT TRIGGER erasure_20_repeated_guard ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER erasure_20_repeated_guard IS 'Lets a script create a guard trigger that already exists';
