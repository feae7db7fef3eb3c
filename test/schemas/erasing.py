"""Erases whole or in batches, so that one test can demand the same result of both."""

import uuid

import psycopg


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


def advance(session, operation, budget="50 s"):
    """Runs due work, and returns whether the operation is completed."""
    session.execute("CALL erasure.run_due(%s)", budget)
    status, blocked_reason, error = session.row(
        "SELECT status, blocked_reason, last_error FROM erasure.operations WHERE operation_id = %s", operation
    )
    if blocked_reason:
        raise Blocked(blocked_reason)
    assert not error, error
    return status == "completed"
