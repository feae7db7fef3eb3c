CREATE FUNCTION erasure.follow_changes() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_follow_changes';
COMMENT ON FUNCTION erasure.follow_changes IS 'Internal: renews plans and carries renamed columns into rules';

CREATE FUNCTION erasure.follow_drops() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_follow_drops';
COMMENT ON FUNCTION erasure.follow_drops IS 'Internal: marks the rules of dropped tables and columns as stale';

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
