-- src/fence/holds.cpp addresses the columns by number.
CREATE TABLE erasure.holds (
  hold_id uuid NOT NULL UNIQUE DEFAULT pg_catalog.gen_random_uuid(),
  key_hash bytea NOT NULL,
  released_at timestamptz,
  released_by text,
  scope text NOT NULL CHECK (scope IN ('subject', 'workspace')),
  reason text NOT NULL,
  placed_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
  placed_by text NOT NULL,
  halted_operations uuid[] NOT NULL,
  PRIMARY KEY (key_hash, hold_id)
);
CREATE INDEX holds_halting ON erasure.holds (hold_id) WHERE released_at IS NULL AND halted_operations <> '{}';
SELECT pg_catalog.pg_extension_config_dump('erasure.holds', '');
COMMENT ON TABLE erasure.holds IS 'Legal holds, by keyed hash. A released hold stays as a record.';
