"""Sign-ups, guarded writes, erasures, purges, DDL, cancels and crashes at once, for SOAK_SECONDS.

Subjects and workspaces with even numbers are erased sooner or later. Those with odd numbers never are.
"""

import collections
import os
import random
import re
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from harness import Session, wait_until
from services.standin import Provider

SECONDS = float(os.environ.get("SOAK_SECONDS", 8))
# Shorter runs end while caches are still filling.
MEASURES_MEMORY = SECONDS >= 60
MEMORY_ALLOWANCE_KB = 2048

SCHEMA = """
CREATE TABLE users (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, sub text NOT NULL UNIQUE);
CREATE TABLE workspaces (id int PRIMARY KEY);
CREATE TABLE posts (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  author_id bigint NOT NULL REFERENCES users ON DELETE CASCADE,
  workspace_id int NOT NULL REFERENCES workspaces ON DELETE CASCADE, written_by text NOT NULL);
CREATE TABLE replies (post_id bigint NOT NULL REFERENCES posts ON DELETE CASCADE);
CREATE TABLE events (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, sub text, workspace_id int);
CREATE INDEX ON posts (author_id);
CREATE INDEX ON posts (workspace_id);
CREATE INDEX ON posts (written_by);
CREATE INDEX ON replies (post_id);
CREATE INDEX ON events (sub);
CREATE INDEX ON events (workspace_id);
SELECT erasure.register_subject('users', 'sub', 'delete', 'keycloak', max_attempts => 100);
SELECT erasure.register_workspace('workspaces', 'id', max_attempts => 100);
SELECT erasure.link('events', 'sub', 'users', 'sub');
SELECT erasure.link('events', 'workspace_id', 'workspaces');
"""

SUBJECT_ROWS = """SELECT (SELECT count(*) FROM users WHERE sub = ANY (names))
  + (SELECT count(*) FROM posts WHERE written_by = ANY (names))
  + (SELECT count(*) FROM events WHERE sub = ANY (names)) FROM CAST(%s AS text[]) names"""
WORKSPACE_ROWS = """SELECT (SELECT count(*) FROM workspaces WHERE id = ANY (ids))
  + (SELECT count(*) FROM posts WHERE workspace_id = ANY (ids))
  + (SELECT count(*) FROM events WHERE workspace_id = ANY (ids)) FROM CAST(%s AS int[]) ids"""

MIGRATIONS = [
    "CREATE TABLE IF NOT EXISTS extras (user_id bigint REFERENCES users ON DELETE CASCADE)",
    "DROP TABLE IF EXISTS extras",
    "ALTER TABLE events ADD IF NOT EXISTS note text",
    "ALTER TABLE events DROP IF EXISTS note",
    "VACUUM ANALYZE posts",
]

# Fences, a parent that just went, deadlocks, cancels and crashes. Anything else fails the test.
EXPECTED = {"RE001", "RE005", "23503", "40001", "40P01", "55P03", "57014", "57P02", "57P03"}


class Soak:
    def __init__(self, db, provider):
        self.db, self.provider = db, provider
        self.started = time.monotonic()
        self.stopping = threading.Event()
        self.cancellable = ["client backend", "erasure worker"]
        self.tally = collections.Counter()
        self.erased, self.purged = {}, {}  # by key, the acknowledged operation
        self.requested, self.bystanders = set(), set()
        self.registry = threading.Lock()
        self.kept_posts, self.kept_events = [], []

    def recent(self, rng, per_second):
        """A moving window of numbers, so that sessions meet on the same few."""
        return int((time.monotonic() - self.started) * per_second) + rng.randrange(8)

    def sign_up(self, number, group):
        """Opens the subject's account with the provider, once."""
        sub = f"user_{number}"
        with self.registry:
            if sub not in group:
                group.add(sub)
                self.provider.accounts.add(sub)
        return sub

    def write(self, session, rng):
        subject, workspace = self.recent(rng, 40), self.recent(rng, 2)
        sub = self.sign_up(subject, self.bystanders) if subject % 2 else f"user_{subject}"
        level = rng.choice(["READ COMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
        session.execute(f"BEGIN ISOLATION LEVEL {level}")
        if rng.random() < 0.5:
            session.execute(
                "SELECT erasure.guard_subject(%s), erasure.guard_workspace(%s::text)", sub, workspace
            )
        event = session.value(
            "INSERT INTO events (sub, workspace_id) VALUES (%s, %s) RETURNING id", sub, workspace
        )
        session.execute("INSERT INTO users (sub) VALUES (%s) ON CONFLICT DO NOTHING", sub)
        session.execute("INSERT INTO workspaces VALUES (%s) ON CONFLICT DO NOTHING", workspace)
        posts = session.column(
            "INSERT INTO posts (author_id, workspace_id, written_by) SELECT id, %s, sub FROM users WHERE sub = %s RETURNING id",
            workspace,
            sub,
        )
        session.execute("INSERT INTO replies SELECT unnest(%s::bigint[]) FROM generate_series(1, 5)", posts)
        session.execute("COMMIT")
        if subject % 2 and workspace % 2:
            self.kept_events.append(event)
            self.kept_posts.extend(posts)

    def erase(self, session, rng):
        sub = self.sign_up(self.recent(rng, 40) // 2 * 2, self.requested)
        receipt = session.value(
            "SELECT erasure.erase_subject(%s, %s, %s)", sub, str(uuid.uuid4()), rng.random() < 0.3
        )
        self.erased[sub] = receipt["operationId"]
        if (
            session.value("SELECT erasure.wait_for(%s, '200 ms')", receipt["operationId"])["status"]
            == "completed"
        ):
            assert session.value(SUBJECT_ROWS, [sub]) == 0, f"rows of {sub} outlived a completed receipt"
            assert sub not in self.provider.accounts, f"the account of {sub} outlived a completed receipt"

    def purge(self, session, rng):
        workspace = self.recent(rng, 2) // 2 * 2
        time.sleep(0.3)
        receipt = session.value(
            "SELECT erasure.delete_workspace(%s::text, %s)", workspace, f"soak-workspace-{workspace:08}"
        )
        self.purged[workspace] = receipt["operationId"]
        if receipt["status"] == "completed":
            assert session.value(WORKSPACE_ROWS, [workspace]) == 0, (
                f"rows of {workspace} outlived a completed receipt"
            )

    def migrate(self, session, rng):
        time.sleep(0.25)
        session.execute("SET lock_timeout = '200 ms'")
        session.execute(rng.choice(MIGRATIONS))

    def cancel(self, session, rng):
        time.sleep(0.1)
        targets = session.column(
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
            " AND backend_type = ANY (%s)",
            self.cancellable,
        )
        if targets:
            session.execute("SELECT pg_cancel_backend(%s)", rng.choice(targets))

    def act(self, action, seed):
        rng = random.Random(seed)
        with Session(self.db.dsn) as session:
            while not self.stopping.wait(0.005):
                try:
                    action(session, rng)
                    self.tally[action.__name__] += 1
                except psycopg.Error as error:
                    lost = error.sqlstate is None and isinstance(error, psycopg.OperationalError)
                    assert lost or error.sqlstate in EXPECTED, f"{action.__name__}: {error.sqlstate} {error}"
                    self.tally[error.sqlstate or "connection lost"] += 1
                    session.notices.clear()
                    roll_back(session)

    def crash(self):
        """Once one backend is killed, the postmaster ends all the others wherever they are."""
        # In another database, so that no cancel reaches it while it connects.
        with Session(self.db.cluster.dsn("postgres")) as victim:
            self.db.cluster.crash(victim.pid)
        self.tally["crash"] += 1

    def private_memory(self):
        """In kB, for the postmaster's children."""
        sizes = {}
        postmaster = self.db.cluster.pid
        for pid in Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split():
            try:
                title = Path(f"/proc/{pid}/cmdline").read_text().split("[local]")[0].strip("\0 ")
                sizes[pid, title] = int(
                    re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
                )
            except (OSError, TypeError):
                continue
        return sizes

    def check_promises(self):
        db = self.db
        db.wait_for(
            "SELECT NOT EXISTS (SELECT FROM erasure.operations WHERE status <> 'completed')", timeout=120
        )
        operations = set(db.column("SELECT operation_id::text FROM erasure.operations"))
        assert {*self.erased.values(), *self.purged.values()} <= operations, (
            "an acknowledged receipt was lost"
        )

        everyone = self.requested | self.bystanders
        # Includes those whose commit went through just before a crash took the answer.
        fenced = db.column(
            "SELECT sub FROM unnest(%s::text[]) sub WHERE erasure.is_fenced(sub)", list(everyone)
        )
        assert set(self.erased) <= set(fenced) <= self.requested
        assert db.value(SUBJECT_ROWS, fenced) == 0
        assert db.value(WORKSPACE_ROWS, list(self.purged)) == 0
        assert self.provider.accounts == everyone - set(fenced)

        assert db.count("events WHERE id = ANY (%s)", self.kept_events) == len(self.kept_events)
        assert db.count("posts WHERE id = ANY (%s)", self.kept_posts) == len(self.kept_posts)
        assert db.count("replies WHERE post_id = ANY (%s)", self.kept_posts) == 5 * len(self.kept_posts)
        assert db.count("replies WHERE NOT EXISTS (SELECT FROM posts WHERE id = post_id)") == 0


def roll_back(session):
    try:
        session.execute("ROLLBACK")
    except psycopg.Error:
        session.close()


def test_the_promises_hold(new_cluster):
    settings = {"deadlock_timeout": "100ms", "log_min_messages": "log", "autovacuum": "on"}
    db = new_cluster(settings).create_database()
    with Provider("keycloak") as provider:
        provider.add_to(db)
        db.execute(SCHEMA)
        soak = Soak(db, provider)
        actions = [soak.write] * 3 + [soak.erase] * 2 + [soak.purge, soak.migrate, soak.cancel]

        with ThreadPoolExecutor(len(actions)) as pool:
            actors = [pool.submit(soak.act, action, seed) for seed, action in enumerate(actions)]
            try:
                # Crashes and cancels renew processes, so they come first and memory is watched afterwards.
                crashes = max(1, int(SECONDS / 20))
                for _ in range(crashes):
                    time.sleep(SECONDS / 3 / crashes)
                    soak.crash()
                soak.cancellable = ["client backend"]
                time.sleep(SECONDS / 3)
                warm = soak.private_memory()
                time.sleep(SECONDS / 3)
                growth = {
                    process: size - warm[process]
                    for process, size in soak.private_memory().items()
                    if process in warm
                }
                wait_until(lambda: soak.erased and soak.purged and soak.kept_posts and soak.tally["RE001"])
            finally:
                soak.stopping.set()
                for actor in actors:
                    actor.result()

        print(dict(soak.tally), "\nmemory growth in kB:", growth)
        soak.check_promises()
        if MEASURES_MEMORY:
            assert any("erasure worker" in title for _, title in growth)
            assert max(growth.values()) < MEMORY_ALLOWANCE_KB
