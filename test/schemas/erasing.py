"""Erases whole or in batches, so that one test can demand the same result of both."""

import uuid

import psycopg

from harness import wait_until

# A step that meets a lock or a deadlock is due again shortly, and run_due does not wait for that.
GAVE_WAY = ("55P03", "40P01")


class Blocked(Exception):
    """RE004 from a request, or the blocked_reason of an operation that has begun."""


def new_key():
    return str(uuid.uuid4())


def request(session, call, key):
    try:
        return session.value(f"SELECT erasure.{call}", key, new_key())
    except psycopg.Error as error:
        if error.sqlstate == "RE004":
            raise Blocked(f"{error.diag.message_detail}\n{error.diag.message_hint}") from error
        raise


def erase(session, key):
    """Erases a subject whole, and returns the completed operation's id."""
    receipt = request(session, "erase_subject(%s::text, %s)", key)
    assert receipt["status"] == "completed"
    return receipt["operationId"]


def start(session, scope, key):
    """Requests a deletion in batches, and returns the operation's id."""
    call = "delete_workspace(%s::text, %s)" if scope == "workspace" else "erase_subject(%s::text, %s, true)"
    return request(session, call, key)["operationId"]


def advance(session, operation, budget="4 min"):
    """Runs due work, again if a step gave way, and returns whether the operation is completed."""

    def run():
        session.execute("CALL erasure.run_due(%s)", budget)
        status, blocked_reason, error = session.row(
            "SELECT status, blocked_reason, last_error FROM erasure.operations WHERE operation_id = %s",
            operation,
        )
        if blocked_reason:
            raise Blocked(blocked_reason)
        assert not error or (status == "pending" and error.startswith(GAVE_WAY)), error
        return None if error else status

    return wait_until(run, 180, "the purge gets its locks") == "completed"


def stops(session, operation, milliseconds=1):
    """Completes an operation in short runs, and yields between them.

    Each run finds its place anew, so the budget grows until that fits on any machine.
    """
    while not advance(session, operation, f"{milliseconds:.0f} ms"):
        yield
        milliseconds *= 1.2
