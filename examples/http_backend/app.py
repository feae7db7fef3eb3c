"""Account deletion for the forum in examples/demo: JWT_SECRET=... flask run, with PGHOST and the rest set."""

import os
from uuid import UUID

import jwt
import psycopg
from flask import Flask, abort, g, request, url_for
from flask.typing import ResponseReturnValue
from psycopg_pool import ConnectionPool

HTTP_STATUS = {"RE001": 401, "RE002": 400, "RE003": 409, "RE004": 409, "RE005": 409, "RE006": 503}
OPEN_TO_THE_ERASED = {"erase_me", "erasure_status"}

app = Flask(__name__)
pool = ConnectionPool(kwargs={"autocommit": True, "prepare_threshold": None}, open=True)


def query(statement: str, *arguments: object) -> tuple | None:
    with pool.connection() as db:
        return db.execute(statement, arguments).fetchone()


@app.before_request
def authenticate() -> None:
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    try:
        claims = jwt.decode(token, os.environ["JWT_SECRET"], ["HS256"], options={"require": ["sub", "exp"]})
    except jwt.InvalidTokenError:
        abort(401)
    g.subject = claims["sub"]
    # A token outlives its account, so every request asks the fence.
    if request.endpoint not in OPEN_TO_THE_ERASED:
        query("SELECT erasure.reject_fenced_subject(%s)", g.subject)


@app.errorhandler(psycopg.Error)
def refuse(error: psycopg.Error) -> ResponseReturnValue:
    if error.sqlstate not in HTTP_STATUS:
        raise error
    return {"error": error.diag.message_primary}, HTTP_STATUS[error.sqlstate]


@app.delete("/me")
def erase_me() -> ResponseReturnValue:
    key = request.headers.get("Idempotency-Key")
    (receipt,) = query("CALL erasure.erase_subject_and_wait(%s, %s)", g.subject, key)
    if receipt["status"] == "pending":
        return receipt, 202, {"Location": url_for("erasure_status", operation_id=receipt["operationId"])}
    return receipt


@app.get("/me/erasures/<uuid:operation_id>")
def erasure_status(operation_id: UUID) -> ResponseReturnValue:
    (receipt,) = query("SELECT erasure.status(%s, %s)", g.subject, operation_id)
    return receipt or abort(404)


@app.get("/me")
def profile() -> ResponseReturnValue:
    (name,) = query("SELECT name FROM users WHERE sub = %s", g.subject) or abort(404)
    return {"name": name}


@app.put("/me")
def save_profile() -> ResponseReturnValue:
    # An erasure may commit after the check above. The guard trigger then raises RE001 here.
    (name,) = query(
        "INSERT INTO users (sub, name) VALUES (%s, %s)"
        " ON CONFLICT (sub) DO UPDATE SET name = excluded.name RETURNING name",
        g.subject,
        request.json["name"],
    )
    return {"name": name}
