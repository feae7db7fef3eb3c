# A writer against an eraser. In no order, and at no isolation level, does a row outlive a completed receipt.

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

session writer
step w_committed { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT 1 AS snapshot; }
step w_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step w_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step w_visit { INSERT INTO visits VALUES ('ann'); }
step w_mail { INSERT INTO mail VALUES ('ann@example.invalid'); }
step w_order { INSERT INTO orders VALUES (1); }
step w_upsert { INSERT INTO users VALUES (1, 'ann') ON CONFLICT (sub) DO UPDATE SET email = NULL; }
step w_savepoint { SAVEPOINT s; }
step w_rollback_to { ROLLBACK TO s; }
step w_release { RELEASE s; }
step w_commit { COMMIT; }

# With a short deadlock_timeout it would give way and start again, if the writer were slow.
session eraser
setup { SET deadlock_timeout = '10min'; }
step e_committed { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT 1 AS snapshot; }
step e_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step e_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step e_erase { SELECT erasure.erase_subject('ann', 'idempotency-key-0001') ->> 'status' AS status; }
step e_commit { COMMIT; }
step e_rollback { ROLLBACK; }

session observer
step outcome { TABLE outcome; }

# The writer is first. The eraser waits, and then sweeps a row that its own snapshot cannot see.
permutation e_committed w_committed w_visit e_erase w_commit e_commit outcome
permutation e_repeatable w_repeatable w_visit e_erase w_commit e_commit outcome
permutation e_serializable w_serializable w_visit e_erase w_commit e_commit outcome
permutation e_committed w_committed w_mail e_erase w_commit e_commit outcome
permutation e_repeatable w_repeatable w_mail e_erase w_commit e_commit outcome
permutation e_serializable w_serializable w_mail e_erase w_commit e_commit outcome
permutation e_committed w_committed w_order e_erase w_commit e_commit outcome
permutation e_repeatable w_repeatable w_order e_erase w_commit e_commit outcome
permutation e_serializable w_serializable w_order e_erase w_commit e_commit outcome

# The eraser is first. The writer waits, and is refused.
permutation w_committed e_committed e_erase w_visit e_commit w_commit outcome
permutation w_repeatable e_repeatable e_erase w_visit e_commit w_commit outcome
permutation w_serializable e_serializable e_erase w_visit e_commit w_commit outcome
permutation w_committed e_committed e_erase w_mail e_commit w_commit outcome
permutation w_repeatable e_repeatable e_erase w_mail e_commit w_commit outcome
permutation w_serializable e_serializable e_erase w_mail e_commit w_commit outcome
permutation w_committed e_committed e_erase w_upsert e_commit w_commit outcome
permutation w_repeatable e_repeatable e_erase w_upsert e_commit w_commit outcome
permutation w_serializable e_serializable e_erase w_upsert e_commit w_commit outcome

# The writer's snapshot is older than the whole erasure, and still shows the root row.
permutation w_committed e_committed e_erase e_commit w_visit w_commit outcome
permutation w_repeatable e_repeatable e_erase e_commit w_visit w_commit outcome
permutation w_serializable e_serializable e_erase e_commit w_visit w_commit outcome
permutation w_committed e_committed e_erase e_commit w_mail w_commit outcome
permutation w_repeatable e_repeatable e_erase e_commit w_mail w_commit outcome
permutation w_serializable e_serializable e_erase e_commit w_mail w_commit outcome

# The eraser rolls back, and the writer goes on.
permutation w_committed e_committed e_erase w_visit e_rollback w_commit outcome
permutation w_repeatable e_repeatable e_erase w_visit e_rollback w_commit outcome
permutation w_serializable e_serializable e_erase w_visit e_rollback w_commit outcome

# A savepoint's rollback releases the lock, so the writer must look at the fence again.
permutation w_committed w_savepoint w_visit w_rollback_to e_committed e_erase e_commit w_visit w_commit outcome
permutation w_repeatable w_savepoint w_visit w_rollback_to e_repeatable e_erase e_commit w_visit w_commit outcome
permutation w_serializable w_savepoint w_visit w_rollback_to e_serializable e_erase e_commit w_visit w_commit outcome

# A released savepoint keeps the lock.
permutation w_committed w_savepoint w_visit w_release e_committed e_erase w_commit e_commit outcome
permutation w_repeatable w_savepoint w_visit w_release e_repeatable e_erase w_commit e_commit outcome
permutation w_serializable w_savepoint w_visit w_release e_serializable e_erase w_commit e_commit outcome
