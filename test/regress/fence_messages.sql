-- What a caller reads when the fence, or an argument, says no.
\set SHOW_CONTEXT never
CREATE TABLE users (id bigint PRIMARY KEY, score float8 UNIQUE);
CREATE TABLE visits (user_id bigint);
INSERT INTO users VALUES (7), (8);

SELECT erasure.erase_subject(7, 'idempotency-key-0001');
SELECT erasure.register_subject('users', 'score', identity => 'retain');

SET erasure.secrets_dir = '/nonexistent';
SELECT erasure.register_subject('users', 'id', identity => 'retain');
RESET erasure.secrets_dir;

SELECT erasure.register_subject('users', 'id', identity => 'retain');
SELECT erasure.link('visits', 'user_id', 'users');

SET erasure.secrets_dir = '/nonexistent';
INSERT INTO visits VALUES (7);
RESET erasure.secrets_dir;

SELECT erasure.erase_subject(NULL, 'idempotency-key-0001');
SELECT erasure.erase_subject('', 'idempotency-key-0001');
SELECT erasure.erase_subject('seven', 'idempotency-key-0001');
SELECT erasure.erase_subject(repeat('7', 1025), 'idempotency-key-0001');
SELECT erasure.erase_subject(7, 'short');

SELECT erasure.erase_subject(7, 'idempotency-key-0001') ->> 'status' AS status;
SELECT erasure.erase_subject(8, 'idempotency-key-0001');
SELECT erasure.erase_subject(7, 'idempotency-key-0002');
SELECT erasure.guard_subject(7);
INSERT INTO visits VALUES (7);

BEGIN READ ONLY;
SELECT erasure.erase_subject(8, 'idempotency-key-0003');
ROLLBACK;

SELECT erasure.place_hold('subject', 7, 'a court order');
SELECT erasure.place_hold('subject', 8, ' ');
SELECT erasure.release_hold('00000000-0000-0000-0000-000000000000');
SELECT erasure.lift_fence(8, 'a mistake');
SELECT erasure.rotate_hash_key('hash_key_2');
SELECT erasure.rotate_hash_key('../hash_key');
SELECT erasure.rotate_hash_key('signing_key');
SELECT erasure.replay_ledger(ARRAY['{"hash": "00"}'::jsonb]);
SELECT erasure.reset_state('production');
