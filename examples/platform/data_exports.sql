CREATE SCHEMA exports;

CREATE TABLE exports.settings (
  workspace_id bigint PRIMARY KEY REFERENCES workspaces,
  format text NOT NULL DEFAULT 'csv'
);

-- Published packages are under exports/published/<workspace>/.
CREATE TABLE exports.history (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  workspace_id bigint NOT NULL REFERENCES exports.settings,
  created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON exports.history (workspace_id);

-- Parts of packages that are still being built, under exports/staging/<workspace>/.
CREATE TABLE exports.staging (
  object_key text PRIMARY KEY,
  export_id bigint NOT NULL REFERENCES exports.history,
  created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON exports.staging (export_id);
CREATE INDEX ON exports.staging (created_at);

CREATE FUNCTION exports.provision(workspace text) RETURNS void
BEGIN ATOMIC
  INSERT INTO exports.settings (workspace_id) VALUES (workspace::bigint) ON CONFLICT DO NOTHING;
END;

SELECT erasure.register_participant('data_exports', provision => 'exports.provision(text)');

SELECT erasure.add_store_resource('data_exports', 'files', target, on_reset => 'clear')
FROM unnest(ARRAY['{"bucket": "files", "prefix": "exports/staging/{id}/"}',
                  '{"bucket": "files", "prefix": "exports/published/{id}/"}',
                  '{"bucket": "files", "keys_from": "exports.staging.object_key"}']::jsonb[]) AS target;

SELECT erasure.add_table_resource('data_exports', 'exports.staging', on_reset => 'clear');
SELECT erasure.add_table_resource('data_exports', 'exports.history', on_reset => 'clear');
SELECT erasure.add_table_resource('data_exports', 'exports.settings');

-- The keys_from target above makes an expired row take its object with it.
SELECT erasure.add_retention_policy('export_staging', 'exports.staging',
  $$created_at < now() - interval '3 days'$$);
