CREATE FUNCTION erasure.inventory(operation_id uuid)
  RETURNS TABLE (participant text, resource text, action text, state text, processed bigint, detail text)
  LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  WITH receipt AS (
    SELECT r.status, r.counts, r.outcomes FROM erasure.receipts r WHERE r.operation_id = inventory.operation_id
  ),
  -- What holds each job up, if anything. That is the state of the step it has come to.
  job AS (
    SELECT substring(j.state FROM '^run=(\d+)')::bigint AS run, j.queue, j.status,
           CASE WHEN j.status = 'failed' THEN 'failed'
                WHEN j.blocked_reason IS NOT NULL THEN 'blocked'
                WHEN j.last_error IS NOT NULL OR j.state ~ '^run=\d+&phase=scheduled' THEN 'waiting' END AS state,
           CASE WHEN j.status = 'failed' THEN j.last_error
                WHEN j.blocked_reason IS NOT NULL THEN j.blocked_reason
                WHEN j.last_error IS NOT NULL THEN 'Will be tried again: ' || j.last_error
                WHEN j.state ~ '^run=\d+&phase=scheduled' THEN 'Scheduled for ' || j.first_due_at::text || '.' END AS why
    FROM erasure.jobs j WHERE j.operation_id = inventory.operation_id
  ),
  step AS (
    SELECT s.*, s.state IN ('waiting', 'running', 'idle') AS is_open,
           s.position = min(s.position) FILTER (WHERE s.state IN ('waiting', 'running'))
                                        OVER (PARTITION BY s.run) AS is_current
    FROM erasure.steps s WHERE s.operation_id = inventory.operation_id
  ),
  counted AS (
    SELECT c.value->>'relation' AS relation, c.value->>'action' AS action, (c.value->>'rows')::bigint AS rows,
           coalesce(c.value->>'legalBasis', '') AS legal_basis, c.position
    FROM receipt r, json_array_elements(r.counts) WITH ORDINALITY AS c (value, position)
  ),
  line (part, run, position, participant, resource, action, state, processed, detail) AS (
    SELECT 1, s.run, s.position::bigint, s.participant, s.resource, s.action,
           CASE WHEN NOT s.is_open THEN s.state
                WHEN r.status = 'cancelled' THEN 'cancelled'
                WHEN s.is_current THEN coalesce(j.state, s.state)
                ELSE 'waiting' END,
           coalesce((SELECT sum(c.rows)::bigint FROM counted c
                     WHERE s.action = 'retain' AND (c.relation, c.action, c.legal_basis) = (s.relation, s.action, s.detail)),
                    s.processed),
           CASE WHEN NOT s.is_open THEN s.detail
                WHEN r.status = 'cancelled' THEN ''
                WHEN s.is_current AND j.state IS NOT NULL AND s.service <> ''
                  THEN rtrim(j.why, '.') || '. It may still hold data.'
                WHEN s.is_current THEN coalesce(j.why, s.detail)
                WHEN s.state = 'idle' THEN 'Its objects go as their rows do.'
                ELSE 'After the steps above.' END
    FROM step s CROSS JOIN receipt r LEFT JOIN job j ON j.run = s.run
    UNION ALL
    -- The rows that no step above accounts for.
    SELECT 2, 0, c.position, '', c.relation, c.action,
           CASE WHEN c.action = 'retain' THEN 'kept'
                WHEN r.status <> 'cancelled' AND EXISTS (SELECT FROM step s WHERE s.is_open AND s.relation <> '')
                  THEN 'running'
                ELSE 'done' END,
           c.rows - own.rows, c.legal_basis
    FROM counted c CROSS JOIN receipt r,
         LATERAL (SELECT coalesce(sum(CASE WHEN s.action = 'retain' THEN c.rows ELSE s.processed END), 0)::bigint AS rows
                  FROM step s WHERE (s.relation, s.action) = (c.relation, c.action)) AS own
    WHERE c.rows > own.rows
    UNION ALL
    -- Accounts at the identity provider: first those that are gone, then those that are not.
    SELECT 3, 0, 0, '', o->>'service', 'delete_account',
           CASE o->>'outcome' WHEN 'resolved_by_hand' THEN 'resolved' ELSE 'done' END,
           (o->>'outcome' = 'deleted')::int, coalesce(o->>'reason', o->>'outcome')
    FROM receipt r, json_array_elements(r.outcomes) AS o WHERE o->>'resource' IS NULL
    UNION ALL
    SELECT 4, 0, 0, '', substr(j.queue, length('service:') + 1) COLLATE "default", 'delete_account',
           coalesce(j.state, CASE j.status WHEN 'running' THEN 'running' ELSE 'waiting' END), 0, j.why
    FROM job j WHERE starts_with(j.queue, 'service:')
  )
  SELECT nullif(l.participant, ''), l.resource, l.action, l.state, l.processed, nullif(l.detail, '')
  FROM line l ORDER BY l.part, l.run, l.position
$$;
COMMENT ON FUNCTION erasure.inventory(uuid) IS 'What an operation has done, what waits, what is blocked or kept, and why';
