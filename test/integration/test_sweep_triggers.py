"""The sweep among the application's triggers and rewrite rules."""

import psycopg
import pytest

from schemas import contents, difference
from schemas.app import BLOG, batch_modes, call, every_mode
from schemas.erasing import Blocked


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
def test_tombstone_is_made_though_a_trigger_updated_the_root_first(app):
    app.setup(BLOG + "ALTER TABLE users ADD posts int DEFAULT 1")
    app.rule("users", None, "anonymize", "email = NULL")
    app.trigger(
        "posts", "BEFORE DELETE", "UPDATE users SET posts = posts - 1 WHERE id = OLD.user_id; RETURN OLD"
    )

    app.erase()

    assert app.row("SELECT email, posts FROM users WHERE id = 1") == (None, 0)


@pytest.mark.parametrize("table", ["posts", "comments"])
def test_links_are_followed_below_rows_that_a_trigger_updates_first(app, table):
    app.setup(BLOG + "CREATE TABLE flags AS SELECT id, id AS comment_id FROM comments")
    app.link("flags", "comment_id", "comments")
    app.trigger(
        "users",
        "BEFORE DELETE",
        f"UPDATE posts SET id = id WHERE id = 1; DELETE FROM {table} WHERE id = 1; RETURN OLD",
    )

    app.erase()

    assert app.ids("posts") == app.ids("flags") == [2, 3]
    assert app.value("SELECT rows_deleted FROM erasure.operations") == 4


@every_mode
@pytest.mark.parametrize(("event", "row"), [("AFTER DELETE", "OLD"), ("AFTER INSERT", "NEW")])
def test_copy_that_a_move_to_another_partition_triggers_is_swept(app, event, row):
    app.setup("""
        CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE pins (id int, post_id int REFERENCES posts ON DELETE SET NULL) PARTITION BY LIST (post_id);
        CREATE TABLE loose PARTITION OF pins FOR VALUES IN (NULL);
        CREATE TABLE pinned PARTITION OF pins DEFAULT;
        CREATE TABLE history (id int, post_id int);
        INSERT INTO posts VALUES (1, 1);
        INSERT INTO pins VALUES (1, 1)""")
    app.link("history", "post_id", "posts")
    app.trigger("pins", event, f"INSERT INTO public.history VALUES ({row}.id, 1); RETURN NULL")

    app.erase()

    assert (app.ids("loose"), app.ids("history")) == ([1], [])


@every_mode
def test_trigger_that_skips_an_update_which_changes_nothing(app):
    app.setup("""
        CREATE TABLE notes (id int, user_id int, body text);
        INSERT INTO notes VALUES (1, 1, 'private'), (2, 1, NULL);
        CREATE TRIGGER skip BEFORE UPDATE ON notes
            FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()""")
    app.link("notes", "user_id")
    app.rule("notes", "user_id", "anonymize", "body = NULL")

    app.erase()

    assert app.table("notes") == [(1, 1, None), (2, 1, None)]


@every_mode
@pytest.mark.parametrize(("table", "key"), [("notes", "user_id"), ("users", None)])
@pytest.mark.parametrize("value", ["OLD.email", "'nobody'"])
def test_after_trigger_that_puts_a_blanked_value_back_blocks(app, table, key, value):
    app.setup("CREATE TABLE notes AS SELECT id, id AS user_id, email FROM users")
    if key:
        app.link(table, key)
    app.rule(table, key, "anonymize", "email = NULL")
    refill = f"UPDATE {table} SET email = {value} WHERE id = OLD.id AND email IS NULL"
    app.trigger(table, "AFTER UPDATE", f"{refill}; RETURN NULL")

    if value == "OLD.email":
        app.blocked(table)
    else:
        app.erase()
        assert app.value(f"SELECT email FROM {table} WHERE id = 1") == "nobody"
