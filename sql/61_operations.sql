CREATE VIEW erasure.operations AS
  SELECT r.operation_id, r.scope, r.kind, r.status, j.blocked_reason, j.last_error,
         greatest(r.attempts, j.attempts) AS attempts, r.rows_deleted, r.created_at, r.completed_at,
         j.next_attempt_at
  FROM erasure.receipts r
  LEFT JOIN LATERAL (
    SELECT min(blocked_reason) AS blocked_reason,
           (array_agg(last_error ORDER BY last_error IS NULL, run_at DESC))[1] AS last_error,
           max(attempts) AS attempts,
           min(run_at) FILTER (WHERE status = 'pending') AS next_attempt_at
    FROM erasure.jobs
    WHERE r.open_jobs > 0 AND jobs.operation_id = r.operation_id
  ) j ON true;
COMMENT ON VIEW erasure.operations IS 'Every operation, and why it has not ended. It shows no subject';

CREATE FUNCTION erasure.worker_alive() RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_worker_alive';
COMMENT ON FUNCTION erasure.worker_alive() IS 'Whether the process that starts background workers is running';

CREATE VIEW erasure.health AS
  SELECT count(DISTINCT operation_id) FILTER (WHERE failed)
           + (SELECT count(last_error) FROM erasure.retention_entries JOIN erasure.retention_progress USING (name))
           AS failed,
         count(DISTINCT operation_id) FILTER (WHERE blocked) AS blocked,
         count(DISTINCT operation_id) FILTER (WHERE late AND NOT blocked) AS overdue,
         max(age) FILTER (WHERE NOT failed AND age >= '0') AS oldest_pending,
         erasure.worker_alive() AS worker_alive
  FROM (SELECT operation_id,
               status = 'failed' AS failed,
               blocked_reason IS NOT NULL AS blocked,
               run_at < (moment - interval '5 minutes') AS late,
               moment - first_due_at AS age
        FROM erasure.jobs, clock_timestamp() AS moment
        WHERE isfinite(first_due_at)) j;
COMMENT ON VIEW erasure.health IS 'One row to alert on';
COMMENT ON COLUMN erasure.health.failed IS 'Failed operations, and retention policies whose last batch erred.';
COMMENT ON COLUMN erasure.health.overdue IS 'Operations with a job that has been due for five minutes.';
COMMENT ON COLUMN erasure.health.oldest_pending IS 'The age of the oldest pending job, from when it was first due.';

CREATE FUNCTION erasure.status(subject text, operation_id uuid) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_status';
CREATE FUNCTION erasure.status(subject uuid, operation_id uuid) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_status';
CREATE FUNCTION erasure.status(subject bigint, operation_id uuid) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_status';
COMMENT ON FUNCTION erasure.status(text, uuid) IS
  'The receipt of this subject''s operation; NULL for an unknown one and for another''s alike';
COMMENT ON FUNCTION erasure.status(uuid, uuid) IS 'The same as for text';
COMMENT ON FUNCTION erasure.status(bigint, uuid) IS 'The same as for text';

CREATE FUNCTION erasure.http_status(receipt jsonb) RETURNS int
  LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
  RETURN CASE WHEN (receipt ->> 'status') = 'pending' THEN 202 ELSE 200 END;
COMMENT ON FUNCTION erasure.http_status(jsonb) IS '202 for a pending receipt, and otherwise 200';

CREATE FUNCTION erasure.wait_for(operation_id uuid, timeout interval DEFAULT NULL) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_wait_for';
COMMENT ON FUNCTION erasure.wait_for(uuid, interval) IS
  'Waits until an operation ends, errs or is blocked, and returns its receipt. The default wait is inline_timeout';

CREATE PROCEDURE erasure.erase_subject_and_wait(subject text, idempotency_key text, INOUT receipt jsonb DEFAULT NULL)
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_erase_subject_and_wait';
CREATE PROCEDURE erasure.erase_subject_and_wait(subject uuid, idempotency_key text, INOUT receipt jsonb DEFAULT NULL)
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_erase_subject_and_wait';
CREATE PROCEDURE erasure.erase_subject_and_wait(subject bigint, idempotency_key text, INOUT receipt jsonb DEFAULT NULL)
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_erase_subject_and_wait';
COMMENT ON PROCEDURE erasure.erase_subject_and_wait(text, text, jsonb) IS
  'Erases a subject, commits, and waits for the first attempt at its jobs';
COMMENT ON PROCEDURE erasure.erase_subject_and_wait(uuid, text, jsonb) IS 'The same as for text';
COMMENT ON PROCEDURE erasure.erase_subject_and_wait(bigint, text, jsonb) IS 'The same as for text';

CREATE FUNCTION erasure.retry(operation_id uuid) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_retry';
COMMENT ON FUNCTION erasure.retry(uuid) IS 'Gives an operation''s jobs their attempts back, and runs them now';

CREATE FUNCTION erasure.resolve(operation_id uuid, reason text) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_resolve';
COMMENT ON FUNCTION erasure.resolve(uuid, text) IS
  'Records that an operation''s failed or blocked step was done by hand, and lets the operation go on';

CREATE FUNCTION erasure.operation_ids(scope text, key text) RETURNS uuid[]
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_operation_ids';
COMMENT ON FUNCTION erasure.operation_ids(text, text) IS 'Internal: see erasure.find_operations';

CREATE FUNCTION erasure.find_operations(scope text, key text) RETURNS SETOF erasure.operations
  LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
  AS $$
    SELECT o.* FROM unnest(erasure.operation_ids($1, $2)) id JOIN erasure.operations o ON o.operation_id = id
    ORDER BY o.created_at
  $$;
CREATE FUNCTION erasure.find_operations(scope text, key uuid) RETURNS SETOF erasure.operations
  LANGUAGE sql SET search_path = pg_catalog, pg_temp AS 'SELECT * FROM erasure.find_operations($1, $2::text)';
CREATE FUNCTION erasure.find_operations(scope text, key bigint) RETURNS SETOF erasure.operations
  LANGUAGE sql SET search_path = pg_catalog, pg_temp AS 'SELECT * FROM erasure.find_operations($1, $2::text)';
COMMENT ON FUNCTION erasure.find_operations(text, text) IS 'The operations of one subject or workspace, oldest first';
COMMENT ON FUNCTION erasure.find_operations(text, uuid) IS 'The same as for text';
COMMENT ON FUNCTION erasure.find_operations(text, bigint) IS 'The same as for text';
