"""An orphan rule holds also where a function or a trigger of the user's takes the referring row."""

import pytest

from schemas.app import batch_modes, every_mode, subject_modes

HOMES = """
    CREATE TABLE towns (id int PRIMARY KEY);
    CREATE TABLE addresses (id int PRIMARY KEY, town_id int REFERENCES towns);
    CREATE TABLE geocodes (id int, address_id int);
    CREATE TABLE homes (id int, user_id int REFERENCES users ON DELETE CASCADE,
                        address_id int REFERENCES addresses ON DELETE SET NULL, visits int DEFAULT 0);
    INSERT INTO towns VALUES (1), (2), (3);
    INSERT INTO addresses SELECT id, id FROM towns;
    INSERT INTO geocodes SELECT id, id FROM towns;
    INSERT INTO homes VALUES (1, 1, 1), (2, 1, 2), (3, 2, 2);
"""

each_deed = pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM homes WHERE user_id = 1",
        "UPDATE homes SET address_id = NULL WHERE user_id = 1",
        "DELETE FROM addresses WHERE id = 1",
    ],
)


def set_up(app, callback=None):
    if callback:
        function = f"CREATE FUNCTION goodbye(text) RETURNS void LANGUAGE sql AS $$ {callback} $$"
        app.setup(HOMES + function, callback="goodbye(text)")
    else:
        app.setup(HOMES)
    app.link("geocodes", "address_id", "addresses")
    app.rule("homes", "address_id", "delete_orphaned_parent")
    app.rule("addresses", "town_id", "delete_orphaned_parent")


def assert_only_the_orphans_went(app):
    """Bob shares address 2, and 3 was never Ann's."""
    assert app.ids("addresses") == app.ids("towns") == app.ids("geocodes") == [2, 3]


@subject_modes
@each_deed
def test_a_callback_leaves_no_orphan(app, statement):
    set_up(app, statement)
    app.erase()
    assert_only_the_orphans_went(app)


@every_mode
@each_deed
@pytest.mark.parametrize("table", ["albums", "wishes"])
def test_a_trigger_leaves_no_orphan(app, statement, table):
    other = f"""CREATE TABLE {table} (user_id int REFERENCES users ON DELETE CASCADE);
                INSERT INTO {table} VALUES (1)"""
    # The order of the tables decides which a purge takes first.
    if table == "albums":
        app.execute(other)
    set_up(app)
    if table == "wishes":
        app.execute(other)
    app.trigger(table, "BEFORE DELETE", statement + "; RETURN OLD")
    app.erase()
    assert_only_the_orphans_went(app)


@batch_modes
def test_a_purge_function_leaves_no_orphan(app):
    set_up(app)
    app.execute("""CREATE FUNCTION tidy(text, text, int) RETURNS text LANGUAGE sql
                     AS $$ DELETE FROM homes WHERE user_id = 1; SELECT 'done' $$""")
    app.call("register_participant", "housing", purge="tidy(text, text, int)", scope=app.scope)
    app.erase()
    assert_only_the_orphans_went(app)


@subject_modes
def test_a_row_that_is_handed_on_keeps_its_parent(app):
    set_up(app, "UPDATE homes SET user_id = 3 WHERE id = 1")
    app.erase()
    assert app.ids("addresses") == [1, 2, 3]


@subject_modes
def test_the_parent_of_a_row_that_a_rule_keeps(app):
    set_up(app, "UPDATE homes SET address_id = NULL WHERE user_id = 1")
    app.rule("homes", "user_id", "detach", "address_id = NULL")
    app.erase()
    assert_only_the_orphans_went(app)
    assert app.ids("homes") == [1, 2, 3]


@subject_modes
def test_an_orphan_that_only_a_later_row_names_blocks(app):
    set_up(app, "DELETE FROM homes WHERE user_id = 1")
    app.execute(
        "ALTER TABLE users ADD billed_at int REFERENCES addresses; UPDATE users SET billed_at = 1 WHERE id = 1"
    )
    app.blocked("depends on rows that go later")


@subject_modes
def test_a_truncate_that_would_hide_orphans_blocks(app):
    set_up(app, "TRUNCATE homes")
    app.blocked("truncates or drops public.homes", "public.homes (address_id) -> public.addresses")


@subject_modes
def test_an_orphan_that_goes_anyway_does_not_block(app):
    set_up(app, "DELETE FROM homes WHERE user_id = 1")
    app.execute("""
        ALTER TABLE addresses ADD added_by int REFERENCES users ON DELETE CASCADE;
        ALTER TABLE users ADD billed_at int REFERENCES addresses ON DELETE SET NULL;
        UPDATE addresses SET added_by = 1 WHERE id = 1;
        UPDATE users SET billed_at = 1 WHERE id = 1""")
    app.erase()
    assert_only_the_orphans_went(app)


@batch_modes
def test_a_long_search_for_orphans_is_not_made_for_every_few_rows(app):
    app.setup("""
        CREATE TABLE files AS SELECT generate_series(1, 200) AS id;
        ALTER TABLE files ADD PRIMARY KEY (id);
        CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE attachments (post_id int REFERENCES posts ON DELETE CASCADE,
                                  file_id int UNIQUE REFERENCES files);
        CREATE INDEX ON attachments (post_id);
        CREATE INDEX ON posts (user_id);
        INSERT INTO posts SELECT id, 1 FROM files;
        INSERT INTO attachments SELECT id, id FROM files;
        CREATE FUNCTION slow_at_the_end(file int) RETURNS bool LANGUAGE plpgsql IMMUTABLE AS
          'BEGIN IF file = 200 THEN PERFORM pg_sleep(0.1); END IF; RETURN true; END';
        CREATE TABLE batches (id xid8);
        ANALYZE;
        SET erasure.batch_time = '1ms'""")
    app.rule("attachments", "file_id", "delete_orphaned_parent", condition="slow_at_the_end(file_id)")
    # One post's trigger outlasts a batch, and each search comes to the last post's attachment.
    app.trigger(
        "posts",
        "BEFORE DELETE",
        """DELETE FROM attachments WHERE post_id = OLD.id;
           INSERT INTO batches VALUES (pg_current_xact_id());
           PERFORM pg_sleep(0.001);
           RETURN OLD""",
    )
    app.erase()
    assert app.count("files") == 0
    assert 1 < app.value("SELECT count(DISTINCT id) FROM batches") < 150
