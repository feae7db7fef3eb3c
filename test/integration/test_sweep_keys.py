"""The sweep on every kind of key, index and table."""

import pytest

from schemas import dangling_keys
from schemas.app import BLOG, every_mode
from schemas.erasing import Blocked, erase


@every_mode
def test_update_of_a_referenced_column_fires_its_keys(app):
    app.setup("""
        CREATE TABLE profiles (id int, user_id int UNIQUE REFERENCES users ON DELETE SET NULL);
        CREATE TABLE badges (id int, user_id int REFERENCES profiles (user_id) ON UPDATE CASCADE ON DELETE CASCADE);
        INSERT INTO profiles VALUES (1, 1), (2, 2);
        INSERT INTO badges VALUES (1, 1), (2, 2)""")

    app.erase()

    assert app.table("badges") == [(1, None), (2, 2)]


@every_mode
def test_three_set_null_keys_on_one_row(app):
    key = "int REFERENCES users ON DELETE SET NULL"
    app.setup(
        f"CREATE TABLE tasks (id int, a {key}, b {key}, c {key}); INSERT INTO tasks VALUES (1, 1, 1, 1)"
    )

    app.erase()

    assert app.table("tasks") == [(1, None, None, None)]


@every_mode
def test_root_that_refers_to_its_own_children(app):
    app.setup(
        BLOG
        + """ALTER TABLE users ADD pinned int REFERENCES posts, ADD first int REFERENCES posts ON DELETE SET NULL,
                               ADD last int REFERENCES posts ON DELETE SET NULL;
             UPDATE users SET pinned = id, first = id, last = id"""
    )

    app.erase()

    assert app.ids("users") == app.ids("comments") == [2, 3]


@every_mode
def test_set_default(app):
    app.setup("""
        CREATE TABLE tasks (id int, owner int DEFAULT 2 REFERENCES users ON DELETE SET DEFAULT);
        INSERT INTO tasks VALUES (1, 1), (2, 3)""")

    app.erase("ann")
    assert app.table("tasks") == [(1, 2), (2, 3)]
    app.blocked("tasks", key="bob")


@every_mode
@pytest.mark.parametrize("key", ["REFERENCES users", ""], ids=["key", "link"])
@pytest.mark.parametrize("assignments", ["user_id = user_id", "user_id = 1", "user_id = id"])
def test_assignments_that_keep_the_reference_block(app, key, assignments):
    app.setup(f"CREATE TABLE tasks (id int, user_id int {key}); INSERT INTO tasks VALUES (1, 1)")
    if not key:
        app.link("tasks", "user_id")
    app.rule("tasks", "user_id", "anonymize", assignments)

    app.blocked("tasks")


@every_mode
def test_placeholder_that_does_not_exist_blocks(app):
    app.setup("CREATE TABLE tasks (id int, user_id int REFERENCES users); INSERT INTO tasks VALUES (1, 1)")
    app.rule("tasks", "user_id", "anonymize", "user_id = 99")

    app.blocked("tasks")


@every_mode
def test_row_moved_onto_a_parent_that_also_goes(app):
    app.setup(
        BLOG
        + """CREATE TABLE pins (id int, user_id int REFERENCES users, post_id int REFERENCES posts ON DELETE CASCADE);
             INSERT INTO pins VALUES (1, 1, 2)"""
    )
    app.rule("pins", "user_id", "detach", "post_id = 1")

    try:
        app.erase()
    except Blocked:
        assert app.ids("users") == [1, 2, 3]
    assert dangling_keys(app.db) == []


@every_mode
def test_match_full_and_partly_null_composite_keys(app):
    app.setup("""
        ALTER TABLE users ADD UNIQUE (id, email);
        CREATE TABLE simple (id int, a int, b text, FOREIGN KEY (a, b) REFERENCES users (id, email) ON DELETE CASCADE);
        CREATE TABLE whole (id int, a int, b text,
                            FOREIGN KEY (b, a) REFERENCES users (email, id) MATCH FULL ON DELETE SET NULL);
        INSERT INTO simple VALUES (1, 1, 'ann@example.test'), (2, 1, NULL);
        INSERT INTO whole VALUES (1, 1, 'ann@example.test')""")

    app.erase()

    assert (app.ids("simple"), app.table("whole")) == ([2], [(1, None, None)])


@every_mode
def test_composite_keys_do_not_match_crosswise(app):
    app.setup("""
        CREATE TABLE cells (x int, y int, user_id int REFERENCES users ON DELETE CASCADE, PRIMARY KEY (x, y));
        CREATE TABLE marks (id int, x int, y int, FOREIGN KEY (x, y) REFERENCES cells ON DELETE CASCADE);
        CREATE INDEX ON marks (x);
        INSERT INTO cells VALUES (1, 1, 1), (2, 2, 1), (1, 2, 2), (2, 1, 2);
        INSERT INTO marks SELECT x * 10 + y, x, y FROM cells""")

    app.erase()

    assert app.ids("marks") == [12, 21]


@every_mode
def test_parent_value_too_wide_for_the_childs_type(app):
    app.setup("""
        CREATE TABLE posts (id bigint PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE comments (id int, post_id smallint REFERENCES posts ON DELETE CASCADE);
        CREATE INDEX ON comments (post_id);
        INSERT INTO posts VALUES (1, 2), (65537, 1), (4294967297, 1), (2, 1);
        INSERT INTO comments VALUES (1, 1), (2, 2)""")

    app.erase()

    assert app.ids("comments") == [1]


@every_mode
@pytest.mark.parametrize(
    "index",
    [
        "(post_id) WHERE id > 100",
        "USING hash (post_id)",
        "USING brin (post_id)",
        "(id, post_id)",
        "(post_id DESC)",
    ],
)
def test_any_kind_of_index(app, index):
    app.setup(BLOG + f"CREATE INDEX ON comments {index}")

    app.erase()

    assert app.ids("comments") == [2, 3]


def test_index_that_a_failed_build_left_invalid(app):
    app.setup(BLOG + "INSERT INTO comments VALUES (4, 1)")
    app.fails("23505", "CREATE UNIQUE INDEX CONCURRENTLY ON comments (post_id)")

    app.erase()

    assert app.ids("comments") == [2, 3]


@every_mode
def test_foreign_key_to_one_partition(app):
    app.setup("""
        CREATE TABLE posts (kind int, id int, user_id int REFERENCES users ON DELETE CASCADE) PARTITION BY LIST (kind);
        CREATE TABLE articles PARTITION OF posts (PRIMARY KEY (id)) FOR VALUES IN (1);
        CREATE TABLE polls PARTITION OF posts (PRIMARY KEY (id)) FOR VALUES IN (2);
        CREATE TABLE votes (id int, poll_id int REFERENCES polls ON DELETE CASCADE);
        INSERT INTO posts VALUES (1, 1, 1), (2, 1, 2), (2, 2, 1);
        INSERT INTO votes VALUES (1, 1), (2, 2)""")

    app.erase()

    assert app.ids("votes") == [1]


@every_mode
def test_partitions_whose_keys_act_differently(app):
    app.setup("""
        CREATE TABLE logs (id int, user_id int) PARTITION BY LIST (id);
        CREATE TABLE kept PARTITION OF logs (user_id REFERENCES users ON DELETE SET NULL) FOR VALUES IN (1);
        CREATE TABLE dropped PARTITION OF logs (user_id REFERENCES users ON DELETE CASCADE) FOR VALUES IN (2);
        INSERT INTO logs VALUES (1, 1), (2, 1)""")

    try:
        app.erase()
    except Blocked:
        assert app.table("logs") == [(1, 1), (2, 1)]
    else:
        assert app.table("logs") == [(1, None)]


@every_mode
def test_root_row_in_an_inheritance_child(app):
    app.setup("CREATE TABLE admins () INHERITS (users); INSERT INTO admins VALUES (8, 'ann'), (9, 'dee')")

    app.erase()

    assert app.ids("users") == [2, 3, 9]


@every_mode
def test_key_that_is_not_valid_or_whose_triggers_are_disabled(app):
    app.setup(
        BLOG
        + """CREATE TABLE notes (id int, user_id int); INSERT INTO notes VALUES (1, 1), (2, 77);
             ALTER TABLE notes ADD FOREIGN KEY (user_id) REFERENCES users ON DELETE CASCADE NOT VALID;
             ALTER TABLE posts DISABLE TRIGGER ALL"""
    )

    app.erase()

    assert (app.ids("notes"), app.ids("comments")) == ([2], [2, 3])


@every_mode
def test_foreign_table(app):
    server = app.cluster
    app.setup(f"""
        CREATE SCHEMA remote;
        CREATE TABLE remote.events (id int, user_id int);
        INSERT INTO remote.events VALUES (1, 1), (2, 2);
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{server.host}', port '{server.port}', dbname '{app.name}');
        CREATE USER MAPPING FOR postgres SERVER self OPTIONS (user 'postgres');
        CREATE FOREIGN TABLE events (id int, user_id int) SERVER self OPTIONS (schema_name 'remote')""")
    app.link("events", "user_id")

    app.erase()

    assert app.ids("remote.events") == [2]


@every_mode
@pytest.mark.parametrize("column", ["text DEFAULT 'tag'", "text GENERATED ALWAYS AS ('tag') STORED"])
def test_key_column_that_was_added_to_existing_rows(app, column):
    app.setup(f"""
        CREATE TABLE labels (user_id int REFERENCES users ON DELETE CASCADE); INSERT INTO labels VALUES (1);
        ALTER TABLE labels ADD name {column};
        CREATE UNIQUE INDEX ON labels (name);
        CREATE TABLE uses (id int, name text REFERENCES labels (name) ON DELETE CASCADE);
        INSERT INTO uses VALUES (1, 'tag')""")

    app.erase()

    assert app.ids("uses") == []


@every_mode
def test_rows_that_were_updated_in_place_many_times(app):
    app.setup(BLOG + "ALTER TABLE comments ADD edits int DEFAULT 0; CREATE INDEX ON comments (post_id)")
    for _ in range(300):
        app.execute("UPDATE comments SET edits = edits + 1")
    app.execute("UPDATE comments SET post_id = 3 - post_id WHERE id < 3")

    app.erase()

    assert app.ids("comments") == [1, 3]


@pytest.mark.parametrize(
    ("own", "parents", "value"),
    [("int", "int", "n"), ("bigint", "int", "n"), ("citext", "citext", "'key ' || n")],
)
def test_long_chain_with_no_index_costs_a_few_scans(app, own, parents, value):
    app.setup(f"""
        CREATE EXTENSION citext;
        CREATE TABLE tokens (id {own} PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE, parent {parents});
        INSERT INTO tokens SELECT {value}, CASE WHEN n < 3 THEN n END, upper((lag({value}, 2) OVER ())::text)::{parents}
        FROM generate_series(1, 1000) n;
        ALTER TABLE tokens ADD FOREIGN KEY (parent) REFERENCES tokens ON DELETE CASCADE""")

    with app.connect() as fresh, fresh.connection.transaction():
        erase(fresh, "ann")
        scans = fresh.value("SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'tokens'")

    assert scans < 20
    assert (app.count("tokens"), app.value("SELECT rows_deleted FROM erasure.operations")) == (500, 501)
