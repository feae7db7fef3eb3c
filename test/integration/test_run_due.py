"""Who runs the steps of purges, and under which conditions: the worker, run_due and pg_cron."""

import re

import pytest

from harness import wait_until
from services.standin import Provider
from services.standin_s3 import ObjectStore
from support.jobs import (
    Accounts,
    add_participant,
    complete,
    create_workspaces,
    delete_workspace,
    health,
    operation,
    reach,
    set_for_database,
)
from support.lifecycle import TRACKER, add_store, delete


def slow_down_deletes(db, seconds):
    db.execute(f"""
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN PERFORM pg_sleep({seconds}); RETURN OLD; END';
        CREATE TRIGGER dawdle BEFORE DELETE ON items FOR EACH ROW WHEN (OLD.workspace = 1) EXECUTE FUNCTION dawdle()""")


def run_due_until(db, query, budget="50 s"):
    wait_until(lambda: db.execute("CALL erasure.run_due(%s)", budget) and db.value(query), message=query)


def run_schedule_now(cron_db, job):
    """pg_cron 1.4 ticks once a minute, but runs an @reboot job as soon as it starts."""
    cron_db.execute("SELECT cron.alter_job(%s, schedule => '@reboot')", job)
    cron_db.cluster.restart()


@pytest.mark.parametrize(
    ("name", "preload", "cron_workers"),
    [("app", False, "off"), ("other", False, "on"), ("other", True, "off")],
)
def test_pg_cron_does_the_work(new_cluster, name, preload, cron_workers):
    cluster = new_cluster({"cron.use_background_workers": cron_workers}, preload=preload, cron=True)
    cron_db = cluster.create_database("app", extension=name == "app")
    db = cron_db if name == "app" else cluster.create_database(name)
    db.fails("55000", "SELECT erasure.schedule()", match='not installed in database "app"')
    cron_db.execute("CREATE EXTENSION pg_cron")
    db.fails("22023", "SELECT erasure.schedule('now and then')", match="invalid schedule")

    job = db.value("SELECT erasure.schedule()")
    assert db.value("SELECT erasure.schedule('0 3 1 1 *')") == job
    assert cron_db.rows("SELECT schedule, database FROM cron.job") == [("0 3 1 1 *", name)]

    with Provider("clerk") as provider:
        create_workspaces(db, 20000, 5)
        # The restart may repeat the call, and Clerk's "not found" counts only for an id of its own form.
        operations = [Accounts(db, provider).erase("user_ann"), delete_workspace(db, 1)]
        assert not any("nothing will run" in notice for notice in db.notices)
        run_schedule_now(cron_db, job)
        for started in operations:
            complete(db, started)
        assert (db.count("items"), provider.accounts) == (5, set())
    cron_db.wait_for("SELECT bool_or(status = 'succeeded') FROM cron.job_run_details")

    assert [db.value("SELECT erasure.unschedule()") for _ in range(2)] == [True, False]
    assert cron_db.count("cron.job") == 0


def test_registration_says_when_nothing_will_run_jobs(plain_db, db):
    for database in [plain_db, db]:
        create_workspaces(database)
    assert "shared_preload_libraries" in plain_db.notices[-1]
    assert not db.notices
    assert not health(plain_db)["worker_alive"]
    plain_db.fails("55000", "SELECT erasure.schedule()", match="pg_cron is not loaded")


def test_a_setting_confines_purges_to_scheduled_runs(db):
    set_for_database(db, purge_in_worker="off")
    create_workspaces(db, 100, 0)
    assert "purge_in_worker" in db.notices[-1]
    add_participant(db, "RETURN 'done';")
    deleted = delete_workspace(db, 1)
    complete(db, db.value("SELECT erasure.provision_workspace('2') ->> 'operationId'"))
    assert (db.count("items"), operation(db, deleted)["attempts"]) == (100, 0)
    db.execute("CALL erasure.run_due()")
    assert (db.count("items"), operation(db, deleted)["status"]) == (0, "completed")


def test_the_worker_and_run_due_share_a_purge(db):
    set_for_database(db, batch_time="5ms")
    create_workspaces(db, 30000, 7)
    deleted = delete_workspace(db, 1)
    while operation(db, deleted)["status"] == "pending":
        db.execute("CALL erasure.run_due('20 ms')")
    assert (operation(db, deleted)["rows_deleted"], db.count("items")) == (30001, 7)


def test_run_due_keeps_to_its_budget_and_leaves_the_session_as_it_was(plain_db):
    db = plain_db
    create_workspaces(db, 100000)
    slow_down_deletes(db, 0.001)
    deleted = delete_workspace(db, 1)
    db.execute("SET default_transaction_isolation = serializable; SET lock_timeout = '7s'")
    run = "DO $$ BEGIN CALL erasure.run_due('300 ms'); PERFORM count(*) FROM items; END $$"
    wait_until(lambda: db.execute(run) and db.count("items") < 100000)
    # Each row sleeps for a millisecond, so no machine gets this far in the time.
    assert db.count("items") > 99000
    assert db.row("SELECT status, attempts FROM erasure.jobs WHERE operation_id = %s", deleted) == (
        "pending",
        0,
    )
    assert db.value("SHOW lock_timeout") == "7s"
    db.fails("22023", "CALL erasure.run_due('-1 s')")
    db.execute("BEGIN")
    db.fails("2D000", "CALL erasure.run_due()")


def test_each_run_deletes_rows_however_long_the_search_for_them(plain_db):
    db = plain_db
    create_workspaces(db, 3, 100000)
    # No machine scans the table within a batch.
    db.execute("DROP INDEX items_workspace_idx; SET erasure.batch_time = '1ms'")
    deleted = delete_workspace(db, 1)
    for _ in range(10):
        db.execute("CALL erasure.run_due('0 s')")
    assert (operation(db, deleted)["status"], db.count("items")) == ("completed", 100000)


def test_each_run_reaches_every_table_of_every_retention_policy(plain_db):
    plain_db.execute("""
        CREATE TABLE a AS SELECT 1 AS id;
        CREATE TABLE b AS SELECT 1 AS id;
        CREATE TABLE heir () INHERITS (b);
        INSERT INTO heir VALUES (1);
        SELECT erasure.add_retention_policy('a', 'a', 'true'), erasure.add_retention_policy('b', 'b', 'true')""")
    plain_db.execute("CALL erasure.run_due('0 s')")
    assert plain_db.rows("TABLE a UNION ALL TABLE b") == []


def test_more_purges_than_the_worker_remembers_all_end(db):
    set_for_database(db, batch_time="1ms", purge_share="1")
    create_workspaces(db, 30000)
    db.execute("""
        DROP INDEX items_workspace_idx;
        INSERT INTO workspaces SELECT generate_series(2, 271);
        INSERT INTO items (workspace) SELECT generate_series(2, 271);
        SELECT erasure.delete_workspace(id::text, 'idempotency-key-' || id) FROM workspaces WHERE id > 1""")
    db.wait_for("SELECT count(*) = 30000 FROM items")


@pytest.mark.parametrize(
    "work",
    [
        """CREATE TABLE notes AS SELECT 1 AS workspace;
           SELECT erasure.link('notes', 'workspace', 'workspaces', condition => 'is_slowly_true()');
           SELECT erasure.delete_workspace(1, 'idempotency-key-1')""",
        """CREATE TABLE notes AS SELECT 1 AS id;
           SELECT erasure.add_retention_policy('first', 'items', 'NOT is_slowly_true()'),
                  erasure.add_retention_policy('second', 'notes', 'true')""",
    ],
    ids=["purge", "policies"],
)
def test_a_worker_that_must_give_up_its_seat_makes_progress_first(new_cluster, work):
    db = new_cluster({"erasure.max_workers": "1", "erasure.poll_interval": "100ms"}).create_database()
    create_workspaces(db, 1)
    # Longer than a worker stays while another waits.
    db.execute(f"""
        CREATE FUNCTION is_slowly_true() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
          IF pg_backend_pid() <> {db.pid} THEN PERFORM pg_sleep(2.1); END IF;
          RETURN true;
        END $$;
        {work}""")
    db.wait_for("SELECT count(*) = 0 FROM notes")


def test_small_work_does_not_wait_behind_a_long_purge(db):
    create_workspaces(db, 200000, 10)
    slow_down_deletes(db, 0.001)
    long_purge = delete_workspace(db, 1)
    reach(db, long_purge, "rows_deleted > 0")
    with Provider("clerk") as provider:
        complete(db, Accounts(db, provider).erase("ann"))
    complete(db, delete_workspace(db, 2))
    assert operation(db, long_purge)["status"] == "pending"


@pytest.mark.parametrize("database", ["db", "plain_db"])
def test_a_hanging_step_times_out_its_own_operation_only(request, database):
    db = request.getfixturevalue(database)
    set_for_database(db, step_timeout="1s", retry_delay="10ms")
    create_workspaces(db, 10, 10)
    add_participant(db, "IF key = '1' THEN PERFORM pg_sleep(1000); END IF; RETURN 'done';")
    with db.connection.transaction():
        hanging, other = delete_workspace(db, 1), delete_workspace(db, 2)
        # The other keeps its attempts, because a stall can time out any step.
        db.execute("UPDATE erasure.jobs SET max_attempts = 1 WHERE operation_id = %s", hanging)
    if database == "plain_db":
        run_due_until(db, "SELECT bool_and(status <> 'pending') FROM erasure.operations")
    complete(db, other)
    assert reach(db, hanging, "status = 'failed'")["last_error"].startswith("timeout")
    assert set(re.findall(rf"{other} will be retried: (\w+)", db.cluster.log())) <= {"timeout"}


def test_a_cancel_ends_run_due_and_frees_its_job(plain_db):
    db = plain_db
    create_workspaces(db, 10)
    add_participant(db, "PERFORM pg_sleep(1000); RETURN 'done';")
    delete_workspace(db, 1)
    session = db.connect()
    run = session.background("CALL erasure.run_due()")
    db.wait_for(
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid = %s AND wait_event = 'PgSleep'",
        session.pid,
    )
    assert run.exception().sqlstate == "57014"
    assert db.value("SELECT status FROM erasure.jobs") == "pending"


def test_a_step_that_ends_its_process_uses_up_its_attempts(db):
    create_workspaces(db, 10)
    db.execute("SELECT erasure.register_workspace('workspaces', 'id', max_attempts => 2)")
    add_participant(
        db, "PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(10); RETURN 'done';"
    )
    failed = reach(db, delete_workspace(db, 1), "status = 'failed'")
    assert (failed["attempts"], failed["last_error"].split(":")[0]) == (2, "lease_expired")


def test_a_held_lock_costs_a_purge_no_attempt(db):
    create_workspaces(db, 10)
    db.execute("SELECT erasure.register_workspace('workspaces', 'id', max_attempts => 1)")
    holder = db.connect()
    holder.execute("BEGIN; SELECT FROM items FOR UPDATE")
    deleted = delete_workspace(db, 1)
    assert reach(db, deleted, "last_error LIKE '55P03%%'")["status"] == "pending"
    holder.execute("COMMIT")
    complete(db, deleted)


def test_a_deferred_trigger_never_runs_as_the_workers_superuser(db):
    owner = db.create_role("owner")
    db.execute(f"GRANT CREATE ON SCHEMA public TO {owner}; SELECT erasure.grant_access('{owner}', 'admin')")
    session = db.connect(owner)
    create_workspaces(session, 3)
    session.execute("""
        CREATE TABLE seen (role name);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO public.seen VALUES (current_user); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER note AFTER DELETE ON items INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()""")
    complete(db, delete_workspace(session, 1))
    assert db.column("SELECT role FROM seen") == [owner] * 3


def test_an_errors_text_reaches_no_view_or_log_when_it_may_name_a_subject(db):
    db.execute("""
        CREATE TABLE users (sub text PRIMARY KEY);
        CREATE FUNCTION forget(key text, operation text, batch_size int) RETURNS text
          LANGUAGE plpgsql AS $$ BEGIN RAISE 'cannot forget %', key; END $$;
        SELECT erasure.register_subject('users', 'sub', 'retain', max_attempts => 1);
        SELECT erasure.register_participant('module', 'subject', purge => 'forget(text, text, int)')""")
    erased = db.value("SELECT erasure.erase_subject('user_PRIVATE', 'idempotency-key-1') ->> 'operationId'")
    assert reach(db, erased, "status = 'failed'")["last_error"] == "P0001"
    assert db.value("SELECT error_message FROM erasure.jobs") == "cannot forget user_PRIVATE"
    assert (
        "user_PRIVATE" not in str(db.rows("SELECT * FROM erasure.inventory(%s)", erased)) + db.cluster.log()
    )


def test_a_purge_pauses_for_replica_lag(new_cluster):
    cluster = new_cluster({"erasure.max_replica_lag": "200ms"})
    db = cluster.create_database()
    create_workspaces(db, 1000, 0)
    standby = cluster.standby({"wal_receiver_status_interval": "1s"})
    cluster.wait_for_replay(standby)
    replica = standby.database(db.name)
    replica.fails("25006", "CALL erasure.run_due()")
    replica.execute("SELECT pg_wal_replay_pause()")
    replica.wait_for("SELECT pg_get_wal_replay_pause_state() = 'paused'")
    wait_until(
        lambda: (
            db.execute("INSERT INTO items (workspace) VALUES (2)")
            and db.value("SELECT replay_lag > '300ms' FROM pg_stat_replication")
        )
    )

    deleted = delete_workspace(db, 1)
    assert reach(db, deleted, "blocked_reason LIKE 'replica_lag%%'")["rows_deleted"] == 0
    complete(db, db.value("SELECT erasure.provision_workspace('2') ->> 'operationId'"))
    replica.execute("SELECT pg_wal_replay_resume()")
    complete(db, deleted)


@pytest.mark.parametrize(
    "migration",
    [
        "ALTER TABLE settings ADD theme text; CREATE INDEX ON settings (theme)",
        "ALTER TABLE workspaces DROP CONSTRAINT workspaces_slug_key; ALTER TABLE workspaces ADD UNIQUE (slug)",
        "SELECT erasure.add_retention_policy('none', 'settings', 'false')",
    ],
)
def test_a_migration_is_not_taken_for_a_restore(plain_db, migration):
    plain_db.execute(TRACKER)
    deleting = delete(plain_db, 1)
    pooled = plain_db.connect()
    pooled.execute(f"BEGIN; SET LOCAL check_function_bodies = off; {migration}; COMMIT")
    assert deleting.run() == "completed"


def test_a_slow_participant_neither_fails_nor_starves_another_operations_calls(plain_db):
    plain_db.execute(f"""{TRACKER}
        SELECT erasure.register_workspace('workspaces', 'id', max_attempts => 1);
        CREATE FUNCTION slow(key text, operation text, batch_size int) RETURNS text LANGUAGE plpgsql AS $$
          BEGIN IF key = '10' THEN PERFORM pg_sleep(3.2); RETURN 'more'; END IF; RETURN 'done'; END $$;
        SELECT erasure.register_participant('tracker', purge => 'slow(text, text, int)')""")
    with ObjectStore() as store:
        store.objects = {"x/1/a"}
        # Shorter than the participant's step, and longer than a stall of the store.
        add_store(
            plain_db, "tracker", store.add_to(plain_db, timeout_ms=3000), bucket="files", prefix="x/{id}/"
        )
        innocent = delete(plain_db, 1)
        delete(plain_db, 10)
        plain_db.connect().background("CALL erasure.run_due('4 min')")
        wait_until(lambda: innocent.status == "failed" or not store.objects)
        assert innocent.status != "failed"


def add_slow_policy(db, seconds_for_each_row):
    db.execute(f"""
        CREATE TABLE sessions AS SELECT generate_series(1, 1000) AS id;
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN PERFORM pg_sleep({seconds_for_each_row}); RETURN OLD; END';
        CREATE TRIGGER dawdle BEFORE DELETE ON sessions FOR EACH ROW EXECUTE FUNCTION dawdle();
        SELECT erasure.add_retention_policy('old', 'sessions', 'true');
        SET erasure.step_timeout = '500ms'; SET erasure.batch_time = '10ms'""")


def test_a_retention_batch_shrinks_after_a_timeout(plain_db):
    add_slow_policy(plain_db, 0.002)
    run_due_until(plain_db, "SELECT last_error ~ '^timeout' FROM erasure.retention_policies", "0 s")
    run_due_until(plain_db, "SELECT count(*) < 1000 FROM sessions", "0 s")


def test_a_retention_policy_that_times_out_on_one_row_pauses(plain_db):
    add_slow_policy(plain_db, 60)
    run_due_until(plain_db, "SELECT bool_or(paused_until > now()) FROM erasure.retention_progress", "0 s")
    assert sum("could not run" in notice for notice in plain_db.notices) >= 3, (
        "it tries smaller batches first"
    )

    plain_db.execute("UPDATE erasure.retention_progress SET paused_until = paused_until + '1 hour'")
    plain_db.notices.clear()
    plain_db.execute("CALL erasure.run_due('0 s')")
    assert plain_db.notices == []
