CREATE SEQUENCE erasure.run_numbers;
COMMENT ON SEQUENCE erasure.run_numbers IS 'Internal: ties a job to its steps and its queued object keys';

CREATE TABLE erasure.steps (
  operation_id uuid NOT NULL,
  run bigint NOT NULL,
  position int NOT NULL,
  processed bigint NOT NULL,
  participant text NOT NULL,
  resource text NOT NULL,
  action text NOT NULL,
  state text NOT NULL CHECK (state IN ('waiting', 'running', 'idle', 'done', 'kept', 'resolved')),
  detail text NOT NULL,
  relation text NOT NULL,
  service text NOT NULL,
  PRIMARY KEY (operation_id, run, position)
) WITH (fillfactor = 80);
COMMENT ON TABLE erasure.steps IS 'Internal: how far each operation has come; see erasure.inventory';
COMMENT ON COLUMN erasure.steps.resource IS 'As it was registered: a target is never filled in here.';
COMMENT ON COLUMN erasure.steps.state IS 'idle: a keys_from target that has no keys queued at the moment.';

CREATE TABLE erasure.object_keys (
  run bigint NOT NULL,
  store uuid NOT NULL,
  chunk uuid NOT NULL DEFAULT pg_catalog.gen_random_uuid(),
  keys text[] NOT NULL,
  PRIMARY KEY (run, store, chunk)
);
-- Statistics would keep samples of keys, which can hold a subject.
ALTER TABLE erasure.object_keys ALTER keys SET STATISTICS 0;
COMMENT ON TABLE erasure.object_keys IS 'Internal: the objects of deleted rows, until their store confirms them gone';

CREATE TABLE erasure.open_requests (
  key_hash bytea NOT NULL,
  kind text NOT NULL CHECK (kind IN ('provision', 'reset', 'delete')),
  operation_id uuid NOT NULL UNIQUE,
  PRIMARY KEY (key_hash, kind)
);
COMMENT ON TABLE erasure.open_requests IS 'Internal: the unfinished operations of each workspace';

CREATE TABLE erasure.retention_progress (
  name text PRIMARY KEY,
  rows_deleted bigint NOT NULL DEFAULT 0,
  last_deleted_at timestamptz,
  last_error text,
  batch_rows int,
  paused_until timestamptz
);
COMMENT ON TABLE erasure.retention_progress IS 'Internal: what each policy has done; see erasure.retention_policies';

SELECT pg_catalog.pg_extension_config_dump('erasure.run_numbers', '');
SELECT pg_catalog.pg_extension_config_dump('erasure.steps', '');
SELECT pg_catalog.pg_extension_config_dump('erasure.object_keys', '');
SELECT pg_catalog.pg_extension_config_dump('erasure.open_requests', '');
SELECT pg_catalog.pg_extension_config_dump('erasure.retention_progress', '');
