-- :tables tables with two foreign keys each. Four refer to users and hold rows, so an erasure reaches
-- their keys and those of the 16 tables below them, however many more tables hang further down.
CREATE TABLE users (id bigint PRIMARY KEY, sub text NOT NULL UNIQUE);
CREATE TABLE kinds (id bigint PRIMARY KEY);
INSERT INTO users SELECT g, 'user_' || g FROM generate_series(1, 5000) g;

SELECT format('CREATE TABLE t%s (id bigint PRIMARY KEY, parent_id bigint REFERENCES %s ON DELETE CASCADE,
                                 other_id bigint REFERENCES %s ON DELETE SET NULL)',
              n,
              CASE WHEN n <= 4 THEN 'users' ELSE 't' || (n - 1) / 4 END,
              CASE WHEN n <= 20 THEN 'kinds' ELSE 't' || 5 + abs(hashint4(n)) % (n - 5) END),
       format('CREATE INDEX ON t%s (parent_id)', n),
       format('CREATE INDEX ON t%s (other_id)', n)
FROM generate_series(1, :tables) n \gexec

SELECT format('INSERT INTO t%s SELECT id, id FROM users', n) FROM generate_series(1, 4) n \gexec
VACUUM FREEZE ANALYZE;
