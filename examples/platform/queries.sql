CREATE SCHEMA queries;

CREATE TABLE queries.definitions (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  workspace_id bigint NOT NULL REFERENCES workspaces,
  body text NOT NULL
);
CREATE INDEX ON queries.definitions (workspace_id);

CREATE TABLE queries.schedules (
  definition_id bigint PRIMARY KEY REFERENCES queries.definitions,
  cron text NOT NULL
);

CREATE TABLE queries.assignments (
  definition_id bigint REFERENCES queries.definitions,
  team text,
  PRIMARY KEY (definition_id, team)
);

CREATE TABLE queries.reports (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  definition_id bigint NOT NULL REFERENCES queries.definitions
);
CREATE INDEX ON queries.reports (definition_id);

CREATE TABLE queries.generations (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  report_id bigint NOT NULL REFERENCES queries.reports
);
CREATE INDEX ON queries.generations (report_id);

-- Objects are named by their content, so two workspaces can share one.
CREATE TABLE queries.files (
  generation_id bigint REFERENCES queries.generations,
  object_key text,
  PRIMARY KEY (generation_id, object_key)
);
CREATE INDEX ON queries.files (object_key);

CREATE TABLE queries.explorer_state (
  workspace_id bigint PRIMARY KEY REFERENCES workspaces,
  open_tabs jsonb NOT NULL
);

-- The product's own record of its custom tables, which outlives a workspace.
CREATE TABLE queries.custom_table_history (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  workspace_id bigint NOT NULL,
  change text NOT NULL
);
CREATE INDEX ON queries.custom_table_history (workspace_id);

-- One queue for the whole product, with the workspace inside the payload.
CREATE TABLE work_queue (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  topic text NOT NULL,
  payload jsonb NOT NULL
);
CREATE INDEX ON work_queue ((payload->>'workspace'));

SELECT erasure.link('work_queue', $$payload->>'workspace'$$, 'workspaces');
SELECT erasure.link('queries.custom_table_history', 'workspace_id', 'workspaces');
SELECT erasure.set_rule('workspace', 'queries.custom_table_history', 'workspace_id', 'retain',
  legal_basis => 'product-level change history');

SELECT erasure.register_participant('queries');

SELECT erasure.add_store_resource('queries', 'files',
  '{"bucket": "files", "keys_from": "queries.files.object_key"}');

SELECT erasure.add_table_resource('queries', 'work_queue', condition => $$topic = 'run_query'$$);
SELECT erasure.add_table_resource('queries', relation)
FROM unnest('{queries.definitions, queries.schedules, queries.assignments, queries.reports,
              queries.generations, queries.files, queries.explorer_state}'::regclass[]) AS relation;
