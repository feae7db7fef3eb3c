CREATE SCHEMA search;

-- What the product can search, with each type's defaults.
CREATE TABLE search.types (
  name text PRIMARY KEY,
  default_fields text[] NOT NULL
);
INSERT INTO search.types VALUES ('contact', '{title}'), ('document', '{title}');

CREATE TABLE search.scopes (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  workspace_id bigint NOT NULL REFERENCES workspaces,
  type text NOT NULL REFERENCES search.types,
  fields text[] NOT NULL,
  UNIQUE (workspace_id, type)
);

-- How far each scope is indexed.
CREATE TABLE search.ledger (
  scope_id bigint PRIMARY KEY REFERENCES search.scopes,
  last_record_id bigint NOT NULL DEFAULT 0
);

CREATE TABLE search.rebuilds (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  scope_id bigint NOT NULL REFERENCES search.scopes,
  state text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'finished'))
);
CREATE INDEX ON search.rebuilds (scope_id);

-- An indexer holds a claim while it writes to the search engine.
CREATE TABLE search.claims (
  rebuild_id bigint PRIMARY KEY REFERENCES search.rebuilds,
  indexer text NOT NULL,
  expires_at timestamptz NOT NULL
);

CREATE FUNCTION search.provision(workspace text) RETURNS void
BEGIN ATOMIC
  INSERT INTO search.scopes (workspace_id, type, fields)
  SELECT workspace::bigint, name, default_fields FROM search.types
  ON CONFLICT DO NOTHING;

  INSERT INTO search.ledger (scope_id)
  SELECT id FROM search.scopes WHERE workspace_id = workspace::bigint
  ON CONFLICT DO NOTHING;

  INSERT INTO search.rebuilds (scope_id)
  SELECT id FROM search.scopes s
  WHERE workspace_id = workspace::bigint AND NOT EXISTS (SELECT FROM search.rebuilds WHERE scope_id = s.id);
END;

CREATE FUNCTION search.verify(workspace text) RETURNS boolean
RETURN NOT EXISTS (
  SELECT name FROM search.types
  EXCEPT
  SELECT s.type
  FROM search.scopes s
  JOIN search.ledger l ON l.scope_id = s.id
  JOIN search.rebuilds r ON r.scope_id = s.id
  WHERE s.workspace_id = workspace::bigint);

-- A running rebuild could put documents back after they were removed, so the purge waits for it.
CREATE FUNCTION search.purge(workspace text, operation text, batch_size int) RETURNS text
RETURN CASE WHEN EXISTS (
  SELECT FROM search.scopes s
  JOIN search.rebuilds r ON r.scope_id = s.id
  JOIN search.claims c ON c.rebuild_id = r.id
  WHERE s.workspace_id = workspace::bigint AND r.state = 'running' AND c.expires_at > now())
THEN 'wait' ELSE 'done' END;

-- The indexer calls this for work, and gets NULL once the workspace is being reset or deleted.
CREATE FUNCTION search.claim_rebuild(workspace bigint, indexer text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  claimed bigint;
BEGIN
  IF NOT erasure.workspace_accepts_writes(workspace) THEN
    RETURN NULL;
  END IF;
  UPDATE search.rebuilds SET state = 'running'
  WHERE id = (SELECT r.id FROM search.rebuilds r JOIN search.scopes s ON s.id = r.scope_id
              WHERE s.workspace_id = workspace AND r.state = 'queued'
              ORDER BY r.id LIMIT 1 FOR UPDATE OF r SKIP LOCKED)
  RETURNING id INTO claimed;
  IF FOUND THEN
    INSERT INTO search.claims VALUES (claimed, indexer, now() + interval '5 minutes');
  END IF;
  RETURN claimed;
END $$;

CREATE FUNCTION search.finish_rebuild(rebuild bigint) RETURNS void
BEGIN ATOMIC
  UPDATE search.rebuilds SET state = 'finished' WHERE id = rebuild;
END;

-- The event consumer. The event is acknowledged either way; the answer says whether it wrote.
CREATE FUNCTION search.record_changed(workspace bigint, record_type text, record_id bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
  IF NOT erasure.workspace_accepts_writes(workspace) THEN
    RETURN false;
  END IF;
  UPDATE search.ledger l SET last_record_id = greatest(last_record_id, record_id)
  FROM search.scopes s
  WHERE s.id = l.scope_id AND s.workspace_id = workspace AND s.type = record_type;
  RETURN FOUND;
END $$;

SELECT erasure.register_participant('quick_search',
  provision => 'search.provision(text)',
  verify => 'search.verify(text)',
  purge => 'search.purge(text, text, int)');

SELECT erasure.add_store_resource('quick_search', 'search',
  '{"index": "records", "field": "workspace_id", "value": "{id}"}', on_reset => 'clear');

SELECT erasure.add_table_resource('quick_search', 'search.scopes');
SELECT erasure.add_table_resource('quick_search', 'search.ledger', on_reset => 'clear');
SELECT erasure.add_table_resource('quick_search', 'search.rebuilds', on_reset => 'clear', drains => true);
SELECT erasure.add_table_resource('quick_search', 'search.claims', on_reset => 'clear', drains => true);
