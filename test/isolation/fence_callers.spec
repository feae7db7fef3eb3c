# Eight callers with one idempotency key make one operation, and all get its receipt.

setup
{
  CREATE TABLE users (id int PRIMARY KEY, sub text UNIQUE, email text);
  CREATE TABLE orders (user_id int REFERENCES users ON DELETE CASCADE);
  CREATE TABLE visits (sub text);
  CREATE TABLE mail (recipient text);
  INSERT INTO users VALUES (1, 'ann', 'ann@example.invalid');
  DO $$ BEGIN
    PERFORM erasure.register_subject('users', 'sub', identity => 'retain');
    PERFORM erasure.link('visits', 'sub', 'users', 'sub');
    PERFORM erasure.link('mail', 'recipient', 'users', 'email');
  END $$;
  CREATE VIEW outcome AS SELECT
    (SELECT count(*) FROM erasure.receipts WHERE status = 'completed') AS receipts,
    (SELECT count(*) FROM (SELECT FROM users UNION ALL SELECT FROM orders
                           UNION ALL SELECT FROM visits UNION ALL SELECT FROM mail) r) AS rows_left;
}

teardown
{
  DROP VIEW outcome;
  DO $$ BEGIN PERFORM erasure.reset_state(current_database()::text); END $$;
  DELETE FROM erasure.link_entries;
  DELETE FROM erasure.root_entries;
  DROP TABLE users, orders, visits, mail;
}

session caller1
step c1_committed { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT 1 AS snapshot; }
step c1_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step c1_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step c1 { SELECT erasure.erase_subject('ann', 'idempotency-key-0001') ->> 'status' AS status; }
step c1_commit { COMMIT; }

# The others take the levels in turn. A long deadlock_timeout keeps each in its place in the queue.
session caller2
setup { SET deadlock_timeout = '10min'; SET default_transaction_isolation = 'serializable'; }
step c2 { SELECT erasure.erase_subject('ann', 'idempotency-key-0001') ->> 'status' AS status; }

session caller3
setup { SET deadlock_timeout = '10min'; SET default_transaction_isolation = 'read committed'; }
step c3 { SELECT erasure.erase_subject('ann', 'idempotency-key-0001') ->> 'status' AS status; }

session caller4
setup { SET deadlock_timeout = '10min'; SET default_transaction_isolation = 'repeatable read'; }
step c4 { SELECT erasure.erase_subject('ann', 'idempotency-key-0001') ->> 'status' AS status; }

session caller5
setup { SET deadlock_timeout = '10min'; SET default_transaction_isolation = 'serializable'; }
step c5 { SELECT erasure.erase_subject('ann', 'idempotency-key-0001') ->> 'status' AS status; }

session caller6
setup { SET deadlock_timeout = '10min'; SET default_transaction_isolation = 'read committed'; }
step c6 { SELECT erasure.erase_subject('ann', 'idempotency-key-0001') ->> 'status' AS status; }

session caller7
setup { SET deadlock_timeout = '10min'; SET default_transaction_isolation = 'repeatable read'; }
step c7 { SELECT erasure.erase_subject('ann', 'idempotency-key-0001') ->> 'status' AS status; }

session caller8
setup { SET deadlock_timeout = '10min'; SET default_transaction_isolation = 'serializable'; }
step c8 { SELECT erasure.erase_subject('ann', 'idempotency-key-0001') ->> 'status' AS status; }

session observer
step outcome { TABLE outcome; }

# The first commits while seven wait.
permutation c1_committed c1 c2 c3 c4 c5 c6 c7 c8 c1_commit outcome
permutation c1_repeatable c1 c2 c3 c4 c5 c6 c7 c8 c1_commit outcome
permutation c1_serializable c1 c2 c3 c4 c5 c6 c7 c8 c1_commit outcome
