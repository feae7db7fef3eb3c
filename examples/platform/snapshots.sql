CREATE SCHEMA snapshots;

CREATE TABLE snapshots.ledger_versions (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  workspace_id bigint NOT NULL REFERENCES workspaces,
  previous_id bigint REFERENCES snapshots.ledger_versions
);
CREATE INDEX ON snapshots.ledger_versions (workspace_id);
CREATE INDEX ON snapshots.ledger_versions (previous_id);

CREATE TABLE snapshots.policies (
  workspace_id bigint PRIMARY KEY REFERENCES workspaces,
  current_version_id bigint NOT NULL UNIQUE REFERENCES snapshots.ledger_versions
);

CREATE TABLE snapshots.self_tests (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  workspace_id bigint NOT NULL REFERENCES snapshots.policies,
  passed boolean NOT NULL
);
CREATE INDEX ON snapshots.self_tests (workspace_id);

-- Snapshots describe the other modules' rows, so they go last.
SELECT erasure.register_participant('snapshots', after => '{*}');

SELECT erasure.add_table_resource('snapshots', relation)
FROM unnest('{snapshots.self_tests, snapshots.policies, snapshots.ledger_versions}'::regclass[]) AS relation;

SELECT erasure.add_store_resource('snapshots', NULL, '{"expires_after": "30 days"}');
