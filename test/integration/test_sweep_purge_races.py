"""Writers, updaters and migrations between the batches of a purge."""

import contextlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import wait_until
from schemas.app import INDEXED_BLOG, batch_modes, every_mode
from schemas.erasing import Blocked, advance, stops

BIG_BLOG = (
    INDEXED_BLOG
    + """INSERT INTO posts SELECT n, 1 FROM generate_series(10, 29) n;
         INSERT INTO comments SELECT n, 10 + n % 20 FROM generate_series(100, 499) n;"""
)


def start_slowly(app):
    app.trigger("comments", "BEFORE DELETE", "PERFORM pg_sleep(0.0001); RETURN OLD")
    app.execute("SET erasure.batch_time = '1ms'")
    return app.start()


@batch_modes
def test_parent_that_moves_away_between_batches_keeps_its_children(app):
    app.setup(BIG_BLOG)
    operation = start_slowly(app)
    for _ in stops(app.db, operation):
        if app.count("comments") < 402:
            break

    moved = app.column("UPDATE posts SET user_id = 2 WHERE id % 2 = 0 RETURNING id")
    kept = app.column("SELECT id FROM comments WHERE post_id = ANY (%s) ORDER BY 1", moved)
    app.erase()

    assert len(kept) > 50
    assert (app.ids("posts"), app.ids("comments")) == (sorted(moved), kept)


@batch_modes
def test_parent_whose_move_is_not_yet_committed_keeps_its_children(app):
    app.setup(BIG_BLOG)
    operation = start_slowly(app)
    mover, runner = app.connect(), app.connect()
    mover.execute("BEGIN; UPDATE posts SET user_id = 2 WHERE id = 10")

    purge = runner.background("CALL erasure.run_due()")
    wait_until(
        lambda: purge.done() or app.value("SELECT pg_blocking_pids(%s)", runner.pid), message="it waits"
    )
    mover.execute("COMMIT")
    purge.result()
    app.execute("UPDATE erasure.jobs SET status = 'pending', attempts = 0")

    assert advance(app.db, operation)
    assert (app.ids("posts"), app.count("comments WHERE post_id = 10")) == ([2, 10], 20)


@batch_modes
def test_purge_that_gave_way_to_a_lock_goes_on(app):
    app.setup(BIG_BLOG)
    app.start()
    writer, watcher = app.connect(), app.connect()
    writer.execute("BEGIN; UPDATE posts SET body = 'edited' WHERE id = 10")

    with ThreadPoolExecutor(1) as pool:
        purge = pool.submit(app.erase)
        watcher.wait_for("SELECT last_error LIKE '55P03%' FROM erasure.operations")
        writer.execute("COMMIT")
    purge.result()

    assert app.ids("posts") == app.ids("comments") == [2]


@batch_modes
def test_table_added_in_mid_purge_is_purged(app):
    app.setup(BIG_BLOG)
    operation = start_slowly(app)
    assert not advance(app.db, operation, "1 ms")

    app.connect().execute("""
        CREATE TABLE later (id int, post_id int);
        INSERT INTO later SELECT id, id FROM posts;
        SELECT erasure.link('later', 'post_id', 'posts');
        ALTER TABLE comments RENAME post_id TO parent_id""")
    app.erase()

    assert app.ids("later") == app.ids("comments") == [2]


@batch_modes
def test_blocker_added_in_mid_purge_stops_it(app):
    app.setup(BIG_BLOG)
    app.rule("posts", "user_id", "restrict", condition="body = 'disputed'")
    operation = start_slowly(app)
    assert not advance(app.db, operation, "1 ms")

    disputed = app.column("UPDATE posts SET body = 'disputed' WHERE user_id = 1 RETURNING id")

    with pytest.raises(Blocked):
        app.erase()
    assert app.ids("posts WHERE user_id = 1") == sorted(disputed)


@batch_modes
def test_one_parent_with_many_children_takes_many_batches(app):
    app.setup(
        INDEXED_BLOG
        + "INSERT INTO comments SELECT n, 1 FROM generate_series(10, 30009) n; CREATE TABLE seen (xid text)"
    )
    app.execute("""
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN INSERT INTO seen SELECT pg_current_xact_id() FROM gone; RETURN NULL; END $$;
        CREATE TRIGGER note AFTER DELETE ON comments REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note();
        SET erasure.batch_time = '1ms'""")

    app.erase()

    assert app.ids("comments") == [2]
    assert app.value("SELECT max(count) FROM (SELECT count(*) FROM seen GROUP BY xid) batches") < 15000


def churn(session, stop, seed):
    """Random writes, half of them to rows that are being erased. Bob's own rows are numbered from 5000."""
    choose = random.Random(seed)
    written = []
    # Bounded, so that the purge cannot be made to give way for ever.
    while not stop.is_set() and len(written) < 2000:
        post, number = choose.randint(10, 29), 5000 + len(written) * 2 + seed
        statement = choose.choice(
            [
                f"INSERT INTO comments VALUES (0, {post})",
                f"UPDATE comments SET post_id = {post} WHERE id = {choose.randint(100, 499)}",
                f"UPDATE posts SET body = 'edited' WHERE id = {post}",
                f"INSERT INTO posts VALUES ({choose.randint(30, 999)}, 1)",
            ]
        )
        with contextlib.suppress(psycopg.Error):
            session.execute(statement)
        session.execute(f"INSERT INTO comments VALUES ({number}, 2)")
        written.append(number)
    return written


@every_mode
def test_busy_writers_lose_nothing_and_leave_nothing(app):
    app.setup(BIG_BLOG)
    app.trigger("comments", "BEFORE DELETE", "PERFORM pg_sleep(0.0001); RETURN OLD")
    app.execute("SET erasure.batch_time = '20ms'; SET deadlock_timeout = '5s'")
    stop = threading.Event()
    writers = [app.connect() for _ in range(2)]
    for writer in writers:
        writer.execute("SET deadlock_timeout = '10ms'")

    with ThreadPoolExecutor(2) as pool:
        results = [pool.submit(churn, writer, stop, seed) for seed, writer in enumerate(writers)]
        try:
            app.wait_for("SELECT count(*) > 5 FROM comments WHERE id >= 5000")
            app.erase()
        finally:
            stop.set()

    assert app.ids("posts") == [2]
    assert app.ids("comments") == sorted([2, *results[0].result(), *results[1].result()])


@batch_modes
@pytest.mark.parametrize(
    "change",
    [
        "UPDATE users SET sub = 'renamed' WHERE id = 1",
        "UPDATE users SET sub = NULL WHERE id = 1",
        "UPDATE users SET email = 'moved@example.test' WHERE id = 1",
        "UPDATE users SET id = 9 WHERE id = 1",
        "DELETE FROM users WHERE id = 1",
    ],
)
def test_root_row_that_changes_before_its_purge_hides_nothing(app, change):
    app.setup("CREATE TABLE visits AS SELECT id, id AS user_id FROM users; CREATE TABLE mail AS TABLE users")
    app.link("visits", "user_id")
    app.link("mail", "email", "users", "email")
    app.start()

    with contextlib.suppress(psycopg.Error):
        app.execute(change)
    app.erase()

    assert app.ids("users") == app.ids("visits") == app.ids("mail") == [2, 3]


@batch_modes
def test_purge_does_not_follow_an_address_that_passed_to_someone_else(app):
    app.setup("CREATE TABLE mail AS SELECT id, email FROM users")
    app.link("mail", "email", "users", "email")
    app.start()

    with contextlib.suppress(psycopg.Error):
        app.execute("""
            UPDATE users SET email = 'new@example.test' WHERE id = 2;
            UPDATE users SET email = 'bob@example.test' WHERE id = 1""")
    app.erase()

    assert app.ids("mail") == [2, 3]
