-- Nothing here commits, so no worker sees these jobs.
BEGIN;
SET client_min_messages = error;
SELECT plan(33);

CREATE TABLE users (sub text PRIMARY KEY);
INSERT INTO users VALUES ('ann'), ('bob');

SELECT throws_ok($$SELECT erasure.add_service('idp', 'clerk', '{"url": "https://127.0.0.1:1", "secret": "k", "x": 1}')$$,
                 '22023', NULL, 'an unknown setting is refused');
SELECT throws_ok($$SELECT erasure.add_service('idp', 'clerk', '{"url": "https://127.0.0.1:1", "secret": "hash_key"}')$$,
                 '22023', NULL, 'no service gets the hash key');
SELECT throws_ok($$SELECT erasure.add_service('', 'clerk', '{"url": "https://127.0.0.1:1", "secret": "k"}')$$,
                 '22023', 'invalid name for a service');
SELECT throws_ok($$SELECT erasure.probe('idp')$$, '42704', 'service "idp" does not exist');

SELECT erasure.add_service('idp', 'workos', '{"url": "https://127.0.0.1:1", "secret": "k"}');
SELECT erasure.add_service(' idp ', ' Clerk', '{"url": "https://127.0.0.1:1", "secret": "absent"}');
SELECT results_eq('SELECT name, kind, adopted FROM erasure.services', $$VALUES ('idp', 'clerk', true)$$,
                  'a second add_service replaces the first');
SELECT is(erasure.probe('idp') - 'detail',
          '{"service": "idp", "kind": "clerk", "ok": false, "reachable": null, "authorised": null,
            "error": "secret_missing"}', 'probe says why it could not ask');

SELECT erasure.register_subject('users', 'sub', 'delete', 'idp');
SELECT throws_ok($$SELECT erasure.drop_service('idp')$$, '2BP01', 'service "idp" is in use');
SELECT throws_ok($$SELECT erasure.add_service('idp', 'meilisearch', '{"url": "https://127.0.0.1:1", "secret": "k"}')$$,
                 '22023', 'service "idp" is in use as a clerk service');
SELECT ok(EXISTS (SELECT FROM erasure.dump_config() line WHERE line LIKE '%add_service(''idp'', ''clerk''%'),
          'dump_config has the service');

SELECT erasure.erase_subject('ann', 'idempotency-key-ann') ->> 'operationId' AS ann \gset
SELECT is(erasure.status('ann', :'ann'), jsonb_build_object('status', 'pending', 'operationId', :'ann'),
          'status gives the receipt');
SELECT is(erasure.status('bob', :'ann'), NULL, 'status hides a foreign operation');
SELECT is(erasure.status('ann', gen_random_uuid()), NULL, 'status of an unknown operation');
SELECT throws_ok(format('SELECT erasure.status(NULL::text, %L)', :'ann'), '22004');
SELECT is(erasure.http_status(erasure.status('ann', :'ann')), 202, 'pending is 202');
SELECT is(erasure.wait_for(gen_random_uuid()), NULL, 'wait_for an unknown operation');
SELECT throws_ok(format($$SELECT erasure.wait_for(%L, '-1 s')$$, :'ann'), '22023');
SELECT throws_ok('SELECT erasure.retry(gen_random_uuid())', '42704');

SELECT results_eq('SELECT kind, status, key FROM erasure.jobs', $$VALUES ('identity.account.delete', 'pending', 'ann')$$,
                  'the erasure queued a job');
SELECT results_eq($$SELECT scope, kind, status, attempts, rows_deleted FROM erasure.find_operations(' Subject', 'ann')$$,
                  $$VALUES ('subject', 'erase', 'pending', 0, 1::bigint)$$, 'find_operations');
SELECT is_empty($$SELECT * FROM erasure.find_operations('subject', 'bob')$$, 'none for a live subject');
SELECT results_eq('SELECT failed, blocked, overdue, oldest_pending IS NULL FROM erasure.health',
                  'VALUES (0::bigint, 0::bigint, 0::bigint, false)', 'health with one pending job');
UPDATE erasure.jobs SET run_at = now() - interval '6 min';
SELECT is((SELECT overdue FROM erasure.health), 1::bigint, 'a job that nothing takes is overdue');

SELECT throws_ok('DELETE FROM erasure.jobs', '55000', 'an unfinished job cannot be deleted');
SELECT throws_ok($$UPDATE erasure.jobs SET key = 'bob'$$, '55000', 'a job cannot be given other work');
SELECT throws_ok($$UPDATE erasure.receipts SET status = 'completed'$$, '55000');
SELECT throws_ok(format($$SELECT erasure.resolve(%L, 'done')$$, :'ann'), '55000');

UPDATE erasure.jobs SET status = 'failed';
SELECT is(erasure.status('ann', :'ann') ->> 'status', 'failed', 'the receipt follows its job');
SELECT is(erasure.resolve(:'ann', 'deleted in the dashboard') ->> 'status', 'completed', 'resolve completes it');
SELECT is(erasure.http_status(erasure.status('ann', :'ann')), 200, 'completed is 200');
SELECT is((erasure.status('ann', :'ann') ->> 'completedAt')::timestamptz, (SELECT completed_at FROM erasure.operations),
          'completedAt is the stored time');
SELECT matches(erasure.status('ann', :'ann') ->> 'completedAt', '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$');
SELECT throws_ok('DELETE FROM erasure.receipts', '55000', 'a receipt cannot be changed or deleted');

SELECT erasure.register_subject('users', 'sub', 'retain');
SELECT erasure.drop_service('idp'), erasure.drop_service('idp');
SELECT is_empty('TABLE erasure.services', 'drop_service can be repeated');

SELECT finish();
ROLLBACK;
