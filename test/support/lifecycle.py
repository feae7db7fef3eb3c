"""Helpers for tests of workspaces and participants."""

import json
import uuid

from harness import wait_until

TRACKER = """
CREATE TABLE workspaces (id bigint PRIMARY KEY, slug text UNIQUE, region text);
CREATE TABLE projects (id bigserial PRIMARY KEY, workspace_id bigint NOT NULL REFERENCES workspaces ON DELETE CASCADE);
CREATE TABLE issues (id bigserial PRIMARY KEY, project_id bigint NOT NULL REFERENCES projects ON DELETE CASCADE);
CREATE TABLE files (id bigserial PRIMARY KEY, issue_id bigint NOT NULL REFERENCES issues ON DELETE CASCADE, object_key text);
CREATE TABLE settings (workspace_id bigint PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE);
CREATE INDEX ON projects (workspace_id);
CREATE INDEX ON issues (project_id);
CREATE INDEX ON files (issue_id);
CREATE INDEX ON files (object_key);
INSERT INTO workspaces VALUES (1, 'one'), (10, 'ten');
INSERT INTO projects (workspace_id) VALUES (1), (10);
INSERT INTO issues (project_id) VALUES (1), (2);
INSERT INTO settings VALUES (1), (10);
SELECT erasure.register_workspace('workspaces', 'id');
"""

# What each test participant answers, and a record of its calls.
SCRIPTED = """
CREATE TABLE IF NOT EXISTS answers (participant text PRIMARY KEY, answer text);
CREATE TABLE IF NOT EXISTS calls (n serial, participant text, key text, operation text);
INSERT INTO answers VALUES ('{name}', 'done');
CREATE FUNCTION {name}_purge(key text, operation text, batch_size int) RETURNS text LANGUAGE sql AS $$
  INSERT INTO calls (participant, key, operation) VALUES ('{name}', key, operation);
  SELECT answer FROM answers WHERE participant = '{name}'
$$;
"""


def scripted_participant(db, name, answer="done", *, scope="workspace", after=()):
    db.execute(SCRIPTED.format(name=name))
    set_answer(db, name, answer)
    db.execute(
        "SELECT erasure.register_participant(%s, %s, %s, purge => %s)",
        name,
        scope,
        list(after),
        f"{name}_purge(text, text, int)",
    )


def set_answer(db, name, answer):
    db.execute("UPDATE answers SET answer = %s WHERE participant = %s", answer, name)


def add_store(db, participant, service, on_reset="keep", **target):
    db.execute(
        "SELECT erasure.add_store_resource(%s, %s, %s, %s)",
        participant,
        service,
        json.dumps(target),
        on_reset,
    )


def new_key():
    return str(uuid.uuid4())


def state(db, workspace):
    return db.value("SELECT erasure.workspace_state(%s)", workspace)


class Operation:
    """A receipt, and ways to move it on with run_due."""

    def __init__(self, db, receipt):
        self.db = db
        self.receipt = receipt
        self.id = receipt["operationId"]

    def __getitem__(self, column):
        return self.db.value(f"SELECT {column} FROM erasure.operations WHERE operation_id = %s", self.id)

    @property
    def status(self):
        return self["status"]

    def inventory(self):
        return self.db.dicts("SELECT * FROM erasure.inventory(%s)", self.id)

    def lines(self, text):
        return [line for line in self.inventory() if text in line["resource"]]

    def line(self, text):
        (found,) = self.lines(text)
        return found

    def run(self):
        """Does all that is due, with no regard for backoff, and returns the status."""
        self.db.execute(
            "UPDATE erasure.jobs SET run_at = now() WHERE operation_id = %s AND status = 'pending' AND first_due_at <= now()",
            self.id,
        )
        self.db.execute("CALL erasure.run_due()")
        return self.status

    def fall_due(self):
        """Brings a scheduled operation's time, past the trigger that forbids it."""
        self.db.execute(
            """SET LOCAL session_replication_role = replica;
               UPDATE erasure.jobs SET first_due_at = now() WHERE operation_id = %s""",
            self.id,
        )
        return self

    def run_until(self, condition):
        wait_until(lambda: self.run() and condition(), message=f"operation {self.id} gets there")
        return self

    def finish(self):
        self.run_until(lambda: self.status != "pending")
        assert self.status == "completed", self.inventory()
        assert {line["state"] for line in self.inventory()} <= {"done", "kept", "resolved"}
        return self

    def retry(self):
        self.db.execute("SELECT erasure.retry(%s)", self.id)
        return self


def provision(db, workspace):
    return Operation(db, db.value("SELECT erasure.provision_workspace(%s)", workspace))


def reset(db, workspace, key=None):
    return Operation(db, db.value("SELECT erasure.reset_workspace(%s, %s)", workspace, key or new_key()))


def delete(db, workspace, key=None, *, after="0"):
    query = "SELECT erasure.delete_workspace(%s, %s, now() + %s::interval)"
    return Operation(db, db.value(query, workspace, key or new_key(), after))


def erase(db, subject, *, in_batches=False):
    return Operation(db, db.value("SELECT erasure.erase_subject(%s, %s, %s)", subject, new_key(), in_batches))


def tables_holding(db, text):
    """The extension's own tables in which some row shows this text."""
    tables = db.column(
        "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'erasure'::regnamespace AND relkind = 'r'"
    )
    return [table for table in tables if db.count(f"{table} t WHERE strpos(t::text, %s) > 0", text)]
