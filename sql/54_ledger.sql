-- After a replay, receipts no longer tell whom an operation was requested for: some are missing, and some are new.
CREATE TABLE erasure.replayed_fences (
  key_hash bytea NOT NULL,
  operation_id uuid NOT NULL,
  requested boolean NOT NULL,
  PRIMARY KEY (key_hash, operation_id)
);
SELECT pg_catalog.pg_extension_config_dump('erasure.replayed_fences', '');
COMMENT ON TABLE erasure.replayed_fences IS 'Internal: what a ledger said of the names that it fenced';

CREATE FUNCTION erasure.export_ledger(since timestamptz DEFAULT NULL) RETURNS SETOF jsonb
  LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET timezone = 'UTC'
BEGIN ATOMIC
  SELECT jsonb_strip_nulls(jsonb_build_object(
           'version', 1, 'scope', e.scope, 'kind', e.kind, 'hash', encode(e.key_hash, 'hex'),
           'hashKey', k.fingerprint, 'operationId', e.operation_id, 'fencedAt', e.fenced_at,
           'liftedAt', e.lifted_at,
           -- A scheduled deletion's receipt may be under an earlier hash key than its fence.
           'requested', nullif(e.kind = 'name' AND coalesce(
             replayed.requested,
             r.key_hash = e.key_hash OR (r.scope = 'workspace' AND e.scope = 'workspace' AND NOT EXISTS (
               SELECT FROM erasure.fences f WHERE f.key_hash = r.key_hash AND f.operation_id = r.operation_id))),
             false)))
  FROM (SELECT scope, kind, key_hash, key_generation, operation_id, created_at, NULL::timestamptz
        FROM erasure.fences WHERE permanent
        UNION ALL
        SELECT 'subject', 'name', key_hash, key_generation, operation_id, fenced_at, lifted_at
        FROM erasure.lifted_fences
       ) AS e (scope, kind, key_hash, key_generation, operation_id, fenced_at, lifted_at)
  JOIN erasure.hash_keys k ON k.generation = e.key_generation
  LEFT JOIN erasure.receipts r ON r.operation_id = e.operation_id
  LEFT JOIN erasure.replayed_fences replayed
    ON replayed.key_hash = e.key_hash AND replayed.operation_id = e.operation_id
  WHERE since IS NULL OR coalesce(e.lifted_at, e.fenced_at) >= since
  ORDER BY coalesce(e.lifted_at, e.fenced_at);
END;
COMMENT ON FUNCTION erasure.export_ledger(timestamptz) IS
  'Every fence and every lift, as keyed hashes, to keep apart from backups and replay after a restore';

-- Overlapping exports can hold a fence and, later, its lift. Here they become one row.
CREATE FUNCTION erasure.read_ledger(entries jsonb[])
  RETURNS TABLE (scope text, kind text, key_hash bytea, key_generation int, operation_id uuid,
                 fenced_at timestamptz, lifted_at timestamptz, requested boolean)
  LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT e ->> 'scope', e ->> 'kind', decode(e ->> 'hash', 'hex'), k.generation, (e ->> 'operationId')::uuid,
         min((e ->> 'fencedAt')::timestamptz), max((e ->> 'liftedAt')::timestamptz),
         bool_or(e @> '{"requested": true}')
  FROM unnest(entries) AS e
  LEFT JOIN erasure.hash_keys k ON k.fingerprint = e ->> 'hashKey'
  GROUP BY 1, 2, 3, 4, 5;
END;
COMMENT ON FUNCTION erasure.read_ledger(jsonb[]) IS 'Internal: a ledger''s entries as rows';

CREATE FUNCTION erasure.replay_ledger(entries jsonb[]) RETURNS jsonb
  LANGUAGE c AS 'MODULE_PATHNAME', 'erasure_replay_ledger';
COMMENT ON FUNCTION erasure.replay_ledger(jsonb[]) IS
  'Erases and fences again the subjects and workspaces of a ledger. It can be repeated';
