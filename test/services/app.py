"""A small application, for tests that follow one operation through a service."""

import json
import uuid

import psycopg

from harness import wait_until


class App:
    def __init__(self, db):
        self.db = db

    def with_users(self, provider, max_attempts=12):
        self.db.execute("CREATE TABLE IF NOT EXISTS users (sub text PRIMARY KEY)")
        self.db.execute(
            "SELECT erasure.register_subject('users', 'sub', %s, %s, max_attempts => %s)",
            "delete" if provider else "retain",
            provider,
            max_attempts,
        )
        return self

    def with_workspaces(self, service, target):
        """The rows of files describe what the store holds."""
        self.db.execute("""
            CREATE TABLE workspaces (id text PRIMARY KEY);
            CREATE TABLE files (workspace_id text NOT NULL REFERENCES workspaces ON DELETE CASCADE, object_key text);
            CREATE INDEX ON files (workspace_id);
            SELECT erasure.register_workspace('workspaces', 'id');
            SELECT erasure.register_participant('files');
            SELECT erasure.add_table_resource('files', 'files');
        """)
        self.db.execute("SELECT erasure.add_store_resource('files', %s, %s)", service, json.dumps(target))
        return self

    def erase(self, subject):
        self.db.execute("INSERT INTO users VALUES (%s)", subject)
        return self.db.value("SELECT erasure.erase_subject(%s::text, %s)", subject, str(uuid.uuid4()))[
            "operationId"
        ]

    def delete_workspace(self, workspace, keys=("a",)):
        self.db.execute("INSERT INTO workspaces VALUES (%s)", workspace)
        self.db.execute("INSERT INTO files SELECT %s, unnest(%s::text[])", workspace, list(keys))
        receipt = self.db.value("SELECT erasure.delete_workspace(%s::text, %s)", workspace, str(uuid.uuid4()))
        return receipt["operationId"]

    def state(self, operation):
        return self.db.dicts("SELECT * FROM erasure.operations WHERE operation_id = %s", operation)[0]

    def settle(self, operation):
        """Waits until it has ended or is blocked. Returns "completed", "failed: <why>" or "blocked: <why>"."""

        def verdict():
            state = self.state(operation)
            if state["status"] == "completed":
                return "completed"
            if state["status"] == "failed":
                return f"failed: {state['last_error']}"
            return state["blocked_reason"] and f"blocked: {state['blocked_reason']}"

        return wait_until(verdict, 180, "the operation ends or is blocked")

    def expect(self, operation, status, reason=""):
        verdict = self.settle(operation)
        assert verdict.startswith(status) and reason in verdict, verdict

    def wait_until_completed(self, operation):
        wait_until(lambda: self.state(operation)["status"] == "completed", 180, "the operation completes")

    def retry(self, operation):
        self.db.execute("SELECT erasure.retry(%s)", operation)
        return operation

    def inventory(self, operation):
        return self.db.dicts("SELECT * FROM erasure.inventory(%s)", operation)

    def probe(self, service):
        return self.db.value("SELECT erasure.probe(%s)", service)

    def refusal_of(self, workspace):
        """Why a workspace is not deleted, whether that is known at the call or only later."""
        try:
            return self.settle(self.delete_workspace(workspace))
        except psycopg.Error as error:
            return str(error)
