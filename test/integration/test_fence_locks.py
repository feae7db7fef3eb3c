"""The fence's locks: bulk work, deadlocks, prepared transactions and holds."""

import pytest

from harness import raises
from support.fence import ERASE, USERS, VISITS, WORKSPACES, erase, is_fenced

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
OWN_LOCKS = "pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'"
MANY_VISITS = "INSERT INTO visits SELECT 'many_' || n FROM generate_series(1, 1000) n"


@pytest.fixture
def app(db):
    db.execute(USERS + VISITS)
    return db


def test_a_million_subjects_fit_the_lock_table(app):
    erase(app, "sub_ann")
    app.execute("DROP INDEX visits_sub_idx; BEGIN")
    with app.connection.cursor().copy("COPY visits FROM STDIN") as copy:
        copy.write("".join(f"bulk_{n}\n" for n in range(1_000_000)))
    assert app.count("visits") == 1_000_000
    assert app.count(OWN_LOCKS) < 64
    app.fails("RE001", "INSERT INTO visits VALUES ('sub_ann')")


def test_fifty_thousand_erasures_fit_the_lock_table(app):
    app.execute("INSERT INTO users SELECT n, 'bulk_' || n FROM generate_series(10, 50009) n; ANALYZE users")
    app.execute("BEGIN")
    app.execute("""SELECT count(erasure.erase_subject('bulk_' || n, 'idempotency-key-' || n))
                   FROM generate_series(10, 50009) n""")
    assert app.count(OWN_LOCKS) < 64
    app.execute("COMMIT")
    assert (app.count("users"), app.count("erasure.fences")) == (2, 50_000)


def test_an_eraser_waits_for_an_escalated_writer(app):
    writer, eraser = app.connect(), app.connect()
    writer.execute(f"BEGIN; {MANY_VISITS}")
    erasing = eraser.background(ERASE, "many_1000")
    app.wait_until_blocked(eraser)
    writer.execute("COMMIT")
    erasing.result()
    assert app.count("visits") == 999


def test_a_writer_waits_for_an_escalated_eraser(app):
    writer, eraser = app.connect(), app.connect()
    eraser.execute("BEGIN")
    eraser.execute(
        "SELECT erasure.erase_subject('many_' || n, 'idempotency-key-' || n) FROM generate_series(1, 99) n"
    )
    writing = writer.background("INSERT INTO visits VALUES ('many_99')")
    app.wait_until_blocked(writer)
    eraser.execute("COMMIT")
    with raises("RE001"):
        writing.result()


def test_unrelated_work_does_not_wait(app):
    eraser = app.connect()
    eraser.execute("BEGIN")
    erase(eraser, "sub_ann")
    app.execute("SET lock_timeout = '20s'")
    app.execute("INSERT INTO visits SELECT 'some_' || n FROM generate_series(1, 100) n")
    erase(app, "sub_bob")
    assert not is_fenced(app, "sub_ann")


def test_users_advisory_locks_are_apart(app):
    app.execute("BEGIN; SELECT erasure.guard_subject('sub_ann'); SELECT pg_advisory_unlock_all()")
    high, low = app.row(f"SELECT classid::int, objid::int FROM {OWN_LOCKS}")
    other = app.connect()
    assert other.value("SELECT pg_try_advisory_lock(%s, %s)", high, low)
    assert other.value("SELECT pg_try_advisory_lock(%s)", high << 32 | low & 0xFFFFFFFF)


def test_the_eraser_gives_way_to_a_writer_that_holds_its_row(app):
    app.execute("CREATE TABLE orders (user_id int REFERENCES users ON DELETE CASCADE)")
    writer, eraser = app.connect(), app.connect()
    writer.execute("SET deadlock_timeout = '10min'; BEGIN; INSERT INTO orders VALUES (1)")
    # Its three tries at giving way must outlast a stall of the writer.
    eraser.execute("SET deadlock_timeout = '4s'")
    erasing = eraser.background(ERASE, "sub_ann")
    app.wait_until_blocked(eraser)
    writer.execute("INSERT INTO visits VALUES ('sub_ann'); COMMIT")
    assert erasing.result()["status"] == "completed"
    assert (app.count("orders"), app.count("visits")) == (0, 0)


@pytest.mark.parametrize(
    ("call", "first", "second"),
    [
        ("reset_state(current_database()::text)", "TABLE erasure.jobs", "TABLE erasure.receipts"),
        (
            "replay_ledger(ARRAY(SELECT erasure.export_ledger()))",
            "SELECT erasure.guard_workspace('acme')",
            "SELECT erasure.guard_subject('sub_bob')",
        ),
    ],
    ids=["reset_state", "replay_ledger"],
)
def test_a_call_that_locks_everything_gives_way(app, call, first, second):
    app.execute(WORKSPACES)
    erase(app, "sub_ann")
    other, admin = app.connect(), app.connect()
    other.execute(f"SET deadlock_timeout = '10min'; BEGIN; {first}")
    admin.execute("SET deadlock_timeout = '4s'")
    calling = admin.background(f"SELECT erasure.{call}")
    app.wait_until_blocked(admin)
    other.execute(f"{second}; COMMIT")
    calling.result()
    assert is_fenced(app, "sub_ann") == call.startswith("replay")


def test_reset_state_locks_no_table_while_it_waits_for_the_worker(app):
    app.execute("""
        CREATE TABLE go ();
        CREATE FUNCTION forget(key text, operation text, batch_size int) RETURNS text LANGUAGE plpgsql AS $$
        BEGIN
          PERFORM pg_advisory_xact_lock(7);
          WHILE NOT EXISTS (SELECT FROM public.go) LOOP PERFORM pg_sleep(0.01); END LOOP;
          RETURN 'done';
        END $$;
        SELECT erasure.register_participant('module', 'subject', purge => 'forget(text, text, int)')""")
    app.execute(ERASE, "sub_ann")
    here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    app.wait_for(f"SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND {here}")
    admin = app.connect()
    resetting = admin.background("SELECT erasure.reset_state(%s)", app.name)
    locks = app.wait_for(
        "SELECT array_agg(locktype || ' ' || mode) FROM pg_locks WHERE pid = %s HAVING NOT bool_and(granted)",
        admin.pid,
    )
    assert "relation AccessExclusiveLock" not in locks
    app.execute("INSERT INTO go DEFAULT VALUES")
    resetting.result()
    assert app.count("erasure.receipts") == 0


def test_two_erasures_that_deadlock_both_complete(app):
    app.execute("""
        CREATE TABLE likes (a int REFERENCES users ON DELETE CASCADE, b int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE totals (id int, n int);
        INSERT INTO likes VALUES (1, 2), (2, 1);
        INSERT INTO totals VALUES (1, 0), (2, 0);
        CREATE FUNCTION cross_over(sub text) RETURNS void LANGUAGE plpgsql AS $$
        DECLARE own int := CASE sub WHEN 'sub_ann' THEN 1 ELSE 2 END;
        BEGIN
          UPDATE totals SET n = n + 1 WHERE id = own;
          PERFORM pg_advisory_xact_lock_shared(1);
          UPDATE totals SET n = n + 1 WHERE id = 3 - own;
        END $$;
        SELECT erasure.register_subject('users', 'sub', identity => 'retain', callback => 'cross_over(text)');
        SELECT pg_advisory_lock(1)""")
    erasures = []
    for subject in ["sub_ann", "sub_bob"]:
        session = app.connect()
        session.execute("SET deadlock_timeout = '4s'")
        erasures.append(session.background(ERASE, subject))
        app.wait_until_blocked(session)
    app.execute("SELECT pg_advisory_unlock(1)")
    assert [erasure.result()["status"] for erasure in erasures] == ["completed", "completed"]
    assert app.column("SELECT n FROM totals") == [2, 2]
    assert app.count("likes") == 0


def test_the_callers_lock_timeout_is_honoured(app):
    app.execute("BEGIN; SELECT erasure.guard_subject('sub_ann')")
    eraser = app.connect()
    eraser.execute("SET lock_timeout = '50ms'")
    eraser.fails("55P03", ERASE, "sub_ann")
    erase(eraser, "sub_bob")
    assert eraser.value("SHOW lock_timeout") == "50ms"


def test_a_prepared_writer_keeps_its_lock_and_its_session_forgets(app):
    writer, eraser = app.connect(), app.connect()
    writer.execute(f"BEGIN; INSERT INTO visits VALUES ('sub_ann'); PREPARE TRANSACTION '{app.name}'")
    erasing = eraser.background(ERASE, "sub_ann")
    app.wait_until_blocked(eraser)
    app.execute(f"COMMIT PREPARED '{app.name}'")
    erasing.result()
    assert app.count("visits") == 0
    writer.fails("RE001", "INSERT INTO visits VALUES ('sub_ann')")


def test_one_key_for_two_subjects_at_once(app):
    first, second = app.connect(), app.connect()
    first.execute("BEGIN")
    erase(first, "sub_ann", "idempotency-key-0001")
    racing = second.background("SELECT erasure.erase_subject('sub_bob', 'idempotency-key-0001')")
    app.wait_until_blocked(second)
    first.execute("COMMIT")
    with raises("RE003"):
        racing.result()
    assert app.column("SELECT sub FROM users") == ["sub_bob"]


@pytest.mark.parametrize("level", LEVELS)
def test_a_hold_that_wins_the_race_blocks(app, level):
    lawyer, eraser = app.connect(), app.connect()
    lawyer.execute("BEGIN; SELECT erasure.place_hold('subject', 'sub_ann', 'a court order')")
    eraser.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    erasing = eraser.background(ERASE, "sub_ann")
    app.wait_until_blocked(eraser)
    lawyer.execute("COMMIT")
    with raises("RE004", "hold"):
        erasing.result()
    assert app.count("users") == 2


@pytest.mark.parametrize("level", LEVELS)
def test_a_hold_that_loses_the_race_is_refused(app, level):
    lawyer, eraser = app.connect(), app.connect()
    lawyer.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    eraser.execute("BEGIN")
    erase(eraser, "sub_ann")
    holding = lawyer.background("SELECT erasure.place_hold('subject', 'sub_ann', 'a court order')")
    app.wait_until_blocked(lawyer)
    eraser.execute("COMMIT")
    with raises("RE001"):
        holding.result()


def test_a_hold_halts_an_erasure_in_batches(plain_db):
    db = plain_db
    db.execute(USERS + VISITS + "INSERT INTO visits VALUES ('sub_ann')")
    db.execute("SELECT erasure.erase_subject('sub_ann', 'idempotency-key-0001', in_batches => true)")
    db.fails("RE001", "INSERT INTO visits VALUES ('sub_ann')")
    db.fails("RE004", "SELECT erasure.lift_fence('sub_ann', 'too early')")
    hold = db.value("SELECT erasure.place_hold('subject', 'sub_ann', 'a court order')")
    db.execute("CALL erasure.run_due()")
    assert str(hold) in db.value("SELECT blocked_reason FROM erasure.operations")
    assert db.count("visits") == 1

    db.execute("SELECT erasure.release_hold(%s), erasure.retry(operation_id) FROM erasure.operations", hold)
    db.execute("CALL erasure.run_due()")
    assert (db.value("SELECT status FROM erasure.operations"), db.count("visits")) == ("completed", 0)


def test_a_purge_waits_for_the_writers_of_a_subject_that_it_deletes(db):
    db.execute(f"""{USERS}{VISITS}{WORKSPACES}
        ALTER TABLE users ADD workspace_id int REFERENCES workspaces;
        UPDATE users SET workspace_id = id;
        SELECT erasure.set_rule('workspace', 'users', 'workspace_id', 'delete')""")
    writer = db.connect()
    writer.execute("BEGIN; INSERT INTO visits VALUES ('sub_ann'), ('sub_bob')")
    db.execute("SELECT erasure.delete_workspace('acme', 'idempotency-key-0001')")
    db.wait_for("SELECT count(*) FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))", writer.pid)
    writer.execute("COMMIT")
    db.wait_for("SELECT erasure.workspace_state('acme') = 'deleted'")
    assert db.column("SELECT sub FROM visits") == ["sub_bob"]
    assert is_fenced(db, "sub_ann")
