-- An ordinary erasure inserts one row here, so there are only the two indexes that it cannot do without.
-- src/jobs/receipt_table.cpp addresses the columns by number.
CREATE TABLE erasure.receipts (
    operation_id uuid PRIMARY KEY,
    created_at timestamptz NOT NULL,
    completed_at timestamptz,
    rows_deleted bigint NOT NULL DEFAULT 0,
    open_jobs integer NOT NULL DEFAULT 0,
    attempts integer NOT NULL DEFAULT 0,
    scope text NOT NULL,
    kind text NOT NULL,
    status text NOT NULL CHECK (status IN ('pending', 'completed', 'failed', 'cancelled')),
    key_hash bytea NOT NULL,
    idempotency_hash bytea UNIQUE,
    counts json NOT NULL DEFAULT '[]',
    outcomes json NOT NULL DEFAULT '[]'
);
SELECT pg_catalog.pg_extension_config_dump('erasure.receipts', '');

COMMENT ON TABLE erasure.receipts IS 'One row for each operation. It holds keyed hashes, never a subject.';
COMMENT ON COLUMN erasure.receipts.open_jobs IS 'The jobs left. The receipt is completed with the last one.';
COMMENT ON COLUMN erasure.receipts.attempts IS 'The most attempts that any finished job took.';
COMMENT ON COLUMN erasure.receipts.kind IS 'erase, provision, reset or delete.';
COMMENT ON COLUMN erasure.receipts.key_hash IS 'The keyed hash of the subject or the workspace.';
COMMENT ON COLUMN erasure.receipts.counts IS
    'An array of {relation, action, rows}, with legalBasis where a rule gives one.';
COMMENT ON COLUMN erasure.receipts.outcomes IS
    'An array of {service, outcome, at}, with resource, processed and reason where they apply.';
