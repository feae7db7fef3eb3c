BEGIN;
SELECT no_plan();

CREATE TABLE users (id int PRIMARY KEY, sub text UNIQUE);
CREATE TABLE orders (user_id int REFERENCES users ON DELETE CASCADE);
INSERT INTO users VALUES (1, 'ann'), (2, 'bob'), (3, 'cy');
INSERT INTO orders VALUES (1), (2), (3);

SELECT lives_ok($$SELECT erasure.guard_subject('ann'), erasure.guard_workspace(1)$$, 'guards pass with no registration');
SELECT throws_ok($$SELECT erasure.erase_subject('ann', 'idempotency-key-0001')$$, 'RE006', 'erasure_misconfigured');

CREATE TABLE seen (subject text, orders bigint);
CREATE FUNCTION note(subject text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO seen SELECT subject, count(*) FROM orders;
  IF subject = 'cy' THEN RAISE division_by_zero; END IF;
END $$;
SELECT erasure.register_subject('users', 'sub', identity => 'retain', callback => 'note(text)');

SELECT throws_ok(format('SELECT erasure.erase_subject(%L, %L)', 'ann', key), 'RE002', 'erasure_idempotency_key_invalid', what)
FROM (VALUES (NULL, 'a NULL key'), (repeat('k', 15), 'a short key'), (repeat('k', 129), 'a long key'),
             ('a key with spaces in it', 'spaces'), (E'idempotency-key-0001\n', 'a line end'),
             ('idempotency-key-é001', 'a letter outside ASCII')) AS bad (key, what);

SELECT throws_ok(format('SELECT erasure.%s(%L)', function, value), code, NULL, format('%s(%L)', function, value))
FROM unnest(ARRAY['guard_subject', 'reject_fenced_subject', 'is_fenced', 'guard_workspace',
                  'workspace_accepts_writes']) AS function,
     (VALUES (NULL, '22004'), ('', '22023')) AS bad (value, code);

SELECT erasure.guard_subject('ann');
CREATE TABLE first AS SELECT erasure.erase_subject('ann', repeat('k', 16)) AS receipt;
SELECT is(receipt ->> 'status', 'completed', 'the receipt is completed at once') FROM first;
SELECT is_empty('SELECT 1 FROM erasure.jobs', 'and there is no job');
SELECT results_eq('SELECT user_id FROM orders ORDER BY 1', ARRAY[2, 3], 'only the subject''s rows go');
SELECT results_eq('TABLE seen', $$VALUES ('ann', 3::bigint)$$, 'the callback runs before rows go');

SELECT is(erasure.erase_subject('ann', repeat('k', 16)), receipt, 'a replay gets the same receipt') FROM first;
SELECT is(count(*), 1::bigint, 'and does nothing else') FROM seen;
SELECT throws_ok($$SELECT erasure.erase_subject('bob', repeat('k', 16))$$, 'RE003', 'erasure_idempotency_conflict');
SELECT throws_ok($$SELECT erasure.erase_subject('ann', repeat('k', 128))$$, 'RE001', 'profile_erased');

SELECT ok(erasure.is_fenced('ann') AND NOT erasure.is_fenced('bob') AND NOT erasure.is_fenced('Ann'), 'is_fenced');
SELECT throws_ok($$SELECT erasure.guard_subject('ann')$$, 'RE001', 'profile_erased', 'an earlier pass is forgotten');
SELECT throws_ok($$SELECT erasure.reject_fenced_subject('ann')$$, 'RE001', 'profile_erased');
SELECT throws_ok($$INSERT INTO users VALUES (9, 'ann')$$, 'RE001', 'profile_erased', 'an insert into the root');
SELECT throws_ok($$UPDATE users SET sub = 'ann' WHERE id = 2$$, 'RE001', 'profile_erased', 'a changed key');
SELECT hasnt_trigger('orders', 'ErasureGuard', 'a foreign key needs no guard');

SELECT is(erasure.erase_subject('nobody', 'idempotency-key-0002') ->> 'status', 'completed', 'a subject with no rows');
SELECT ok(erasure.is_fenced('nobody'), 'is fenced like any other');

SELECT throws_ok($$SELECT erasure.erase_subject('cy', 'idempotency-key-0003')$$, '22012', NULL, 'a callback fails');
SELECT ok(NOT erasure.is_fenced('cy') AND (SELECT count(*) = 2 FROM erasure.receipts)
          AND (SELECT count(*) = 2 FROM seen) AND (SELECT count(*) = 2 FROM orders), 'and leaves no trace');

CREATE TABLE hold AS SELECT erasure.place_hold(' Subject ', 'bob', 'a court order') AS id;
SELECT throws_ok($$SELECT erasure.erase_subject('bob', 'idempotency-key-0003')$$, 'RE004', 'erasure_blocked', 'a hold');
SELECT lives_ok('INSERT INTO orders VALUES (2)', 'does not stop writes');
SELECT erasure.release_hold(id), erasure.release_hold(id) FROM hold;
SELECT is(erasure.erase_subject('bob', 'idempotency-key-0003') ->> 'status', 'completed', 'and ends when released');

SELECT erasure.lift_fence('ann', 'erased by mistake');
SELECT lives_ok($$INSERT INTO users VALUES (1, 'ann')$$, 'lift_fence lets a subject back in');
SELECT ok(erasure.is_fenced('bob'), 'and no other');
SELECT results_eq('SELECT operation_id::text, reason, lifted_by FROM erasure.lifted_fences',
                  $$SELECT receipt ->> 'operationId', 'erased by mistake', current_user::text COLLATE "default" FROM first$$,
                  'and is recorded');
SELECT is(erasure.erase_subject('ann', 'idempotency-key-0004') ->> 'status', 'completed', 'who can be erased again');

CREATE ROLE fence_stranger;
GRANT INSERT ON users TO fence_stranger;
SET ROLE fence_stranger;
SELECT throws_ok($$SELECT erasure.erase_subject('cy', 'idempotency-key-0005')$$, '42501', NULL, 'erasing needs a grant');
SELECT lives_ok($$INSERT INTO users VALUES (10, 'dee')$$, 'a guard needs none');
SELECT throws_ok($$INSERT INTO users VALUES (11, 'bob')$$, 'RE001', 'profile_erased', 'and still refuses');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
