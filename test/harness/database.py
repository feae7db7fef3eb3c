"""Connections, with the few query helpers that tests need."""

import contextlib
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg

from .system import run, wait_until


@contextlib.contextmanager
def raises(sqlstate, match=None):
    """Asserts that the block fails with this SQLSTATE, and with match in its message, detail or hint."""
    try:
        yield
    except psycopg.Error as error:
        _check_error(error, sqlstate, match)
    else:
        raise AssertionError(f"expected SQLSTATE {sqlstate}, but nothing was raised")


def _check_error(error, sqlstate, match):
    assert error.sqlstate == sqlstate, f"expected SQLSTATE {sqlstate}, got {error.sqlstate}: {error}"
    text = "\n".join(
        filter(None, [error.diag.message_primary, error.diag.message_detail, error.diag.message_hint])
    )
    assert match is None or match in text, f"{match!r} is not in: {text}"


class Session:
    """One autocommit connection, opened on first use and again after it is lost.

    Arguments fill %s placeholders as literals, so a string gets the type that its place calls for.
    Without arguments, a text may hold several statements, which then form one transaction.
    """

    def __init__(self, dsn):
        self.dsn = dsn
        self.notices = []
        self._connection = None
        self._background = None

    @property
    def connection(self):
        if self._connection is None or self._connection.closed:
            self._connection = psycopg.connect(
                self.dsn, autocommit=True, cursor_factory=psycopg.ClientCursor, prepare_threshold=None
            )
            self._connection.add_notice_handler(self._keep_notice)
        return self._connection

    def _keep_notice(self, notice):
        parts = [notice.message_primary, notice.message_detail, notice.message_hint]
        self.notices.append(f"{notice.severity}: " + "\n".join(filter(None, parts)))

    @property
    def pid(self):
        return self.connection.info.backend_pid

    def execute(self, query, *arguments):
        """Returns the cursor, at the last statement's result."""
        cursor = self.connection.execute(query, arguments or None)
        while cursor.nextset():
            pass
        return cursor

    def rows(self, query, *arguments):
        return self.execute(query, *arguments).fetchall()

    def dicts(self, query, *arguments):
        cursor = self.execute(query, *arguments)
        return [dict(zip([column.name for column in cursor.description], row, strict=True)) for row in cursor]

    def row(self, query, *arguments):
        rows = self.rows(query, *arguments)
        assert len(rows) == 1, f"expected one row, got {len(rows)}: {query}"
        return rows[0]

    def value(self, query, *arguments):
        return self.row(query, *arguments)[0]

    def column(self, query, *arguments):
        return [row[0] for row in self.rows(query, *arguments)]

    def count(self, source, *arguments):
        """count("users WHERE sub = %s", sub)"""
        return self.value(f"SELECT count(*) FROM {source}", *arguments)

    def fails(self, sqlstate, query, *arguments, match=None):
        """Asserts that the query raises this SQLSTATE. Returns the error's message_primary, message_hint..."""
        try:
            self.execute(query, *arguments)
        except psycopg.Error as error:
            _check_error(error, sqlstate, match)
            return error.diag
        raise AssertionError(f"expected SQLSTATE {sqlstate}, but nothing was raised: {query}")

    def wait_for(self, query, *arguments, timeout=60):
        """Polls until the query's first value is true, and returns it."""
        return wait_until(lambda: next(iter(self.column(query, *arguments)), None), timeout, query)

    def background(self, query, *arguments):
        """Starts the query in a thread. The future's result() is its first value, or raises its error."""
        connection = self.connection

        def first_value():
            cursor = connection.execute(query, arguments or None)
            return next(iter(cursor.fetchone() or ()), None) if cursor.description else None

        pool = ThreadPoolExecutor(1)
        self._background = pool.submit(first_value)
        pool.shutdown(wait=False)
        return self._background

    def close(self):
        if self._background and not self._background.done():
            # A thread whose connection is freed under it can wait for ever.
            with contextlib.suppress(psycopg.Error, OSError):
                with socket.socket(fileno=os.dup(self._connection.fileno())) as wire:
                    wire.shutdown(socket.SHUT_RDWR)
            self._background.exception()
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Database(Session):
    """A superuser's session, which can open more."""

    def __init__(self, cluster, name):
        super().__init__(cluster.dsn(name))
        self.cluster = cluster
        self.name = name
        self._sessions = []

    @property
    def environment(self):
        return {
            "PGHOST": self.cluster.host,
            "PGPORT": str(self.cluster.port),
            "PGUSER": "postgres",
            "PGDATABASE": self.name,
            "PATH": f"{self.cluster.installation.bindir}:{os.environ['PATH']}",
        }

    def connect(self, user="postgres"):
        self._sessions.append(Session(self.cluster.dsn(self.name, user)))
        return self._sessions[-1]

    def create_role(self, name, options=""):
        """Creates a login role and returns its name, which is made unique because databases share roles."""
        role = f"{name}_{self.name}"
        self.execute(f'CREATE ROLE "{role}" LOGIN {options}')
        return role

    def wait_until_blocked(self, session):
        self.wait_for("SELECT cardinality(pg_blocking_pids(%s)) > 0", session.pid)

    def client(self, program, *arguments, input=None):
        """Runs pg_dump, pg_restore, pgbench or the like on this database, and returns its output."""
        return run(
            [self.cluster.installation.bindir / program, *arguments], input=input, env=self.environment
        )

    def psql(self, script, *arguments):
        return self.client("psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", *arguments, input=script)

    def dump(self, *arguments):
        return self.client("pg_dump", *arguments)

    def close(self):
        for session in self._sessions:
            session.close()
        super().close()
