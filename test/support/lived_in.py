"""A database with one of everything that the extension stores, and the check that all of it carried on."""

from services.standin import Provider
from services.standin_http import Reply

UNAVAILABLE = Reply(503)

SCHEMA = """
CREATE TABLE users (id int PRIMARY KEY, sub text NOT NULL UNIQUE);
CREATE TABLE workspaces (id int PRIMARY KEY);
CREATE TABLE notes (
  id int PRIMARY KEY, workspace_id int NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  author_id int REFERENCES users, body text);
CREATE TABLE events (sub text, day int) PARTITION BY RANGE (day);
CREATE TABLE old_events PARTITION OF events FOR VALUES FROM (0) TO (10);
CREATE TABLE new_events PARTITION OF events DEFAULT;
CREATE TABLE visits (user_id int);
CREATE TABLE sessions (expired boolean);
CREATE TABLE calls (name text);
CREATE FUNCTION on_erase(subject text) RETURNS void LANGUAGE sql AS $$ INSERT INTO calls VALUES ('callback') $$;
CREATE FUNCTION purge_notes(key text, operation text, batch_size int) RETURNS text LANGUAGE sql
  AS $$ INSERT INTO calls VALUES ('purge ' || key) RETURNING 'done' $$;

INSERT INTO users VALUES (1, 'completed'), (2, 'pending'), (3, 'failed'), (4, 'held'), (5, 'later'), (6, 'kept');
INSERT INTO workspaces VALUES (1), (2), (3), (4);
INSERT INTO notes SELECT w.id * 10 + u.id, w.id, u.id, 'text' FROM users u, workspaces w;
INSERT INTO events SELECT sub, day FROM users, unnest('{5, 15}'::int[]) day;
INSERT INTO visits SELECT id FROM users;
"""

SETUP = """
SELECT erasure.register_subject('users', 'sub', 'delete', 'keycloak', max_attempts => 1000, callback => 'on_erase(text)');
SELECT erasure.register_workspace('workspaces', 'id');
SELECT erasure.set_rule('subject', 'notes', 'author_id', 'detach', $$body = '[removed]'$$);
SELECT erasure.link('events', 'sub', 'users', 'sub');
SELECT erasure.link_by_name('user_id', 'users');
SELECT erasure.register_participant('notes', purge => 'purge_notes(text, text, int)');
SELECT erasure.add_table_resource('notes', 'notes');
SELECT erasure.add_retention_policy('sessions', 'sessions', 'expired');
SELECT erasure.place_hold('subject', 'held', 'litigation');
"""


def key(name):
    return f"lived-in-request-{name}"


def erase(db, subject):
    return db.value("SELECT erasure.erase_subject(%s, %s)", subject, key(subject))


def wait_for_status(db, receipt, status):
    query = "SELECT status = %s FROM erasure.operations WHERE operation_id = %s"
    db.wait_for(query, status, receipt["operationId"])


def identity_provider():
    return Provider("keycloak", ["completed", "pending", "failed", "held", "later", "kept"])


def populate(db, provider):
    """Leaves the provider refusing, so that the job of the subject "pending" stays so."""
    db.cluster.configure({"erasure.max_retry_delay": "1s"})
    db.cluster.reload()
    db.execute(SCHEMA)
    provider.add_to(db)
    db.execute(SETUP)
    wait_for_status(db, erase(db, "completed"), "completed")
    wait_for_status(db, db.value("SELECT erasure.delete_workspace('1', %s)", key("1")), "completed")
    db.execute("SELECT erasure.delete_workspace('2', %s, not_before => '2999-01-01')", key("2"))
    provider.always = Reply(400, {"error": "invalid_request"})
    wait_for_status(db, erase(db, "failed"), "failed")
    provider.always = UNAVAILABLE
    erase(db, "pending")


def stored_state(db):
    return {
        "receipts": db.rows(
            "SELECT operation_id, status, created_at, completed_at FROM erasure.operations ORDER BY 1"
        ),
        "fences": db.rows("SELECT f::text FROM erasure.fences f ORDER BY 1"),
        "jobs": db.rows("SELECT operation_id, key FROM erasure.jobs ORDER BY 1"),
        "set-up": db.column("SELECT erasure.dump_config()"),
        "triggers": db.rows(
            "SELECT tgrelid::regclass::text, tgfoid::regproc::text, tgenabled FROM pg_trigger ORDER BY 1, 2, 3"
        ),
    }


def assert_carries_on(db, provider):
    """For a database that may call the provider."""
    provider.always = None
    assert erase(db, "completed")["status"] == "completed"
    db.fails("RE003", "SELECT erasure.erase_subject('kept', %s)", key("completed"))
    for subject in ["completed", "pending", "failed"]:
        db.fails("RE001", "INSERT INTO users VALUES (9, %s)", subject)
        db.fails("RE001", "INSERT INTO new_events VALUES (%s, 15)", subject)
    db.fails("RE001", "INSERT INTO visits VALUES (1)")
    db.fails("RE005", "INSERT INTO workspaces VALUES (1)")
    db.fails("RE004", "SELECT erasure.erase_subject('held', %s)", key("held"))
    states = db.column("SELECT erasure.workspace_state(id) FROM generate_series(1::bigint, 3) id")
    assert states == ["deleted", "deletion_scheduled", "active"]

    wait_for_status(db, erase(db, "pending"), "completed")
    failed = erase(db, "failed")
    assert failed["status"] == "failed"
    db.execute("SELECT erasure.retry(%s)", failed["operationId"])
    wait_for_status(db, failed, "completed")

    db.execute("TRUNCATE calls; INSERT INTO sessions VALUES (true), (false)")
    wait_for_status(db, erase(db, "later"), "completed")
    wait_for_status(db, db.value("SELECT erasure.delete_workspace('3', %s)", key("3")), "completed")
    db.execute("CALL erasure.run_due()")
    db.wait_for("SELECT NOT bool_or(expired) FROM sessions")

    assert provider.accounts - {"completed"} == {"held", "kept"}
    assert set(db.column("SELECT name FROM calls")) == {"callback", "purge 3"}
    assert db.column("SELECT DISTINCT sub FROM events ORDER BY 1") == ["held", "kept"]
    assert db.column("SELECT user_id FROM visits ORDER BY 1") == [4, 6]
    assert db.column("SELECT expired FROM sessions") == [False]
    notes = "SELECT workspace_id, body, count(*), count(author_id) FROM notes GROUP BY 1, 2 ORDER BY 1, 3"
    assert db.rows(notes) == [
        (2, "text", 2, 2),
        (2, "[removed]", 4, 0),
        (4, "text", 2, 2),
        (4, "[removed]", 4, 0),
    ]
