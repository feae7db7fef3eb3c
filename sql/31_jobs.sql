-- src/jobs/job_table.cpp addresses the columns by number.
CREATE TABLE erasure.jobs (
    operation_id uuid NOT NULL,
    number integer NOT NULL,
    attempts integer NOT NULL DEFAULT 0 CHECK (attempts >= 0),
    max_attempts integer NOT NULL,
    leased_by integer,
    run_at timestamptz NOT NULL,
    first_due_at timestamptz NOT NULL DEFAULT pg_catalog.now(),
    queue text COLLATE "C" NOT NULL,
    kind text NOT NULL,
    status text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'running', 'failed')),
    key text NOT NULL,
    state text,
    blocked_reason text,
    last_error text,
    error_message text,
    PRIMARY KEY (operation_id, number)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = off);
CREATE INDEX jobs_due ON erasure.jobs (queue, run_at);
-- Statistics would keep samples of raw subjects after their jobs are gone.
ALTER TABLE erasure.jobs
    ALTER key SET STATISTICS 0, ALTER state SET STATISTICS 0, ALTER error_message SET STATISTICS 0;
SELECT pg_catalog.pg_extension_config_dump('erasure.jobs', '');

COMMENT ON TABLE erasure.jobs IS 'Unfinished work. A job is deleted in the transaction that completes it.';
COMMENT ON COLUMN erasure.jobs.leased_by IS 'The process that runs the job.';
COMMENT ON COLUMN erasure.jobs.run_at IS 'When the job is due; while it runs, when its lease ends.';
COMMENT ON COLUMN erasure.jobs.queue IS 'purge, provision, or service:<name> for an account''s deletion.';
COMMENT ON COLUMN erasure.jobs.key IS 'The raw subject or workspace.';
COMMENT ON COLUMN erasure.jobs.state IS 'What the job''s steps keep between transactions.';
COMMENT ON COLUMN erasure.jobs.error_message IS
    'The text of the last SQL error. It may quote a row, so no view or log repeats it.';
