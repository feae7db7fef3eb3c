BEGIN;
SELECT plan(18);

CREATE TEMP VIEW objects AS
  SELECT proname::text AS name, obj_description(oid, 'pg_proc') AS comment,
         has_function_privilege('public', oid, 'EXECUTE') AS public
  FROM pg_proc WHERE pronamespace = 'erasure'::regnamespace
  UNION ALL
  SELECT relname, obj_description(oid, 'pg_class'), EXISTS (SELECT FROM aclexplode(relacl) WHERE grantee = 0)
  FROM pg_class WHERE relnamespace = 'erasure'::regnamespace AND relkind IN ('r', 'v', 'S');

SELECT is_empty('SELECT name FROM objects WHERE comment IS NULL', 'every object has a comment');
SELECT is_empty($$SELECT name FROM objects WHERE name NOT IN (SELECT name FROM erasure.access_levels)
                  GROUP BY name HAVING NOT bool_or(comment LIKE 'Internal%')$$,
                'every object has its levels or is internal');
SELECT is_empty('SELECT name FROM erasure.access_levels EXCEPT SELECT name FROM objects',
                'every name in access_levels exists');
SELECT results_eq('SELECT name COLLATE "default" FROM objects WHERE public', $$VALUES ('guard_row')$$,
                  'PUBLIC has only the guard triggers'' function');
SELECT ok(NOT has_schema_privilege('public', 'erasure', 'USAGE'), 'PUBLIC cannot enter the schema');

CREATE TABLE users (sub text PRIMARY KEY);
SELECT erasure.register_subject('users', 'sub', 'retain');
CREATE ROLE tap_guard;
CREATE ROLE tap_app;
CREATE ROLE tap_monitor;
CREATE ROLE tap_admin;
SELECT erasure.grant_access(('tap_' || level)::regrole, ' ' || upper(level))
FROM unnest('{guard,app,monitor,admin,admin}'::text[]) level;
SELECT throws_ok($$SELECT erasure.grant_access('tap_app', 'root')$$, '22023', $$unknown access level 'root'$$);

CREATE FUNCTION pg_temp.read_all(role text, level text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  names text[] := ARRAY(SELECT name FROM erasure.access_levels
                        WHERE level = ANY (levels) AND to_regclass('erasure.' || name) IS NOT NULL);
  relation text;
BEGIN
  EXECUTE format('SET LOCAL ROLE %I', role);
  FOREACH relation IN ARRAY names LOOP
    EXECUTE format('SELECT count(t::text) FROM erasure.%I t', relation);
  END LOOP;
  RESET ROLE;
END $$;
SELECT lives_ok($$SELECT pg_temp.read_all('tap_monitor', 'monitor')$$, 'monitor reads its views');
SELECT lives_ok($$SELECT pg_temp.read_all('tap_admin', 'admin')$$, 'admin reads its views');

SET ROLE tap_guard;
SELECT lives_ok($$SELECT erasure.guard_subject('ann')$$, 'guard guards');
SELECT throws_ok($$SELECT erasure.erase_subject('ann', 'idempotency-key-ann')$$, '42501');

SET ROLE tap_app;
SELECT lives_ok($$SELECT erasure.status('ann', (erasure.erase_subject('ann', 'idempotency-key-ann') ->> 'operationId')::uuid),
                         erasure.find_operations('subject', 'ann')$$, 'app erases and looks up');
SELECT throws_ok($$SELECT erasure.lift_fence('ann', 'why not')$$, '42501');

SET ROLE tap_monitor;
SELECT throws_ok('TABLE erasure.jobs', '42501');
SELECT throws_ok($$SELECT erasure.is_fenced('ann')$$, '42501');

SET ROLE tap_admin;
SELECT lives_ok('SELECT erasure.dump_config(), erasure.lint(), erasure.export_ledger()', 'admin reads the set-up');
SELECT throws_ok($$SELECT erasure.adopt_services()$$, '42501');
SELECT throws_ok($$UPDATE erasure.jobs SET state = ''$$, '42501');

RESET ROLE;
SELECT erasure.revoke_access('tap_admin');
SELECT lives_ok('DROP ROLE tap_admin', 'revoke_access leaves the role no privilege');

SELECT finish();
ROLLBACK;
