"""A resource or a retention policy on an inheritance parent covers its children, as a link does."""

import pytest

from support.lifecycle import delete, reset
from support.stores import by_keys, set_up


@pytest.fixture
def app(plain_db, store):
    set_up(plain_db, store).execute("""
        CREATE TABLE uploads (workspace_id bigint, project_id bigint, path text);
        SELECT erasure.link('uploads', 'workspace_id', 'workspaces');
        CREATE TABLE old_uploads () INHERITS (uploads);
        INSERT INTO uploads VALUES (1, 1, 'new'), (1, 1, 'shared');
        INSERT INTO old_uploads VALUES (1, 1, 'old'), (10, 2, 'shared'), (10, 2, 'theirs')""")
    store.objects = {"new", "old", "shared", "theirs"}
    return plain_db


def paths(db):
    return sorted(db.column("SELECT path FROM uploads"))


@pytest.mark.parametrize("source", ["uploads.path", "uploads.lower(path)"])
def test_keys_from_reads_the_children(app, store, source):
    by_keys(app, source=source)
    delete(app, 1).finish()
    assert store.objects == {"shared", "theirs"}


@pytest.mark.parametrize("first", ["NULL", "ALTER TABLE old_uploads NO INHERIT uploads"])
def test_a_dropped_child_takes_its_objects(app, store, first):
    by_keys(app, source="uploads.path")
    app.execute(f"""
        CREATE FUNCTION tidy(text, text, int) RETURNS text LANGUAGE plpgsql AS
          $$ BEGIN {first}; DROP TABLE old_uploads; RETURN 'done'; END $$;
        SELECT erasure.register_participant('tracker', purge => 'tidy(text, text, int)')""")
    delete(app, 1).finish()
    assert store.objects == set()


@pytest.mark.parametrize("condition", [None, "path IS NOT NULL"])
def test_a_reset_clears_the_children(app, condition):
    app.execute("SELECT erasure.add_table_resource('tracker', 'uploads', 'clear', %s)", condition)
    reset(app, 1).finish()
    assert paths(app) == ["shared", "theirs"]


def test_a_childs_own_claim_comes_first(app):
    app.execute("""
        SELECT erasure.add_table_resource('tracker', 'uploads', 'clear');
        SELECT erasure.add_table_resource('tracker', 'old_uploads', 'keep')""")
    reset(app, 1).finish()
    assert paths(app) == ["old", "shared", "theirs"]


def test_a_reset_keeps_the_children(app):
    app.execute("""
        DELETE FROM ONLY uploads;
        SELECT erasure.link('uploads', 'project_id', 'projects');
        SELECT erasure.add_table_resource('tracker', 'uploads', 'keep');
        SELECT erasure.add_table_resource('tracker', 'projects', 'clear')""")
    app.fails("RE004", "SELECT erasure.reset_workspace(1, 'a-client-chosen-key-0001')", match="old_uploads")


def test_a_retention_policy_expires_the_childrens_rows(app, store):
    by_keys(app, source="uploads.path")
    app.execute("SELECT erasure.add_retention_policy('old', 'uploads', 'workspace_id = 1')")
    app.execute("CALL erasure.run_due()")
    assert paths(app) == ["shared", "theirs"]
    assert store.objects == {"shared", "theirs"}


def test_a_purge_function_takes_the_objects_of_a_childs_rows(app, store):
    by_keys(app, source="uploads.path")
    app.execute("""
        CREATE FUNCTION tidy(text, text, int) RETURNS text LANGUAGE sql AS
          $$ DELETE FROM uploads WHERE workspace_id = 1; SELECT 'done' $$;
        SELECT erasure.register_participant('tracker', purge => 'tidy(text, text, int)')""")
    delete(app, 1).finish()
    assert store.objects == {"shared", "theirs"}
