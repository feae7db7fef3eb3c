-- Ten rows for each of :rows issues. :owners lists the workspaces that the 200 projects take in turn.
CREATE OR REPLACE FUNCTION pg_temp.workspace(n bigint, children bigint) RETURNS int LANGUAGE sql IMMUTABLE
  RETURN (:'owners'::int[])[1 + pg_temp.parent(pg_temp.parent(n, children, 200), 200, cardinality(:'owners'::int[]))];

INSERT INTO workspaces SELECT pg_temp.key(g), 'w' || g FROM generate_series(0, 3) g WHERE g = ANY (:'owners'::int[]);
INSERT INTO users SELECT pg_temp.key(g), 'user_' || g, 'u' || g || '@example.invalid' FROM generate_series(0, :users - 1) g;
INSERT INTO projects SELECT pg_temp.key(g), pg_temp.key(pg_temp.workspace(g, 200)), 'p' || g FROM generate_series(0, 199) g;

INSERT INTO issues
SELECT pg_temp.key(g), pg_temp.key(pg_temp.parent(g, :rows, 200)), pg_temp.someone(g, pg_temp.workspace(g, :rows)),
       pg_temp.someone(g + 7), md5(g::text)
FROM generate_series(0, :rows - 1) g;

INSERT INTO comments
SELECT pg_temp.key(g), pg_temp.key(pg_temp.parent(g, 4 * :rows, :rows)), pg_temp.someone(g + 11),
       repeat(md5(g::text), CASE WHEN NOT :wide THEN 3 WHEN g % 23 = 0 THEN 100 ELSE 12 END)
FROM generate_series(0, 4 * :rows - 1) g;

INSERT INTO reactions
SELECT pg_temp.key(g), pg_temp.key(pg_temp.parent(g, 2 * :rows, 4 * :rows)), pg_temp.someone(g + 13), '+1'
FROM generate_series(0, 2 * :rows - 1) g;

INSERT INTO attachments
SELECT pg_temp.key(g), pg_temp.key(pg_temp.parent(g, :rows / 2, 4 * :rows)), md5(g::text)
FROM generate_series(0, :rows / 2 - 1) g;

INSERT INTO issue_labels SELECT pg_temp.key(g), 'bug' FROM generate_series(0, :rows - 1) g;

INSERT INTO events
SELECT pg_temp.key(g), pg_temp.key(workspace), pg_temp.someone(g + 17, workspace), '{"kind":"view"}'
FROM generate_series(0, 3 * :rows / 2 - 1) g, pg_temp.workspace(g, 3 * :rows / 2) workspace;
