-- The extension changes these tables below SQL, so the triggers see only what people and restores do.

CREATE FUNCTION erasure.refuse_change() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_refuse_change';
COMMENT ON FUNCTION erasure.refuse_change() IS 'Internal: raises its arguments as a message and a hint';

CREATE FUNCTION erasure.job_updated() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_job_updated';
COMMENT ON FUNCTION erasure.job_updated() IS 'Internal: makes an UPDATE of a job do what erasure.retry does';

CREATE FUNCTION erasure.jobs_loaded() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_jobs_loaded';
COMMENT ON FUNCTION erasure.jobs_loaded() IS 'Internal: keeps jobs from running until a restore has ended';

CREATE TRIGGER unchanging BEFORE UPDATE OR DELETE ON erasure.receipts
  FOR EACH ROW EXECUTE FUNCTION erasure.refuse_change(
    'a receipt cannot be changed or deleted', 'Use erasure.retry(), erasure.resolve() or erasure.cancel().');
CREATE TRIGGER undeletable BEFORE DELETE ON erasure.jobs
  FOR EACH ROW EXECUTE FUNCTION erasure.refuse_change(
    'an unfinished job cannot be deleted', 'Use erasure.retry(), or erasure.resolve() if its work was done by hand.');
CREATE TRIGGER same_work BEFORE UPDATE OF operation_id, number, queue, kind, key, state, first_due_at ON erasure.jobs
  FOR EACH ROW EXECUTE FUNCTION erasure.refuse_change(
    'a job cannot be given other work', 'Set only status, attempts, max_attempts and run_at.');
CREATE TRIGGER updated AFTER UPDATE ON erasure.jobs
  FOR EACH ROW EXECUTE FUNCTION erasure.job_updated();

CREATE TRIGGER loaded AFTER INSERT ON erasure.jobs
  FOR EACH STATEMENT EXECUTE FUNCTION erasure.jobs_loaded();
CREATE TRIGGER loaded AFTER INSERT ON erasure.retention_entries
  FOR EACH STATEMENT EXECUTE FUNCTION erasure.jobs_loaded();
ALTER TABLE erasure.jobs ENABLE ALWAYS TRIGGER loaded;
ALTER TABLE erasure.retention_entries ENABLE ALWAYS TRIGGER loaded;

-- A dump's constraints can be loaded by another session than its rows.
CREATE FUNCTION erasure.constraints_loading() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_constraints_loading';
COMMENT ON FUNCTION erasure.constraints_loading() IS 'Internal: keeps jobs from running until a restore has ended';
CREATE EVENT TRIGGER erasure_05_restore ON ddl_command_start WHEN TAG IN ('ALTER TABLE', 'CREATE INDEX')
  EXECUTE FUNCTION erasure.constraints_loading();
COMMENT ON EVENT TRIGGER erasure_05_restore IS 'Keeps jobs from running until a restore has ended';
