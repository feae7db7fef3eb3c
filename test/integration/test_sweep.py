"""The sweep among other people's triggers, keys and settings."""

import psycopg
import pytest

from schemas import contents, dangling_keys, difference
from schemas.app import batch_modes, call, every_mode
from schemas.erasing import Blocked, erase

BLOG = """
    CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
    CREATE TABLE comments (id int PRIMARY KEY, post_id int REFERENCES posts ON DELETE CASCADE);
    INSERT INTO posts VALUES (1, 1), (2, 2), (3, 3);
    INSERT INTO comments VALUES (1, 1), (2, 2), (3, 3);
"""


@every_mode
@pytest.mark.parametrize("when", ["BEFORE DELETE", "AFTER DELETE"])
def test_delete_in_a_users_trigger_still_cascades(app, when):
    app.setup(BLOG)
    app.trigger("users", when, "DELETE FROM posts WHERE id = 3; RETURN OLD")

    app.erase()

    assert app.ids("posts") == app.ids("comments") == [2]


def test_delete_in_a_trigger_of_the_same_table_still_cascades(app):
    app.setup(BLOG)
    app.trigger(
        "posts", "BEFORE DELETE", "IF OLD.id = 1 THEN DELETE FROM posts WHERE id = 3; END IF; RETURN OLD"
    )

    app.erase()

    assert app.ids("posts") == app.ids("comments") == [2]


def test_delete_in_a_rewrite_rule_still_cascades(app):
    app.setup(
        BLOG
        + """CREATE TABLE drafts (user_id int REFERENCES users ON DELETE CASCADE, post_id int);
             INSERT INTO drafts VALUES (1, 3);
             CREATE RULE also AS ON DELETE TO drafts DO ALSO DELETE FROM posts WHERE id = OLD.post_id"""
    )

    app.erase()

    assert app.ids("posts") == app.ids("comments") == [2]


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
@pytest.mark.parametrize("when", ["BEFORE DELETE", "AFTER DELETE"])
def test_counter_cache(app, when):
    app.setup(
        BLOG
        + """ALTER TABLE posts ADD comments int DEFAULT 3;
             ALTER TABLE comments ADD user_id int REFERENCES users ON DELETE CASCADE;
             INSERT INTO comments VALUES (4, 1, 1), (5, 1, 1), (6, 2, 1), (7, 2, 1)"""
    )
    app.trigger(
        "comments", when, "UPDATE posts SET comments = comments - 1 WHERE id = OLD.post_id; RETURN OLD"
    )

    app.erase()

    assert app.table("posts") == [(2, 2, 1), (3, 3, 3)]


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


def test_triggers_see_the_search_path_of_the_registration(app):
    app.setup(BLOG + "CREATE SCHEMA audit; CREATE TABLE audit.log (id int); SET search_path = public, audit")
    app.trigger("comments", "AFTER DELETE", "INSERT INTO log VALUES (OLD.id); RETURN NULL")
    app.execute("SET search_path = pg_catalog; CREATE TEMP TABLE log (id int)")

    app.erase()

    assert app.ids("audit.log") == [1]
    assert app.value("SHOW search_path") == "pg_catalog"


@every_mode
def test_copy_that_a_deferred_trigger_makes_does_not_outlive_the_receipt(app):
    app.setup(
        BLOG
        + """CREATE TABLE history (id int, post_id int);
             CREATE FUNCTION copy_post() RETURNS trigger LANGUAGE plpgsql AS
                 $$ BEGIN INSERT INTO history VALUES (1, OLD.id); RETURN NULL; END $$;
             CREATE CONSTRAINT TRIGGER copy AFTER DELETE ON posts INITIALLY DEFERRED
                 FOR EACH ROW EXECUTE FUNCTION copy_post()"""
    )
    app.link("history", "post_id", "posts")

    app.erase()

    assert app.ids("history") == []


@every_mode
def test_copies_of_copies_are_swept(app):
    app.setup(BLOG + "CREATE TABLE first (id int, post_id int); CREATE TABLE second (id int, user_id int)")
    app.link("first", "post_id", "posts")
    app.link("second", "user_id")
    app.trigger("comments", "AFTER DELETE", "INSERT INTO first VALUES (OLD.id, OLD.post_id); RETURN NULL")
    app.trigger("first", "AFTER DELETE", "INSERT INTO second VALUES (OLD.id, 1); RETURN NULL")

    app.erase()

    assert app.ids("first") == app.ids("second") == []


@every_mode
def test_copy_that_the_detach_triggers_is_swept(app):
    app.setup(
        BLOG.replace("users ON DELETE CASCADE", "users ON DELETE SET NULL")
        + "CREATE TABLE history (LIKE posts)"
    )
    app.link("history", "user_id")
    app.trigger("posts", "AFTER UPDATE", "INSERT INTO history SELECT OLD.*; RETURN NULL")

    app.erase()

    assert app.ids("history") == []


@pytest.mark.parametrize("table", ["notes", "users"])
def test_trigger_that_always_puts_the_row_back(app, table):
    app.setup("CREATE TABLE notes (id int, user_id int); INSERT INTO notes VALUES (1, 1)")
    app.link("notes", "user_id")
    app.trigger(table, "AFTER DELETE", f"INSERT INTO {table} SELECT OLD.*; RETURN NULL")
    before = contents(app.db)

    with pytest.raises((Blocked, psycopg.Error)) as raised:
        app.erase()

    assert getattr(raised.value, "sqlstate", "RE004") in ("RE001", "RE004")
    assert difference(before, contents(app.db)) == {}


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


@batch_modes
def test_deferred_triggers_of_a_purge_do_not_run_as_superuser(app):
    owner = app.create_role("owner")
    app.execute(
        BLOG
        + """CREATE TABLE seen (who text);
              CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
                  $$ BEGIN INSERT INTO seen VALUES (current_user); RETURN NULL; END $$;
              CREATE CONSTRAINT TRIGGER note AFTER DELETE ON comments INITIALLY DEFERRED
                  FOR EACH ROW EXECUTE FUNCTION note()"""
    )
    for table in ["users", "posts", "comments", "seen"]:
        app.execute(f"ALTER TABLE {table} OWNER TO {owner}")
    app.call("grant_access", owner, "admin")
    identity = {"identity": "retain"} if app.scope == "subject" else {}
    call(app.connect(owner), f"register_{app.scope}", "users", "sub", **identity)

    app.erase()

    assert app.column("TABLE seen") == [owner]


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


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL", "RESTRICT"])
def test_trigger_that_hands_rows_to_someone_else_first(app, action):
    app.setup(BLOG.replace("users ON DELETE CASCADE", f"users ON DELETE {action}"))
    app.trigger("users", "BEFORE DELETE", "UPDATE posts SET user_id = 2 WHERE user_id = OLD.id; RETURN OLD")

    app.erase()

    assert (app.table("posts"), app.ids("comments")) == ([(1, 2), (2, 2), (3, 3)], [1, 2, 3])


def test_trigger_that_deletes_the_undecided_rows_itself(app):
    app.setup(BLOG.replace("users ON DELETE CASCADE", "users"))
    app.trigger("users", "BEFORE DELETE", "DELETE FROM posts WHERE user_id = OLD.id; RETURN OLD")

    app.erase()

    assert app.ids("comments") == [2, 3]


@every_mode
def test_links_are_followed_below_rows_that_a_trigger_deletes_first(app):
    app.setup(BLOG + "CREATE TABLE flags AS SELECT id, id AS comment_id FROM comments")
    app.link("flags", "comment_id", "comments")
    app.trigger("users", "BEFORE DELETE", "DELETE FROM posts WHERE user_id = OLD.id; RETURN OLD")

    app.erase()

    assert app.ids("flags") == [2, 3]


@every_mode
def test_copy_with_a_foreign_key_of_its_own_is_swept(app):
    app.setup(BLOG + "CREATE TABLE history (id int, user_id int REFERENCES users ON DELETE CASCADE)")
    app.trigger("users", "BEFORE DELETE", "INSERT INTO history VALUES (1, OLD.id); RETURN OLD")

    app.erase()

    assert app.ids("history") == []


@every_mode
def test_copy_that_a_trigger_makes_is_blanked_by_its_rule(app):
    app.setup(BLOG + "CREATE TABLE history (id int, user_id int, data text)")
    app.link("history", "user_id")
    app.rule("history", "user_id", "anonymize", "data = NULL")
    app.trigger("users", "AFTER DELETE", "INSERT INTO history VALUES (1, OLD.id, OLD.email); RETURN NULL")

    app.erase()

    assert app.table("history") == [(1, 1, None)]


@every_mode
def test_copy_that_the_tombstone_triggers_is_swept(app):
    app.setup("CREATE TABLE history (LIKE users)")
    app.link("history", "id")
    app.rule("users", None, "anonymize", "email = NULL")
    app.trigger("users", "AFTER UPDATE", "INSERT INTO history SELECT OLD.*; RETURN NULL")

    app.erase()

    assert app.ids("history") == []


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


@every_mode
def test_temporary_tables_of_other_sessions_are_left_alone(app):
    app.setup("CREATE TABLE logs AS SELECT id, id AS user_id FROM users")
    app.call("link_by_name", "user_id", "users")
    app.connect().execute("CREATE TEMP TABLE heir () INHERITS (logs); CREATE TEMP TABLE copy AS TABLE logs")

    app.erase()

    assert app.ids("logs") == [2, 3]
