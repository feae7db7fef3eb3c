-- Left out of dumps, as pg_cron's own job is not part of this database.
CREATE TABLE erasure.cron_schedules (
    database_oid oid PRIMARY KEY,
    job_id bigint NOT NULL
);
COMMENT ON TABLE erasure.cron_schedules IS 'Internal: the pg_cron job that erasure.schedule() made';
