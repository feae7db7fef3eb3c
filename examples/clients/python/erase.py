"""python erase.py SUBJECT IDEMPOTENCY_KEY, with PGHOST and the rest set."""

import sys

import psycopg

subject, idempotency_key = sys.argv[1:]

# PgBouncer before 1.21 cannot follow prepared statements.
with psycopg.connect(autocommit=True, prepare_threshold=None) as db:
    (receipt,) = db.execute(
        "CALL erasure.erase_subject_and_wait(%s, %s)", [subject, idempotency_key]
    ).fetchone()
    print(receipt["status"], receipt["operationId"])

    try:
        with db.transaction():
            db.execute("SELECT erasure.guard_subject(%s)", [subject])
    except psycopg.Error as error:
        if error.sqlstate != "RE001":
            raise
        print(error.diag.message_primary)
