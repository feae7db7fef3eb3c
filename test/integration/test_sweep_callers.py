"""The sweep within its caller's transaction and settings, and beside other sessions."""

import pytest

from schemas.app import BLOG, call, every_mode
from schemas.erasing import erase


@pytest.mark.parametrize("fails", [False, True])
def test_keys_work_as_always_after_an_erasure(app, fails):
    app.setup(BLOG)
    if fails:
        app.trigger("posts", "BEFORE DELETE", "IF OLD.id = 1 THEN RAISE 'no'; END IF; RETURN OLD")

    app.execute("""
        DO $$ BEGIN PERFORM erasure.erase_subject('ann', 'sixteen-characters'); EXCEPTION WHEN OTHERS THEN END $$;
        DELETE FROM users WHERE id = 2""")

    assert app.ids("comments") == ([1, 3] if fails else [3])


def test_other_sessions_keep_their_cascades_during_an_erasure(app):
    app.setup(BLOG)
    eraser = app.connect()
    eraser.execute("BEGIN")
    erase(eraser, "ann")

    app.execute("DELETE FROM posts WHERE id = 2")

    assert app.ids("comments") == [1, 3]


@every_mode
@pytest.mark.parametrize(
    "setting",
    [
        "session_replication_role = replica",
        "extra_float_digits = -10",
        "TimeZone = 'Pacific/Auckland'",
        "array_nulls = off",
        "standard_conforming_strings = off",
        "transform_null_equals = on",
        "row_security = off",
        "enable_seqscan = off",
        "plan_cache_mode = force_generic_plan",
        "search_path = ''",
        "quote_all_identifiers = on",
        "default_transaction_isolation = serializable",
    ],
)
def test_callers_settings_change_nothing(app, setting):
    app.setup(r"""
        CREATE TABLE readings (at timestamptz, level float8, user_id int REFERENCES users ON DELETE CASCADE,
                               PRIMARY KEY (at, level));
        CREATE TABLE notes (id int, at timestamptz, level float8, FOREIGN KEY (at, level) REFERENCES readings ON DELETE CASCADE);
        CREATE TABLE files (id int, user_id int, path text, day date);
        INSERT INTO readings VALUES ('2020-01-02', 1 / 3.0, 1), ('2020-01-02', 0.33333, 2), ('2020-02-01', 1 / 3.0, 2);
        INSERT INTO notes SELECT user_id, at, level FROM readings;
        INSERT INTO files VALUES (1, 1, 'a\b', '2020-01-02'), (2, 1, 'a\b', '2020-02-01')""")
    app.link(
        "files",
        "user_id",
        condition=r"path = 'a\b' AND day = '2020-01-02' AND to_timestamp(0) = '1970-01-01 00:00'",
    )
    app.connection.close()
    app.execute(f"SET {setting}; SET client_min_messages = error")

    app.erase()

    assert (app.ids("public.notes"), app.ids("public.files")) == ([2, 2], [2])


def test_callback_writes_are_swept(app):
    app.execute(
        BLOG
        + """CREATE FUNCTION goodbye(subject text) RETURNS void LANGUAGE sql AS
                 $$ INSERT INTO posts SELECT 9, id FROM users WHERE sub = subject; INSERT INTO comments VALUES (9, 9) $$"""
    )
    app.setup(callback="goodbye(text)")

    app.erase()

    assert app.ids("posts") == app.ids("comments") == [2, 3]


def test_rows_that_the_caller_wrote_in_the_same_transaction(app):
    app.setup(BLOG.replace("CASCADE", "CASCADE INITIALLY DEFERRED"))

    with app.connection.transaction():
        app.execute("INSERT INTO comments VALUES (8, 8); INSERT INTO posts VALUES (8, 1)")
        app.erase()

    assert app.ids("comments") == [2, 3]


def test_callers_deferred_keys_stay_deferred(app):
    app.setup(BLOG.replace("CASCADE", "CASCADE INITIALLY DEFERRED"))

    with app.connection.transaction():
        app.execute("INSERT INTO comments VALUES (8, 8)")
        app.erase()
        app.execute("INSERT INTO comments VALUES (9, 8); INSERT INTO posts VALUES (8, 2)")

    assert app.ids("comments") == [2, 3, 8, 9]


def test_erasures_called_from_a_query_on_the_root(app):
    app.setup(BLOG)

    app.execute("SELECT erasure.erase_subject(sub, md5(sub)) FROM users WHERE id < 3")

    assert app.ids("users") == app.ids("comments") == [3]


def test_erasure_called_from_a_trigger(app):
    app.setup(BLOG + "CREATE TABLE requests (sub text)")
    app.trigger(
        "requests", "AFTER INSERT", "PERFORM erasure.erase_subject(NEW.sub, md5(NEW.sub)); RETURN NULL"
    )

    app.execute("INSERT INTO requests VALUES ('ann'), ('bob')")

    assert app.ids("users") == app.ids("comments") == [3]


def test_erasure_that_sets_off_another(app):
    app.setup(BLOG)
    app.trigger(
        "posts",
        "AFTER DELETE",
        "IF OLD.id = 1 THEN PERFORM erasure.erase_subject('bob', md5('')); END IF; RETURN NULL",
    )

    app.erase()

    assert app.ids("users") == app.ids("comments") == [3]
    assert app.call("is_fenced", "bob")


def test_logical_decoding_sees_every_deleted_row(new_cluster):
    db = new_cluster({"wal_level": "logical"}, preload=False).create_database()
    db.execute("CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (1), (2), (3);" + BLOG)
    call(db, "register_subject", "users", "id", "retain")
    db.execute("SELECT pg_create_logical_replication_slot('changes', 'test_decoding')")

    erase(db, "1")

    changes = db.column(
        "SELECT data FROM pg_logical_slot_get_changes('changes', NULL, NULL) WHERE data ~ 'DELETE'"
    )
    assert sorted(changes) == [
        f"table public.{name}: DELETE: id[integer]:1" for name in ["comments", "posts", "users"]
    ]


@every_mode
def test_temporary_tables_of_other_sessions_are_left_alone(app):
    app.setup("CREATE TABLE logs AS SELECT id, id AS user_id FROM users")
    app.call("link_by_name", "user_id", "users")
    app.connect().execute("CREATE TEMP TABLE heir () INHERITS (logs); CREATE TEMP TABLE copy AS TABLE logs")

    app.erase()

    assert app.ids("logs") == [2, 3]
