"""A row takes its object along also when a function or a trigger of the user's deletes it."""

import pytest

from support.lifecycle import delete, erase
from support.stores import add_files, by_keys, set_up


@pytest.fixture
def app(plain_db, store):
    return set_up(plain_db, store)


def add_purge_function(db, body):
    db.execute(f"""
        CREATE FUNCTION tidy(key text, operation text, batch_size int) RETURNS text LANGUAGE plpgsql AS
          $$ BEGIN {body}; RETURN 'done'; END $$;
        SELECT erasure.register_participant('tracker', purge => 'tidy(text, text, int)')""")


@pytest.mark.parametrize("source", ["files.object_key", "files.lower(object_key)", "files.ARRAY[object_key]"])
@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM projects WHERE workspace_id = key::bigint",
        "UPDATE files SET object_key = NULL WHERE issue_id = 1",
    ],
)
def test_a_purge_function_takes_the_objects_of_its_rows(app, store, source, statement):
    by_keys(app, source=source)
    add_files(app, store, (1, "own"), (1, "shared"), (1, None), (2, "shared"))
    add_purge_function(app, statement)
    assert delete(app, 1).finish().line("keys_from")["processed"] == 1
    assert store.objects == {"shared"}


def test_a_deletion_that_the_function_rolls_back_takes_no_object_and_loses_no_key(app, store):
    by_keys(app)
    add_files(app, store, (1, "own"), (2, "theirs"))
    app.execute("INSERT INTO files (issue_id, object_key) SELECT 2, n FROM generate_series(1, 6000) n")
    add_purge_function(
        app,
        """DELETE FROM files WHERE issue_id = 1;
           BEGIN DELETE FROM files; RAISE 'undo'; EXCEPTION WHEN raise_exception THEN NULL; END""",
    )
    delete(app, 1).finish()
    assert store.objects == {"theirs"}


@pytest.mark.parametrize("in_batches", [False, True])
def test_a_callback_takes_the_objects_of_its_rows(app, store, in_batches):
    by_keys(app, "profile")
    add_files(app, store, (1, "hers", 1), (1, "his", 2))
    app.execute("""
        CREATE FUNCTION goodbye(text) RETURNS void LANGUAGE sql AS 'DELETE FROM files WHERE user_id = 1';
        SELECT erasure.register_subject('users', 'sub', 'retain', callback => 'goodbye(text)')""")
    erase(app, "sub_ann", in_batches=in_batches).finish()
    assert store.objects == {"his"}


def test_a_trigger_takes_the_objects_of_its_rows(app, store):
    by_keys(app)
    add_files(app, store, (1, "hers"), (2, "theirs"))
    app.execute("""
        CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN DELETE FROM files WHERE issue_id = OLD.id; RETURN NULL; END';
        CREATE TRIGGER tidy AFTER DELETE ON users FOR EACH ROW EXECUTE FUNCTION tidy()""")
    erase(app, "sub_ann").finish()
    assert store.objects == {"theirs"}
