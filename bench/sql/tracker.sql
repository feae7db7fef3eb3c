-- An issue tracker with four workspaces. datasets.py sets the variables, which give it its size and shape.
CREATE FUNCTION pg_temp.key(n bigint) RETURNS :key_type LANGUAGE sql IMMUTABLE RETURN :key_formula;

\if :clustered
CREATE FUNCTION pg_temp.parent(n bigint, children bigint, parents bigint) RETURNS bigint
  LANGUAGE sql IMMUTABLE RETURN n * parents / children;
\else
CREATE FUNCTION pg_temp.parent(n bigint, children bigint, parents bigint) RETURNS bigint
  LANGUAGE sql IMMUTABLE RETURN n % parents;
\endif

-- With :prolific, user 1 wrote all the issues and events of workspace 1.
CREATE FUNCTION pg_temp.someone(n int, workspace int DEFAULT 0) RETURNS :key_type LANGUAGE sql IMMUTABLE
  RETURN pg_temp.key(CASE WHEN :prolific AND workspace = 1 THEN 1 ELSE abs(hashint4(n)::bigint) % :users END);

CREATE TABLE workspaces (id :key_type NOT NULL, name text NOT NULL);
CREATE TABLE users (id :key_type NOT NULL, sub text NOT NULL, email text NOT NULL);
CREATE TABLE projects (id :key_type NOT NULL, workspace_id :key_type NOT NULL, name text);
CREATE TABLE issues (
  id :key_type NOT NULL, project_id :key_type NOT NULL, author_id :key_type NOT NULL, assignee_id :key_type, title text
) :partitioning;
CREATE TABLE comments (
  id :key_type NOT NULL, issue_id :key_type NOT NULL, author_id :key_type NOT NULL, body text
) :partitioning;
CREATE TABLE reactions (
  id :key_type NOT NULL, comment_id :key_type NOT NULL, user_id :key_type NOT NULL, emoji text
) :partitioning;
CREATE TABLE attachments (id :key_type NOT NULL, comment_id :key_type NOT NULL, object_key text);
CREATE TABLE issue_labels (issue_id :key_type NOT NULL, label text NOT NULL);
CREATE TABLE events (
  id :key_type NOT NULL, workspace_id :key_type NOT NULL, actor_id :key_type NOT NULL, payload jsonb
) :partitioning;

SELECT format('CREATE TABLE %1$s_%2$s PARTITION OF %1$s FOR VALUES WITH (MODULUS 4, REMAINDER %2$s)', partrelid::regclass, part)
FROM pg_partitioned_table, generate_series(0, 3) part \gexec

ALTER TABLE comments ALTER body SET STORAGE EXTERNAL;

-- The statistics come from a time before workspace 1, and outlive the TRUNCATE.
\if :stale
\set rows 200
\set owners '{0,2,3}'
\ir tracker_rows.sql
ANALYZE;
TRUNCATE workspaces, users, projects, issues, comments, reactions, attachments, issue_labels, events;
SELECT format('ALTER TABLE %I SET (autovacuum_enabled = off)', tablename) FROM pg_tables WHERE schemaname = 'public' \gexec
\endif

\set rows :issues
\set owners :project_owners
\ir tracker_rows.sql

-- One issue of workspace 1 with :crowd more comments.
INSERT INTO comments
SELECT pg_temp.key(4 * :issues + g), pg_temp.key(1), pg_temp.someone(g), md5(g::text) FROM generate_series(0, :crowd - 1) g;

-- Accounts of five rows, from user_100001 on: the user, an issue, a comment on it and two events.
INSERT INTO users SELECT pg_temp.key(g), 'user_' || g, 'u' || g || '@example.invalid' FROM generate_series(100001, 100000 + :small_accounts) g;
INSERT INTO issues SELECT pg_temp.key(-g), pg_temp.key(g % 200), pg_temp.key(g), NULL, md5(g::text) FROM generate_series(100001, 100000 + :small_accounts) g;
INSERT INTO comments SELECT pg_temp.key(-g), pg_temp.key(-g), pg_temp.key(g), md5(g::text) FROM generate_series(100001, 100000 + :small_accounts) g;
INSERT INTO events SELECT pg_temp.key(-2 * g - n), pg_temp.key(g % 4), pg_temp.key(g), '{"kind":"view"}'
FROM generate_series(100001, 100000 + :small_accounts) g, generate_series(0, 1) n;

ALTER TABLE workspaces ADD PRIMARY KEY (id);
ALTER TABLE users ADD PRIMARY KEY (id), ADD UNIQUE (sub);
ALTER TABLE projects ADD PRIMARY KEY (id);
ALTER TABLE issues ADD PRIMARY KEY (id);
ALTER TABLE comments ADD PRIMARY KEY (id);
ALTER TABLE reactions ADD PRIMARY KEY (id);
ALTER TABLE attachments ADD PRIMARY KEY (id);
ALTER TABLE issue_labels ADD PRIMARY KEY (issue_id, label);
ALTER TABLE events ADD PRIMARY KEY (id);

ALTER TABLE projects ADD FOREIGN KEY (workspace_id) REFERENCES workspaces ON DELETE CASCADE;
ALTER TABLE issues ADD FOREIGN KEY (project_id) REFERENCES projects ON DELETE CASCADE,
  ADD FOREIGN KEY (author_id) REFERENCES users ON DELETE CASCADE,
  ADD FOREIGN KEY (assignee_id) REFERENCES users ON DELETE SET NULL;
ALTER TABLE comments ADD FOREIGN KEY (issue_id) REFERENCES issues ON DELETE CASCADE,
  ADD FOREIGN KEY (author_id) REFERENCES users ON DELETE CASCADE;
ALTER TABLE reactions ADD FOREIGN KEY (comment_id) REFERENCES comments ON DELETE CASCADE,
  ADD FOREIGN KEY (user_id) REFERENCES users ON DELETE CASCADE;
ALTER TABLE attachments ADD FOREIGN KEY (comment_id) REFERENCES comments ON DELETE CASCADE;
ALTER TABLE issue_labels ADD FOREIGN KEY (issue_id) REFERENCES issues ON DELETE CASCADE;
ALTER TABLE events ADD FOREIGN KEY (workspace_id) REFERENCES workspaces ON DELETE CASCADE,
  ADD FOREIGN KEY (actor_id) REFERENCES users ON DELETE CASCADE;

CREATE INDEX ON projects (workspace_id);
CREATE INDEX ON issues (project_id);
CREATE INDEX ON issues (author_id);
CREATE INDEX ON issues (assignee_id);
CREATE INDEX ON comments (issue_id);
CREATE INDEX ON comments (author_id);
CREATE INDEX ON reactions (comment_id);
CREATE INDEX ON reactions (user_id);
CREATE INDEX ON attachments (comment_id);
CREATE INDEX ON events (workspace_id);
CREATE INDEX ON events (actor_id);

\if :triggers
\ir tracker_triggers.sql
\endif
\ir baselines.sql

\if :stale
VACUUM FREEZE;
\else
VACUUM FREEZE ANALYZE;
\endif
