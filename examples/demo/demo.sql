-- Run by `make demo`.
\set ON_ERROR_STOP on
\pset pager off
\pset footer off
\pset null '(null)'
\ir schema.sql

\echo '\n== A small forum\n'
TABLE users \; TABLE posts \; TABLE comments;

\echo '== Set up, and erase Alice\n'
\set ECHO queries
CREATE EXTENSION erasure;
SELECT erasure.register_subject('users', 'sub', identity => 'retain') \g /dev/null
SELECT erasure.erase_subject('user_alice', 'demo-request-0001') AS receipt;
\set ECHO none

\echo '== Her post and its comment are gone; her comment on Bob''s post has no author\n'
TABLE users \; TABLE posts \; TABLE comments;

\echo '== Her token is still valid, but no client can write her again\n'
\set ECHO queries
\set ON_ERROR_STOP off
\set VERBOSITY terse
INSERT INTO users VALUES (3, 'user_alice', 'Alice');
\set ON_ERROR_STOP on
\set ECHO none

SELECT :'SQLSTATE' <> 'RE001' AS accepted \gset
\if :accepted
  DO $$ BEGIN RAISE 'the write was not refused with RE001'; END $$;
\endif
