CREATE FUNCTION erasure.note_fence(key_hash bytea) RETURNS boolean
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'erasure_note_fence';
COMMENT ON FUNCTION erasure.note_fence(bytea) IS 'Internal: adds a hash to the filter in front of the fences';

-- Rows are inserted and deleted, never updated: look-ups read without a snapshot, and could miss both
-- versions of a row in mid-update. src/fence addresses the columns by number.
CREATE TABLE erasure.fences (
  operation_id uuid NOT NULL,
  created_at timestamptz NOT NULL,
  key_generation int NOT NULL,
  permanent boolean NOT NULL,
  -- A constraint, because a restore or a subscription can pass triggers by.
  key_hash bytea NOT NULL CHECK (erasure.note_fence(key_hash)),
  scope text NOT NULL CHECK (scope IN ('subject', 'workspace')),
  kind text NOT NULL CHECK (kind IN ('name', 'value', 'tombstone')),
  PRIMARY KEY (key_hash, operation_id)
);
SELECT pg_catalog.pg_extension_config_dump('erasure.fences', '');

COMMENT ON TABLE erasure.fences IS 'What may not be written again, as keyed hashes.';
COMMENT ON COLUMN erasure.fences.permanent IS 'False for the fence that stands during a reset.';
COMMENT ON COLUMN erasure.fences.kind IS
  'name: a subject or a workspace. value: an id or an address that rows knew it by. tombstone: its kept row.';

CREATE TABLE erasure.lifted_fences (
  key_hash bytea NOT NULL,
  operation_id uuid NOT NULL,
  key_generation int NOT NULL,
  fenced_at timestamptz NOT NULL,
  lifted_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
  lifted_by text NOT NULL,
  reason text NOT NULL,
  PRIMARY KEY (key_hash, operation_id)
);
SELECT pg_catalog.pg_extension_config_dump('erasure.lifted_fences', '');
COMMENT ON TABLE erasure.lifted_fences IS 'One row for each use of lift_fence.';

-- A lock on a whole scope is a relation lock, because the weak modes of those take the lock manager's
-- fast path. A type serves as the relation: no vacuum or dump ever locks one.
CREATE TYPE erasure.all_subjects AS ();
CREATE TYPE erasure.all_workspaces AS ();
COMMENT ON TYPE erasure.all_subjects IS 'Internal: what pg_locks shows for a lock on every subject';
COMMENT ON TYPE erasure.all_workspaces IS 'Internal: what pg_locks shows for a lock on every workspace';
