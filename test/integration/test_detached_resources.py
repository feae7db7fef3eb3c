"""Resources and retention policies go on covering a table that leaves its parent, as links do."""

import pytest

from support.lifecycle import delete, reset
from support.stores import by_keys, set_up

COLUMNS = "workspace_id bigint REFERENCES workspaces, path text"
PARTITIONS = f"""
    CREATE TABLE uploads ({COLUMNS}) PARTITION BY LIST (path);
    CREATE TABLE old PARTITION OF uploads DEFAULT"""
HEIRS = """
    CREATE TABLE uploads (workspace_id bigint, path text);
    SELECT erasure.link('uploads', 'workspace_id', 'workspaces');
    CREATE TABLE old () INHERITS (uploads)"""
DETACH = "ALTER TABLE uploads DETACH PARTITION old"

both_ways = pytest.mark.parametrize(
    ("app", "leave"),
    [(PARTITIONS, DETACH), (HEIRS, "ALTER TABLE old NO INHERIT uploads")],
    ids=["partition", "heir"],
    indirect=["app"],
)


@pytest.fixture
def app(request, emptied_db, store):
    set_up(emptied_db, store).execute(f"""
        {getattr(request, "param", PARTITIONS)};
        INSERT INTO old VALUES (1, 'own'), (1, 'shared'), (10, 'shared'), (10, 'theirs');
        SELECT erasure.add_table_resource('tracker', 'uploads', 'clear')""")
    store.objects = {"own", "shared", "theirs"}
    by_keys(emptied_db, on_reset="clear", source="uploads.path")
    return emptied_db


def assert_only_theirs_are_left(db, store):
    assert set(db.column("SELECT workspace_id FROM old")) == {10}
    assert store.objects == {"shared", "theirs"}


@both_ways
@pytest.mark.parametrize("start", [delete, reset])
def test_its_rows_go_with_their_objects(app, store, leave, start):
    app.execute(leave + "; SELECT erasure.add_table_resource('tracker', 'uploads', 'clear')")
    by_keys(app, on_reset="clear", source="uploads.path")
    start(app, 1).finish()
    assert_only_theirs_are_left(app, store)


@both_ways
def test_a_purge_function_takes_its_objects(app, store, leave):
    app.execute(f"""{leave};
        CREATE FUNCTION tidy(text, text, int) RETURNS text LANGUAGE sql AS
          $$ DELETE FROM old WHERE workspace_id = 1; SELECT 'done' $$;
        SELECT erasure.register_participant('tracker', purge => 'tidy(text, text, int)')""")
    delete(app, 1).finish()
    assert_only_theirs_are_left(app, store)


def leave_between_two_policies(app, leave):
    app.execute(f"""
        SELECT erasure.add_retention_policy('earlier', 'uploads', 'workspace_id = 1'); {leave};
        SELECT erasure.add_retention_policy('later', 'uploads', 'true')""")


@both_ways
def test_only_a_policy_that_covered_it_expires_its_rows(app, store, leave):
    leave_between_two_policies(app, leave)
    app.execute("CALL erasure.run_due()")
    assert_only_theirs_are_left(app, store)


def replay_set_up(db):
    script = db.column("SELECT erasure.dump_config()")
    db.execute("""
        SELECT erasure.drop_participant(name) FROM erasure.participants;
        SELECT erasure.drop_retention_policy(name) FROM erasure.retention_policies""")
    for _ in range(2):
        db.psql("\n".join(script))
    assert db.column("SELECT erasure.dump_config()") == script


@both_ways
def test_dump_config_keeps_its_resources(app, store, leave):
    app.execute(leave)
    replay_set_up(app)
    reset(app, 1).finish()
    assert_only_theirs_are_left(app, store)


@both_ways
def test_dump_config_keeps_the_policies_that_covered_it(app, store, leave):
    leave_between_two_policies(app, leave)
    replay_set_up(app)
    app.execute("CALL erasure.run_due()")
    assert_only_theirs_are_left(app, store)


def test_only_the_owner_of_both_tables_can_have_one_covered(app):
    role = app.create_role("other")
    app.execute(f"""
        SELECT erasure.grant_access('{role}', 'admin');
        CREATE TABLE mine (LIKE uploads);
        ALTER TABLE mine OWNER TO "{role}";
        SELECT erasure.add_retention_policy('a', 'mine', 'true'), erasure.add_retention_policy('b', 'uploads', 'true')""")
    cover = "SELECT erasure.cover_detached(%s, %s, %s)"
    app.connect(role).fails("42501", cover, "old", "mine", "retention policy a")
    app.connect(role).fails("42501", cover, "mine", "uploads", "retention policy b")
    app.fails("42704", cover, "mine", "uploads", "retention policy a")


def test_it_can_come_back(app, store):
    app.execute(DETACH + "; ALTER TABLE uploads ATTACH PARTITION old DEFAULT")
    reset(app, 1).finish()
    assert_only_theirs_are_left(app, store)


def test_it_can_be_dropped(app):
    app.execute(DETACH + "; DROP TABLE old")
    delete(app, 1).finish()


def test_a_table_that_it_joins_needs_the_store_resource(app, store):
    app.execute(f"""{DETACH};
        CREATE TABLE archive (workspace_id bigint REFERENCES workspaces, path text) PARTITION BY LIST (path);
        ALTER TABLE archive ATTACH PARTITION old DEFAULT;
        SELECT erasure.add_table_resource('tracker', 'archive')""")
    app.fails("RE006", "SELECT erasure.delete_workspace(1, 'a-client-chosen-key-0001')", match="archive")
    by_keys(app, source="archive.path")
    delete(app, 1).finish()
    assert_only_theirs_are_left(app, store)
