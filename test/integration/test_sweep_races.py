"""Writers, updaters and migrations that race a sweep."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import wait_until
from schemas import dangling_keys
from schemas.app import INDEXED_BLOG
from schemas.erasing import Blocked, erase, new_key

old_snapshots = pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])


def erase_during(app, change):
    """Erases while `change` is uncommitted. It ends once the erasure waits for it."""
    writer, eraser = app.connect(), app.connect()
    writer.execute(f"BEGIN; {change}")
    with ThreadPoolExecutor(1) as pool:
        pid = eraser.pid
        erasure = pool.submit(erase, eraser, "ann")
        wait_until(
            lambda: erasure.done() or app.value("SELECT pg_blocking_pids(%s)", pid), message="it waits"
        )
        writer.execute("COMMIT")
        return erasure.result()


@pytest.mark.parametrize(
    ("change", "posts", "comments"),
    [
        ("INSERT INTO comments VALUES (3, 1)", [2], [2]),
        ("INSERT INTO posts VALUES (3, 1); INSERT INTO comments VALUES (3, 3)", [2], [2]),
        ("UPDATE comments SET post_id = 1", [2], []),
        ("UPDATE posts SET user_id = 1", [], []),
        ("UPDATE comments SET body = 'edited'", [2], [2]),
        ("UPDATE posts SET body = 'edited'", [2], [2]),
        ("UPDATE users SET email = id", [2], [2]),
        ("UPDATE comments SET post_id = 2", [2], [1, 2]),
        ("UPDATE posts SET user_id = 2", [1, 2], [1, 2]),
        ("DELETE FROM comments WHERE id = 1", [2], [2]),
        ("DELETE FROM users WHERE id = 1", [2], [2]),
        (
            "DELETE FROM posts WHERE id = 1; INSERT INTO posts VALUES (1, 2); INSERT INTO comments VALUES (5, 1)",
            [1, 2],
            [2, 5],
        ),
        (
            "UPDATE comments SET post_id = NULL WHERE id = 1; UPDATE posts SET id = 7 WHERE id = 1; INSERT INTO comments VALUES (7, 7)",
            [2],
            [1, 2],
        ),
        ("UPDATE users SET sub = 'renamed' WHERE id = 1", [1, 2], [1, 2]),
    ],
)
@pytest.mark.parametrize("triggers", [False, True], ids=["plain", "triggers"])
def test_erasure_waits_for_a_writer_and_sees_its_work(app, change, posts, comments, triggers):
    app.setup(INDEXED_BLOG)
    for table in ["users", "posts", "comments"] * triggers:
        app.trigger(table, "BEFORE DELETE", "RETURN OLD")

    erase_during(app, change)

    assert (app.ids("posts"), app.ids("comments")) == (posts, comments)


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ("UPDATE posts SET body = 'keep'", [(1, None, "blank"), (2, 2, "keep")]),
        ("UPDATE posts SET user_id = 2, body = 'keep'", [(1, 2, "keep"), (2, 2, "keep")]),
        ("INSERT INTO posts VALUES (3, 1, 'keep')", [(2, 2, None), (3, None, "blank")]),
    ],
)
def test_conditions_are_tested_on_the_row_that_the_writer_left(app, change, left):
    app.setup(INDEXED_BLOG)
    app.rule("posts", "user_id", "detach", "body = 'blank'", condition="body = 'keep'")

    erase_during(app, change)

    assert app.table("posts") == left


@pytest.mark.parametrize(
    "change", ["UPDATE comments SET body = 'unpaid'", "INSERT INTO comments VALUES (3, 1, 'unpaid')"]
)
def test_blocker_that_a_writer_makes_meanwhile_blocks(app, change):
    app.setup(INDEXED_BLOG)
    app.rule("comments", "post_id", "restrict", condition="body = 'unpaid'")

    with pytest.raises(Blocked):
        erase_during(app, change)


def test_row_that_moves_to_another_partition_meanwhile(app):
    app.setup("""
        CREATE TABLE logs (id int, user_id int REFERENCES users ON DELETE CASCADE) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF logs FOR VALUES IN (1);
        CREATE TABLE two PARTITION OF logs DEFAULT;
        INSERT INTO logs VALUES (1, 1)""")

    erase_during(app, "UPDATE logs SET id = 2")

    assert app.ids("logs") == []


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ("INSERT INTO tokens VALUES (100, NULL, 50), (101, NULL, 100)", [0]),
        ("UPDATE tokens SET parent = parent WHERE id >= 50", [0]),
        (
            "UPDATE tokens SET parent = 0 WHERE id = 58; SELECT FROM tokens WHERE id = 50 FOR SHARE",
            [0, 58, 59, 60],
        ),
    ],
)
def test_writer_deep_in_a_chain_with_no_index(app, change, left):
    app.setup("""
        CREATE TABLE tokens (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE,
                             parent int REFERENCES tokens ON DELETE CASCADE);
        INSERT INTO tokens VALUES (0, 2, NULL), (1, 1, NULL);
        INSERT INTO tokens SELECT n, NULL, n - 1 FROM generate_series(2, 60) n""")

    erase_during(app, change)

    assert app.ids("tokens") == left


def test_tombstone_waits_for_the_writer_of_a_child(app):
    app.setup(INDEXED_BLOG)
    app.rule("users", None, "anonymize", "email = NULL")

    erase_during(app, "INSERT INTO posts VALUES (3, 1)")

    assert app.ids("posts") == [2]


def test_orphaned_parent_that_gains_a_referrer_meanwhile_stays(app):
    app.setup("""
        CREATE TABLE blobs (id int PRIMARY KEY); INSERT INTO blobs VALUES (1);
        CREATE TABLE files (id int, user_id int REFERENCES users ON DELETE CASCADE,
                            blob_id int REFERENCES blobs ON DELETE CASCADE);
        INSERT INTO files VALUES (1, 1, 1)""")
    app.rule("files", "blob_id", "delete_orphaned_parent")

    erase_during(app, "INSERT INTO files VALUES (2, 2, 1)")

    assert (app.ids("blobs"), app.ids("files")) == ([1], [2])


def test_parent_goes_when_its_last_two_referrers_are_erased_at_once(app):
    app.setup("""
        CREATE TABLE homes (id int PRIMARY KEY); INSERT INTO homes VALUES (1);
        ALTER TABLE users ADD home int REFERENCES homes; UPDATE users SET home = 1 WHERE id < 3""")
    app.rule("users", "home", "delete_orphaned_parent")

    erase_during(app, "SELECT erasure.erase_subject('bob', md5(''))")

    assert app.ids("homes") == []


@pytest.mark.parametrize(
    "migration",
    [
        "CREATE TABLE later (id int, post_id int REFERENCES posts ON DELETE CASCADE); INSERT INTO later VALUES (1, 1)",
        "CREATE TABLE later (id int, user_id int REFERENCES users ON DELETE CASCADE); INSERT INTO later VALUES (1, 1)",
        "ALTER TABLE comments RENAME TO remarks; CREATE TABLE later (id int)",
        "ALTER TABLE comments RENAME post_id TO x; ALTER TABLE comments RENAME id TO post_id; CREATE TABLE later (id int)",
        "ALTER TABLE comments ALTER post_id TYPE bigint; CREATE TABLE later (id int)",
        "DROP TABLE comments; CREATE TABLE later (id int)",
        "LOCK posts; CREATE TABLE later AS SELECT 1 id, 1 post; SELECT erasure.link('later', 'post', 'posts')",
    ],
)
@pytest.mark.parametrize("cached", [False, True], ids=["cold", "cached"])
def test_migration_that_commits_while_the_erasure_waits(app, migration, cached):
    app.setup(INDEXED_BLOG)
    if cached:
        app.erase("cy")
    else:
        app.db.close()
    writer = app.connect()
    writer.execute(f"BEGIN; {migration}")

    erasure = app.background("SELECT erasure.erase_subject('ann', %s)", new_key())
    app.connect().wait_for("SELECT cardinality(pg_blocking_pids(%s)) > 0", app.pid)
    writer.execute("COMMIT")

    assert erasure.result()["status"] == "completed"
    assert (app.ids("posts"), app.ids("later"), dangling_keys(app.db)) == ([2], [], [])


def test_migration_that_drops_a_cascade_meanwhile_is_obeyed(app):
    app.setup(INDEXED_BLOG)

    erase_during(
        app,
        """ALTER TABLE comments DROP CONSTRAINT comments_post_id_fkey,
                                ADD FOREIGN KEY (post_id) REFERENCES posts ON DELETE SET NULL""",
    )

    assert app.table("comments", "id, post_id") == [(1, None), (2, 2)]


@old_snapshots
@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO comments VALUES (3, 1)",
        "INSERT INTO posts VALUES (3, 1)",
        "UPDATE comments SET body = 'edited'",
        "INSERT INTO mail VALUES (1, 'ann')",
        "CREATE TABLE later AS SELECT 'ann' sub; SELECT erasure.link('later', 'sub', 'users', 'sub'); CREATE VIEW v AS TABLE later",
        "DELETE FROM users WHERE id = 1; INSERT INTO users VALUES (1, 'ann'); INSERT INTO posts VALUES (1, 1)",
    ],
)
def test_what_commits_after_the_callers_snapshot_is_erased_or_refused(app, level, change):
    app.setup(INDEXED_BLOG + "CREATE TABLE mail (id int, sub text)")
    app.link("mail", "sub", "users", "sub")
    eraser = app.connect()
    eraser.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT count(*) FROM posts")
    app.execute(change)

    try:
        erase(eraser, "ann")
        eraser.execute("COMMIT")
    except psycopg.errors.SerializationFailure:
        eraser.execute("ROLLBACK")
        erase(eraser, "ann")

    assert (app.ids("users"), app.ids("posts"), app.ids("comments"), app.ids("mail")) == (
        [2, 3],
        [2],
        [2],
        [],
    )
    assert "later" not in change or app.count("later") == 0


@old_snapshots
@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO pins VALUES (1)",
        "UPDATE comments SET body = 'unpaid'",
        "INSERT INTO disputes VALUES (1)",
        "SELECT erasure.set_rule('subject', 'posts', 'user_id', 'restrict')",
    ],
)
def test_blocker_that_commits_after_the_callers_snapshot_is_seen(app, level, change):
    app.setup(
        INDEXED_BLOG
        + "CREATE TABLE pins (post_id int REFERENCES posts); CREATE TABLE disputes (comment_id int)"
    )
    app.rule("comments", "post_id", "restrict", condition="body = 'unpaid' OR id IN (TABLE disputes)")
    eraser = app.connect()
    erase(eraser, "cy")
    eraser.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT count(*) FROM posts")
    app.execute(change)

    with pytest.raises((Blocked, psycopg.errors.SerializationFailure)):
        erase(eraser, "ann")


def test_two_erasures_that_meet_both_complete(app):
    app.setup("""
        CREATE TABLE follows (a int REFERENCES users ON DELETE CASCADE, b int REFERENCES users ON DELETE CASCADE);
        CREATE INDEX ON follows (a);
        CREATE INDEX ON follows (b);
        INSERT INTO follows VALUES (1, 2), (2, 1), (3, 3)""")
    # Each holds one row by the time that it wants the other's.
    app.trigger("follows", "BEFORE DELETE", "PERFORM pg_sleep(0.2); RETURN OLD")

    erasures = []
    for sub in ["ann", "bob"]:
        eraser = app.connect()
        # Its three tries at giving way must outlast a stall of the other.
        eraser.execute("SET deadlock_timeout = '4s'")
        erasures.append(eraser.background("SELECT erasure.erase_subject(%s, %s)", sub, new_key()))

    assert [erasure.result()["status"] for erasure in erasures] == ["completed", "completed"]
    assert app.table("follows") == [(3, 3)]


def test_cancelled_erasure_leaves_nothing_behind(app):
    app.setup(INDEXED_BLOG)
    app.trigger("comments", "BEFORE DELETE", "PERFORM pg_sleep(60) WHERE OLD.id = 1; RETURN OLD")

    erasure = app.background("SELECT erasure.erase_subject('ann', %s)", new_key())
    app.connect().wait_for(
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid = %s AND wait_event = 'PgSleep'",
        app.pid,
    )

    assert erasure.exception().sqlstate == "57014"
    app.execute("DELETE FROM users WHERE id = 2")
    assert (app.ids("users"), app.ids("comments"), app.count("erasure.receipts")) == ([1, 3], [1], 0)
