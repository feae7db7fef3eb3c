# Two requests each guard the subject and then erase it. Both get an answer, and neither a deadlock.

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

# With a short deadlock_timeout a caller would give way and queue again, and the order would vary.
session first
setup { SET deadlock_timeout = '10min'; }
step a_committed { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT 1 AS snapshot; }
step a_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step a_guard { SELECT erasure.guard_subject('ann'); }
step a_erase { SELECT erasure.erase_subject('ann', 'idempotency-key-0001') ->> 'status' AS status; }
step a_commit { COMMIT; }

session second
setup { SET deadlock_timeout = '10min'; }
step b_committed { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT 1 AS snapshot; }
step b_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step b_guard { SELECT erasure.guard_subject('ann'); }
step b_visit { INSERT INTO visits VALUES ('ann'); }
step b_same_key { SELECT erasure.erase_subject('ann', 'idempotency-key-0001') ->> 'status' AS status; }
step b_other_key { SELECT erasure.erase_subject('ann', 'idempotency-key-0002') ->> 'status' AS status; }
step b_savepoint { SAVEPOINT s; }
step b_rollback_to { ROLLBACK TO s; }
step b_commit { COMMIT; }

session observer
step outcome { TABLE outcome; }

# With one key, both get the receipt.
permutation a_committed b_committed a_guard b_guard a_erase b_same_key a_commit b_commit outcome
permutation a_repeatable b_repeatable a_guard b_guard a_erase b_same_key a_commit b_commit outcome
permutation a_serializable b_serializable a_guard b_guard a_erase b_same_key a_commit b_commit outcome

# With two, the second is told that the subject is erased.
permutation a_committed b_committed a_guard b_guard a_erase b_other_key a_commit b_commit outcome
permutation a_repeatable b_repeatable a_guard b_guard a_erase b_other_key a_commit b_commit outcome
permutation a_serializable b_serializable a_guard b_guard a_erase b_other_key a_commit b_commit outcome

# The second has written a row that the first could not see. It cannot commit, even if it catches the error.
permutation a_committed b_committed a_guard b_visit b_savepoint a_erase b_same_key a_commit b_rollback_to b_commit outcome
permutation a_repeatable b_repeatable a_guard b_visit b_savepoint a_erase b_same_key a_commit b_rollback_to b_commit outcome
permutation a_serializable b_serializable a_guard b_visit b_savepoint a_erase b_same_key a_commit b_rollback_to b_commit outcome
