"""Requests for a workspace: replays, schedules, holds, overlaps, races and crashes."""

import random
import uuid

import pytest

from harness import wait_until
from schemas import contents, dangling_keys
from support.lifecycle import (
    TRACKER,
    Operation,
    delete,
    new_key,
    provision,
    reset,
    scripted_participant,
    set_answer,
    state,
    tables_holding,
)

PROVISIONED = """
CREATE FUNCTION set_up(key text) RETURNS void LANGUAGE sql AS $$
  INSERT INTO projects (workspace_id) SELECT key::bigint WHERE NOT EXISTS (SELECT FROM projects WHERE workspace_id = key::bigint)
$$;
SELECT erasure.register_participant('tracker', provision => 'set_up(text)');
SELECT erasure.add_table_resource('tracker', 'projects', on_reset => 'clear');
SELECT erasure.add_table_resource('tracker', 'settings');
"""


@pytest.fixture
def app(plain_db):
    plain_db.execute(TRACKER)
    return plain_db


def workspaces_in(db, table="projects"):
    return db.column(f"SELECT DISTINCT workspace_id FROM {table} ORDER BY 1")


def test_deletion_needs_no_participant(app):
    assert state(app, 1) == "active"
    operation = delete(app, 1)
    assert operation.receipt["status"] == "pending"
    assert state(app, 1) == "deleting"
    app.fails("RE005", "INSERT INTO projects (workspace_id) VALUES (1)")
    operation.finish()

    assert (state(app, 1), state(app, 10)) == ("deleted", "active")
    assert (workspaces_in(app), app.count("issues"), operation["rows_deleted"]) == ([10], 1, 4)
    assert sum(line["processed"] for line in operation.inventory()) == 4
    app.fails("RE005", "INSERT INTO workspaces VALUES (1)")
    assert app.count("erasure.jobs") + app.count("erasure.open_requests") == 0


def test_no_table_holds_the_key_afterwards(plain_db):
    key = uuid.uuid4()
    plain_db.execute(
        "CREATE TABLE orgs (id uuid PRIMARY KEY); SELECT erasure.register_workspace('orgs', 'id')"
    )
    plain_db.execute("INSERT INTO orgs VALUES (%s)", key)
    scripted_participant(plain_db, "mail", f"blocked: {key} has open mail")
    operation = delete(plain_db, str(key).upper())
    operation.run()
    assert tables_holding(plain_db, str(key)) == ["erasure.jobs"]
    set_answer(plain_db, "mail", "done")
    operation.finish()
    assert state(plain_db, key) == "deleted"
    assert tables_holding(plain_db, str(key)) == []


def test_idempotency_keys(app):
    key = new_key()
    operation = delete(app, 1, key)
    assert delete(app, "001", key).receipt == operation.receipt
    app.fails("RE003", "SELECT erasure.delete_workspace(10, %s)", key)
    app.fails("RE003", "SELECT erasure.reset_workspace(1, %s)", key)
    app.fails("RE002", "SELECT erasure.delete_workspace(10, 'short')")
    app.fails("RE002", "SELECT erasure.reset_workspace(10, NULL)")
    operation.finish()
    assert delete(app, 1, key).receipt["status"] == "completed"


def test_bad_requests(app):
    app.fails("22004", "SELECT erasure.delete_workspace(NULL::text, %s)", new_key())
    app.fails("22004", "SELECT erasure.delete_workspace(1, %s, NULL)", new_key())
    app.fails("22023", "SELECT erasure.delete_workspace(1, %s, 'infinity')", new_key())
    app.fails("42704", "SELECT erasure.provision_workspace(2)")
    app.fails("42704", "SELECT erasure.reset_workspace(2, %s)", new_key())
    app.fails("42704", "SELECT erasure.cancel(gen_random_uuid())")
    assert app.count("erasure.receipts") == 0


def test_a_workspace_without_a_row_is_fenced_all_the_same(app):
    delete(app, 2).finish()
    app.fails("RE005", "INSERT INTO workspaces VALUES (2)")


def test_with_nothing_to_do_provisioning_and_reset_complete_at_once(app):
    before = contents(app)
    assert provision(app, 1).receipt["status"] == reset(app, 1).receipt["status"] == "completed"
    assert (state(app, 1), contents(app)) == ("active", before)
    app.execute("INSERT INTO projects (workspace_id) VALUES (1)")


def test_a_rolled_back_request_leaves_nothing(app):
    app.execute("BEGIN")
    delete(app, 1)
    app.execute("ROLLBACK")
    assert state(app, 1) == "active"
    assert app.count("erasure.jobs") + app.count("erasure.steps") + app.count("erasure.fences") == 0


def test_a_scheduled_deletion_touches_nothing_and_can_be_cancelled(app):
    operation = delete(app, 1, after="1 hour")
    assert (operation.run(), state(app, 1)) == ("pending", "deletion_scheduled")
    assert "Scheduled for" in operation.inventory()[0]["detail"]
    app.execute("INSERT INTO projects (workspace_id) VALUES (1)")
    operation.retry().run()
    assert state(app, 1) == "deletion_scheduled"
    app.fails("55000", "SELECT erasure.resolve(%s, 'by hand')", operation.id)

    for _ in range(2):
        assert app.value("SELECT erasure.cancel(%s)", operation.id)["status"] == "cancelled"
    assert (state(app, 1), app.count("erasure.jobs")) == ("active", 0)
    assert [line["state"] for line in operation.inventory()] == ["cancelled"]


def test_a_scheduled_deletion_starts_on_time_and_then_cannot_be_cancelled(app):
    scripted_participant(app, "gate", "wait")
    operation = delete(app, 1, after="300 ms")
    operation.run_until(lambda: state(app, 1) == "deleting")
    app.fails("55000", "SELECT erasure.cancel(%s)", operation.id)
    set_answer(app, "gate", "done")
    operation.finish()
    app.fails("55000", "SELECT erasure.cancel(%s)", operation.id)


@pytest.mark.parametrize("passed_on", [False, True])
def test_a_scheduled_deletion_is_blocked_if_its_key_has_left_its_row(plain_db, passed_on):
    db = plain_db
    db.execute(TRACKER.replace("'workspaces', 'id'", "'workspaces', 'slug'"))
    operation = delete(db, "one", after="1 hour")
    db.execute("UPDATE workspaces SET slug = 'renamed' WHERE id = 1")
    if passed_on:
        db.execute("UPDATE workspaces SET slug = 'one' WHERE id = 10")
    operation.fall_due().run_until(lambda: operation["blocked_reason"] or operation.status != "pending")
    assert (workspaces_in(db), db.count("erasure.fences")) == ([1, 10], 0)
    assert db.value("SELECT erasure.cancel(%s)", operation.id)["status"] == "cancelled"


def test_a_hold_refuses_a_request(app):
    app.execute("SELECT erasure.place_hold('workspace', '1', 'a lawsuit')")
    app.fails("RE004", "SELECT erasure.delete_workspace(1, %s)", new_key())
    app.fails("RE004", "SELECT erasure.delete_workspace(1, %s, now() + interval '1 day')", new_key())
    app.fails("RE004", "SELECT erasure.reset_workspace(1, %s)", new_key())
    assert state(app, 1) == "active"


@pytest.mark.parametrize("then", ["release", "cancel"])
def test_a_hold_is_checked_again_when_a_scheduled_deletion_starts(app, then):
    operation = delete(app, 1, after="1 hour")
    hold = app.value("SELECT erasure.place_hold('workspace', '1', 'a lawsuit')")
    operation.fall_due().run_until(lambda: operation["blocked_reason"])
    assert (state(app, 1), workspaces_in(app), operation["attempts"]) == ("deletion_scheduled", [1, 10], 0)
    assert operation.inventory()[0]["state"] == "blocked"
    app.execute("INSERT INTO projects (workspace_id) VALUES (1)")
    if then == "cancel":
        assert app.value("SELECT erasure.cancel(%s)", operation.id)["status"] == "cancelled"
    else:
        app.execute("SELECT erasure.release_hold(%s)", hold)
        operation.finish()


def test_a_hold_stops_a_purge_that_is_under_way(app):
    scripted_participant(app, "gate", "wait")
    operation = delete(app, 1)
    operation.run()
    hold = app.value("SELECT erasure.place_hold('workspace', '1', 'a lawsuit')")
    set_answer(app, "gate", "done")
    operation.run_until(lambda: operation["blocked_reason"])
    app.fails("RE004", "SELECT erasure.resolve(%s, 'by hand')", operation.id)
    assert workspaces_in(app) == [1, 10]
    app.execute("SELECT erasure.release_hold(%s)", hold)
    operation.finish()


def test_a_hold_that_commits_during_the_request_wins(app):
    lawyer, admin = app.connect(), app.connect()
    lawyer.execute("BEGIN; SELECT erasure.place_hold('workspace', '1', 'a lawsuit')")
    request = admin.background("SELECT erasure.delete_workspace(1, %s)", new_key())
    app.wait_until_blocked(admin)
    lawyer.execute("COMMIT")
    assert request.exception().sqlstate == "RE004"


def test_a_hold_on_a_further_root_row_is_found_before_any_row_goes(app):
    app.execute("""
        ALTER TABLE workspaces ADD parent_id bigint REFERENCES workspaces;
        UPDATE workspaces SET parent_id = 1 WHERE id = 10;
        SELECT erasure.set_rule('workspace', 'workspaces', 'parent_id', 'delete')""")
    hold = app.value("SELECT erasure.place_hold('workspace', '10', 'a lawsuit')")
    app.fails("RE004", "SELECT erasure.delete_workspace(1, %s)", new_key())
    app.execute("SELECT erasure.release_hold(%s)", hold)
    delete(app, 1).finish()
    assert (state(app, 10), app.count("projects")) == ("deleted", 0)


def test_blockers_refuse_the_request_or_block_it_before_any_participant_runs(app):
    app.execute(
        "CREATE TABLE invoices (project_id bigint REFERENCES projects); INSERT INTO invoices VALUES (1)"
    )
    scripted_participant(app, "mail")
    app.fails("RE004", "SELECT erasure.delete_workspace(1, %s)", new_key(), match="invoices")
    assert state(app, 1) == "active"

    operation = delete(app, 10)
    app.execute("UPDATE invoices SET project_id = 2")
    operation.run()
    assert "invoices" in operation["blocked_reason"]
    assert app.count("calls") == 0
    app.execute("DELETE FROM invoices")
    operation.finish()


def test_a_reset_that_would_reach_a_kept_resource_is_refused(app):
    app.execute(PROVISIONED + "SELECT erasure.add_table_resource('tracker', 'issues')")
    app.fails("RE004", "SELECT erasure.reset_workspace(1, %s)", new_key(), match="issues")
    assert state(app, 1) == "active"


REQUESTS = {
    "provision": provision,
    "reset": reset,
    "delete": delete,
    "schedule": lambda db, workspace: delete(db, workspace, after="1 hour"),
    "schedule_sooner": lambda db, workspace: delete(db, workspace, after="30 min"),
}


@pytest.mark.parametrize(
    ("first", "second", "first_ends", "second_ends", "final_state"),
    [
        ("provision", "provision", "completed", "the same", "active"),
        ("provision", "reset", "cancelled", "completed", "active"),
        ("provision", "delete", "cancelled", "completed", "deleted"),
        ("provision", "schedule", "completed", "pending", "deletion_scheduled"),
        ("reset", "provision", "completed", "RE005", "active"),
        ("reset", "reset", "completed", "RE005", "active"),
        ("reset", "delete", "cancelled", "completed", "deleted"),
        ("reset", "schedule", "completed", "pending", "deletion_scheduled"),
        ("delete", "provision", "completed", "RE005", "deleted"),
        ("delete", "reset", "completed", "RE005", "deleted"),
        ("delete", "delete", "completed", "RE005", "deleted"),
        ("delete", "schedule", "completed", "RE005", "deleted"),
        ("schedule", "provision", "pending", "completed", "deletion_scheduled"),
        ("schedule", "reset", "pending", "completed", "deletion_scheduled"),
        ("schedule", "delete", "cancelled", "completed", "deleted"),
        ("schedule", "schedule", "pending", "RE005", "deletion_scheduled"),
        ("schedule", "schedule_sooner", "cancelled", "pending", "deletion_scheduled"),
    ],
)
def test_overlapping_requests(app, first, second, first_ends, second_ends, final_state):
    """The second request arrives while the first one's transaction is still open."""
    app.execute(PROVISIONED)
    one, other = app.connect(), app.connect()
    one.execute("BEGIN")
    earlier = Operation(app, REQUESTS[first](one, 1).receipt)

    class Waiting:
        value = staticmethod(lambda *query: {"operationId": other.background(*query)})

    request = REQUESTS[second](Waiting, 1).id
    app.wait_until_blocked(other)
    one.execute("COMMIT")
    if second_ends == "RE005":
        assert request.exception().sqlstate == "RE005"
    elif second_ends == "the same":
        assert request.result()["operationId"] == earlier.id
    else:
        assert Operation(app, request.result()).run() == second_ends
    assert (earlier.run(), state(app, 1)) == (first_ends, final_state)
    if final_state == "deleted":
        assert workspaces_in(app) == workspaces_in(app, "settings") == [10]
        assert app.count("erasure.fences WHERE NOT permanent") == 0
    else:
        assert app.count("projects WHERE workspace_id = 1") == 1
        app.execute("INSERT INTO projects (workspace_id) VALUES (1)")


def test_a_double_click_gets_one_operation(app):
    key, one, other = new_key(), app.connect(), app.connect()
    one.execute("BEGIN")
    receipt = delete(one, 1, key).receipt
    second = other.background("SELECT erasure.delete_workspace(1, %s)", key)
    app.wait_until_blocked(other)
    one.execute("COMMIT")
    assert second.result() == receipt


def test_a_provisioning_in_mid_step_leaves_nothing_behind_a_deletion(app):
    app.execute("""
        CREATE TABLE notes (workspace_id bigint);
        CREATE FUNCTION slow(key text) RETURNS void LANGUAGE sql SET lock_timeout = 0 AS $$
          SELECT pg_advisory_xact_lock(1); INSERT INTO notes VALUES (key::bigint) $$;
        SELECT erasure.register_participant('notes', provision => 'slow(text)');
        SELECT pg_advisory_lock(1)""")
    runner = app.connect()
    provisioning = provision(app, 1)
    run = runner.background("CALL erasure.run_due()")
    app.wait_until_blocked(runner)
    deletion = delete(app, 1)
    app.execute("SELECT pg_advisory_unlock(1)")
    run.result()
    deletion.finish()
    assert (provisioning.status, app.count("notes")) == ("cancelled", 0)


def test_a_writer_that_began_first_is_waited_for_and_swept(app):
    app.execute(
        "CREATE TABLE events (workspace_id bigint); SELECT erasure.link('events', 'workspace_id', 'workspaces')"
    )
    writer, admin = app.connect(), app.connect()
    writer.execute("BEGIN; INSERT INTO events VALUES (1), (10)")
    request = admin.background("SELECT erasure.delete_workspace(1, %s)", new_key())
    app.wait_until_blocked(admin)
    writer.execute("COMMIT")
    Operation(app, request.result()).finish()
    assert workspaces_in(app, "events") == [10]


BULK = """
INSERT INTO projects (workspace_id) SELECT w FROM generate_series(1, 20), unnest('{1, 10}'::bigint[]) w;
INSERT INTO issues (project_id) SELECT id FROM projects, generate_series(1, 50);
INSERT INTO files (issue_id) SELECT id FROM issues, generate_series(1, 10);
CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.001); RETURN OLD; END $$;
CREATE TRIGGER dawdle BEFORE DELETE ON issues FOR EACH ROW EXECUTE FUNCTION dawdle();
"""

# Until this trigger is dropped, a purge of workspace 1 gives way at its last issue, and so cannot end.
BRAKE = """
CREATE FUNCTION brake() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE lock_not_available; END $$;
INSERT INTO issues SELECT 0, max(id) FROM projects WHERE workspace_id = 1;
CREATE TRIGGER brake BEFORE DELETE ON issues FOR EACH ROW WHEN (OLD.id = 0) EXECUTE FUNCTION brake();
"""

FILES_OF = "files f JOIN issues i ON i.id = f.issue_id JOIN projects p ON p.id = i.project_id WHERE p.workspace_id = %s"


def test_writers_and_movers_racing_a_purge(new_cluster):
    """An issue that moves out in time keeps the files that it had at that moment."""
    db = new_cluster({"erasure.batch_time": "10ms"}).create_database()
    db.execute(TRACKER + BULK + BRAKE)
    theirs = db.count(FILES_OF, 10)
    candidates = db.column(
        "SELECT i.id FROM issues i JOIN projects p ON p.id = project_id WHERE workspace_id = 1"
    )
    random.Random(1).shuffle(candidates)
    operation = delete(db, 1)
    moved = 0
    while operation.status == "pending" and len(candidates) > 1:
        db.execute("BEGIN")
        try:
            db.execute(
                "INSERT INTO files (issue_id) SELECT id FROM issues WHERE id = %s FOR KEY SHARE",
                candidates.pop(),
            )
            issues = db.column(
                "UPDATE issues SET project_id = 2 WHERE id = %s RETURNING id", candidates.pop()
            )
            files = db.count("files WHERE issue_id = ANY (%s)", issues)
            db.execute("COMMIT")
            theirs, moved = theirs + files, moved + len(issues)
            if issues and moved == 1:
                db.execute("DROP TRIGGER brake ON issues")
        except Exception as error:
            db.execute("ROLLBACK")
            assert error.sqlstate == "40P01"
    assert moved > 0
    wait_until(lambda: operation.status == "completed")
    assert (db.count(FILES_OF, 10), db.count("files"), workspaces_in(db)) == (theirs, theirs, [10])
    assert dangling_keys(db) == []


def test_crashes_lose_nothing_and_leave_nothing(new_cluster):
    cluster = new_cluster({"erasure.batch_time": "10ms"})
    db = cluster.create_database()
    db.execute(TRACKER + BULK + BRAKE + PROVISIONED + "SELECT erasure.add_table_resource('tracker', 'files')")
    total, theirs = sum(rows.total() for rows in contents(db).values()), db.count(FILES_OF, 10)
    operation = delete(db, 1)
    for _ in range(4):
        so_far = operation["rows_deleted"]
        wait_until(
            lambda so_far=so_far: operation["rows_deleted"] > so_far or operation["last_error ~ '^55P03'"]
        )
        cluster.restart("immediate")
        assert dangling_keys(db) == []
    assert operation.status == "pending"
    db.execute("DROP TRIGGER brake ON issues")
    wait_until(lambda: operation.status == "completed")
    assert (db.count("files"), workspaces_in(db)) == (theirs, [10])
    assert operation["rows_deleted"] == total - sum(rows.total() for rows in contents(db).values())


def test_hurrying_the_jobs_does_not_start_a_scheduled_deletion(plain_db):
    plain_db.execute(TRACKER)
    delete(plain_db, 1, after="30 days")
    plain_db.execute("UPDATE erasure.jobs SET run_at = now()")
    plain_db.fails("55000", "UPDATE erasure.jobs SET first_due_at = now()")
    plain_db.execute("CALL erasure.run_due()")
    assert state(plain_db, 1) == "deletion_scheduled"


@pytest.mark.parametrize("request_", [provision, reset])
def test_a_workspace_that_goes_with_its_parent_is_not_provisioned(plain_db, request_):
    plain_db.execute(f"""{TRACKER}
        ALTER TABLE workspaces ADD parent_id bigint REFERENCES workspaces;
        UPDATE workspaces SET parent_id = 1 WHERE id = 10;
        SELECT erasure.set_rule('workspace', 'workspaces', 'parent_id', 'delete');
        CREATE TABLE scopes (workspace_id bigint);
        SELECT erasure.link('scopes', 'workspace_id', 'workspaces');
        CREATE FUNCTION add_scope(key text) RETURNS void LANGUAGE sql AS 'INSERT INTO scopes VALUES (key::bigint)';
        SELECT erasure.register_participant('search', provision => 'add_scope(text)')""")
    upkeep = request_(plain_db, 10)
    plain_db.execute("UPDATE erasure.jobs SET run_at = now() + '1 hour'")
    delete(plain_db, 1).finish()
    assert (upkeep.run(), state(plain_db, 10), plain_db.count("scopes")) == ("cancelled", "deleted", 0)
