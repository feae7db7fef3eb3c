CREATE PROCEDURE erasure.run_due(budget interval DEFAULT '50 s')
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_run_due';
COMMENT ON PROCEDURE erasure.run_due(interval) IS 'Runs the jobs that are due in this session, until the budget is spent';

CREATE FUNCTION erasure.schedule(cron text DEFAULT '* * * * *') RETURNS bigint
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_schedule';
COMMENT ON FUNCTION erasure.schedule(text) IS 'Has pg_cron call erasure.run_due, and returns the id of its job';

CREATE FUNCTION erasure.unschedule() RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_unschedule';
COMMENT ON FUNCTION erasure.unschedule() IS 'Undoes erasure.schedule, and says whether there was a schedule';

CREATE FUNCTION erasure.announce_database() RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_announce_database';
COMMENT ON FUNCTION erasure.announce_database() IS 'Internal: has the launcher visit this database from now on';
SELECT erasure.announce_database();
