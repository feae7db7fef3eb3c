-- Gives each table of many_tables.sql ten more columns, and as many rows as lint samples.
ALTER TABLE users ADD email text UNIQUE, ADD uid uuid UNIQUE;
UPDATE users SET email = sub || '@example.test', uid = md5(sub)::uuid;

SELECT format('DELETE FROM t%s', n) FROM generate_series(1, 4) n \gexec
SELECT format('ALTER TABLE t%s ADD title text, ADD body text, ADD slug text, ADD contact text, ADD ref uuid,
                               ADD details jsonb, ADD amount bigint, ADD position int, ADD done boolean,
                               ADD created_at timestamptz', n),
       format($$INSERT INTO t%1$s
                SELECT g, NULL, NULL, 'A title ' || g, repeat('some words ', 20), 'slug-%1$s-' || g,
                       'c%1$s.' || g || '@example.test', md5('%1$s.' || g)::uuid,
                       jsonb_build_object('kind', 'plain', 'size', g), g * 100, g, false, now()
                FROM generate_series(1, 100) g$$, n)
FROM generate_series(1, :tables) n \gexec
VACUUM FREEZE ANALYZE;
