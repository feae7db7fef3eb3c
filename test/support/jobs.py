"""A small application whose erasures and purges need jobs."""

import itertools

from harness import wait_until

NUMBERS = itertools.count()


def new_key():
    return f"idempotency-key-{next(NUMBERS):08}"


class Accounts:
    """Subjects whose accounts a provider holds."""

    def __init__(self, db, provider, *, max_attempts=12, inline_timeout="30 s", **settings):
        self.db = db
        self.provider = provider
        self.service = provider.add_to(db, **settings)
        db.execute("CREATE TABLE users (sub text PRIMARY KEY)")
        db.execute(
            """SELECT erasure.register_subject('users', 'sub', identity => 'delete', provider => %s,
                                               max_attempts => %s, inline_timeout => %s)""",
            self.service,
            max_attempts,
            inline_timeout,
        )

    def sign_up(self, *subjects):
        self.provider.accounts.update(subjects)
        self.db.execute("INSERT INTO users SELECT unnest(%s::text[])", list(subjects))

    def erase(self, subject, session=None):
        """Signs the subject up, erases it, and returns the operation's id."""
        self.sign_up(subject)
        receipt = (session or self.db).value("SELECT erasure.erase_subject(%s, %s)", subject, new_key())
        return receipt["operationId"]

    def erase_many(self, count, prefix="user"):
        subjects = [f"{prefix}_{number:06}" for number in range(count)]
        self.sign_up(*subjects)
        query = "SELECT count(erasure.erase_subject(s, 'idempotency-key-' || s)) FROM unnest(%s::text[]) s"
        self.db.execute(query, subjects)
        return subjects


def create_workspaces(db, *rows):
    """Workspace n has rows[n - 1] items."""
    db.execute("""
        CREATE TABLE workspaces (id int PRIMARY KEY);
        CREATE TABLE items (id serial PRIMARY KEY, workspace int NOT NULL REFERENCES workspaces ON DELETE CASCADE);
        CREATE INDEX ON items (workspace)""")
    for number, count in enumerate(rows, 1):
        db.execute("INSERT INTO workspaces VALUES (%s)", number)
        db.execute("INSERT INTO items (workspace) SELECT %s FROM generate_series(1, %s)", number, count)
    db.execute("SELECT erasure.register_workspace('workspaces', 'id')")


def add_participant(db, body):
    """body is PL/pgSQL that sees key and returns the participant's answer."""
    db.execute(f"""
        CREATE OR REPLACE FUNCTION purge_module(key text, operation text, batch_size int) RETURNS text
          LANGUAGE plpgsql AS $$ BEGIN {body} END $$;
        SELECT erasure.register_participant('module', purge => 'purge_module(text, text, int)')""")


def delete_workspace(db, workspace):
    return db.value("SELECT erasure.delete_workspace(%s, %s)", str(workspace), new_key())["operationId"]


def operation(db, operation_id):
    return db.dicts("SELECT * FROM erasure.operations WHERE operation_id = %s", operation_id)[0]


def reach(db, operation_id, condition):
    """Waits until the operation's row meets the SQL condition, and returns the row."""
    query = f"SELECT * FROM erasure.operations WHERE operation_id = %s AND {condition}"
    return wait_until(lambda: db.dicts(query, operation_id), message=condition)[0]


def complete(db, operation_id):
    return reach(db, operation_id, "status = 'completed'")


def health(db):
    return db.dicts("SELECT * FROM erasure.health")[0]


def set_for_database(db, **settings):
    """For this session, and for workers that start from now on."""
    for name, value in settings.items():
        db.execute(
            f"ALTER DATABASE \"{db.name}\" SET erasure.{name} = '{value}'; SET erasure.{name} = '{value}'"
        )
    # A worker that is still connecting may have read the old values, and shows only in pg_locks.
    db.wait_for("""
        SELECT NOT EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = objid
                           WHERE classid = 'pg_database'::regclass AND datname = current_database())""")
    stop_workers(db)


def workers(db):
    query = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'erasure worker' AND datname = current_database()"
    return db.column(query)


def stop_workers(db):
    for pid in workers(db):
        db.execute("SELECT pg_terminate_backend(%s, 60000)", pid)
