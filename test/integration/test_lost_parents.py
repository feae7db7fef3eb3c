"""Links are followed also from the rows that a function or a trigger of the user's deletes."""

import pytest

from support.lifecycle import delete, erase, reset
from support.stores import ACCOUNTS, by_keys, set_up

BOARDS = """
CREATE TABLE boards (id int, name text, project_id bigint REFERENCES projects ON DELETE CASCADE,
                     user_id bigint REFERENCES users ON DELETE CASCADE) PARTITION BY LIST (id);
CREATE UNIQUE INDEX ON boards (id);
CREATE TABLE board_1 PARTITION OF boards FOR VALUES IN (1);
CREATE TABLE other_boards PARTITION OF boards DEFAULT;
CREATE TABLE cards (board_id int, path text, workspace_id bigint, user_id bigint);
SELECT erasure.link('cards', 'board_id', 'boards', 'id');
INSERT INTO boards VALUES (1, 'main', 1, 1), (2, 'main', 2, 2);
INSERT INTO cards VALUES (1, 'own', 1, 1), (2, 'theirs', 10, 2);
"""

each_rule = pytest.mark.parametrize("rule", ["'delete'", "'anonymize', 'body = NULL, project_id = NULL'"])


@pytest.fixture
def app(emptied_db, store):
    set_up(emptied_db, store).execute(BOARDS)
    store.objects = {"own", "theirs"}
    by_keys(emptied_db, on_reset="clear", source="cards.path")
    return emptied_db


def add_purge_function(db, body):
    db.execute(f"""
        CREATE OR REPLACE FUNCTION tidy(text, text, int) RETURNS text
          LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN 'done'; END $$;
        SELECT erasure.register_participant('tracker', purge => 'tidy(text, text, int)')""")


def add_callback(db, body):
    db.execute(f"""
        CREATE FUNCTION goodbye(text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;
        SELECT erasure.register_subject('users', 'sub', 'retain', callback => 'goodbye(text)')""")


def paths(db):
    return set(db.column("SELECT path FROM cards"))


def blocked_reason(operation):
    operation.run_until(lambda: operation["blocked_reason"] or operation.status != "pending")
    return operation["blocked_reason"] or ""


@pytest.mark.parametrize("start", [delete, reset])
@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM boards WHERE id = 1",
        "DELETE FROM projects WHERE id = 1",
        "UPDATE boards SET name = ''; DELETE FROM board_1",
    ],
)
def test_a_purge_function_takes_the_linked_rows(app, store, start, statement):
    add_purge_function(app, statement)
    start(app, 1).finish()
    assert paths(app) == store.objects == {"theirs"}


@pytest.mark.parametrize("in_batches", [False, True])
def test_a_callback_takes_the_linked_rows(app, store, in_batches):
    add_callback(app, "DELETE FROM boards WHERE user_id = 1")
    assert erase(app, "sub_ann", in_batches=in_batches).finish()["rows_deleted"] == 2
    assert paths(app) == store.objects == {"theirs"}


@pytest.mark.parametrize("sub", ["github|1", "github|3"], ids=["account", "no account"])
def test_a_callback_takes_the_rows_below_those_that_are_linked_to_a_sub(emptied_db, sub):
    emptied_db.execute(f"""{ACCOUNTS}
        CREATE TABLE boards (id int PRIMARY KEY, uid text);
        CREATE TABLE cards (board_id int, path text);
        SELECT erasure.link('boards', 'uid', 'identities', 'uid'), erasure.link('cards', 'board_id', 'boards', 'id');
        INSERT INTO boards VALUES (1, '{sub}'), (2, 'github|2');
        INSERT INTO cards VALUES (1, 'own'), (2, 'theirs');
        CREATE FUNCTION goodbye(text) RETURNS void LANGUAGE sql AS 'DELETE FROM boards WHERE uid = $1';
        SELECT erasure.register_subject('users', 'handle', 'retain', callback => 'goodbye(text)',
                                        subject_from => 'identities.uid')""")
    erase(emptied_db, sub).finish()
    assert paths(emptied_db) == {"theirs"}


def test_a_trigger_in_a_batch_takes_the_linked_rows(app, store):
    app.execute("""
        CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN DELETE FROM boards WHERE project_id = OLD.project_id; RETURN NULL; END';
        CREATE TRIGGER tidy AFTER DELETE ON issues FOR EACH ROW EXECUTE FUNCTION tidy();
        SELECT erasure.add_table_resource('tracker', 'issues', 'clear')""")
    reset(app, 1).finish()
    assert paths(app) == store.objects == {"theirs"}


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE boards SET user_id = 2; BEGIN DELETE FROM boards; RAISE 'undo'; EXCEPTION WHEN OTHERS THEN END",
        "DELETE FROM board_1; INSERT INTO boards VALUES (1, 'again', 2, 2)",
        "UPDATE boards SET user_id = 2",
        "UPDATE boards SET id = 3, user_id = 2 WHERE id = 1; UPDATE cards SET board_id = 3 WHERE board_id = 1",
        "DELETE FROM boards WHERE id = 2; UPDATE boards SET user_id = 2",
    ],
)
def test_rows_stay_that_are_not_the_subjects_any_more(app, store, statement):
    add_callback(app, statement)
    erase(app, "sub_ann").finish()
    assert paths(app) == store.objects == {"own", "theirs"}


@pytest.mark.parametrize(
    "statement",
    [
        "TRUNCATE board_1",
        "ALTER TABLE boards DETACH PARTITION board_1; DROP TABLE board_1",
        "UPDATE boards SET id = 3 WHERE id = 1",
    ],
)
def test_a_function_that_hides_the_keys_is_blocked_until_it_is_mended(app, statement):
    add_purge_function(app, statement)
    operation = delete(app, 1)
    assert "public.cards (board_id) ~> public.boards" in blocked_reason(operation)
    add_purge_function(app, "NULL")
    operation.finish()
    assert paths(app) == {"theirs"}


def test_a_value_that_anothers_row_holds_too_blocks(app):
    app.execute("""
        CREATE TABLE mentions (board text);
        SELECT erasure.link('mentions', 'board', 'boards', 'name');
        INSERT INTO mentions VALUES ('main')""")
    add_callback(app, "DELETE FROM board_1")
    app.fails(
        "RE004", "SELECT erasure.erase_subject('sub_ann', 'a-client-chosen-key-0001')", match="mentions"
    )


def test_rows_that_another_edge_retains_block(app):
    app.execute("""
        SELECT erasure.link('cards', 'user_id', 'users', 'id');
        SELECT erasure.set_rule('subject', 'cards', 'user_id', 'retain', legal_basis => 'Tax law')""")
    add_callback(app, "DELETE FROM board_1")
    app.fails("RE004", "SELECT erasure.erase_subject('sub_ann', 'a-client-chosen-key-0001')", match="retains")


def test_a_reset_spares_kept_rows(app):
    app.execute("SELECT erasure.add_table_resource('tracker', 'cards', 'keep')")
    add_purge_function(app, "DELETE FROM board_1")
    assert "are to be kept" in blocked_reason(reset(app, 1))


def test_a_function_that_deletes_the_root_row_takes_what_is_linked_to_its_columns(app):
    app.execute("""
        CREATE TABLE redirects (slug text);
        SELECT erasure.link('redirects', 'slug', 'workspaces', 'slug');
        INSERT INTO redirects VALUES ('one'), ('ten')""")
    add_purge_function(app, "DELETE FROM workspaces WHERE id = 1")
    delete(app, 1).finish()
    assert app.column("SELECT slug FROM redirects") == ["ten"]
    assert paths(app) == {"theirs"}


@each_rule
@pytest.mark.parametrize("mended", ["DELETE FROM notes", "UPDATE notes SET project_id = 2"])
def test_a_function_is_blocked_if_set_null_would_hide_rows_from_a_rule(app, rule, mended):
    app.execute(f"""
        CREATE TABLE notes (project_id bigint REFERENCES projects ON DELETE SET NULL, body text);
        SELECT erasure.set_rule('workspace', 'notes', 'project_id', {rule});
        INSERT INTO notes VALUES (1, 'private')""")
    add_purge_function(app, "DELETE FROM projects WHERE id = 1")
    operation = delete(app, 1)
    assert "public.notes (project_id) -> public.projects" in blocked_reason(operation)
    add_purge_function(app, mended + "; DELETE FROM projects WHERE id = 1")
    operation.finish()


@each_rule
@pytest.mark.parametrize("table", ["settings", "projects"])
def test_a_trigger_is_blocked_only_if_set_null_hides_rows_from_a_rule(app, rule, table):
    app.execute(f"""
        CREATE TABLE notes (project_id bigint REFERENCES projects ON DELETE SET NULL, body text);
        SELECT erasure.set_rule('workspace', 'notes', 'project_id', {rule});
        INSERT INTO notes VALUES (1, 'private');
        CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN DELETE FROM projects WHERE workspace_id = OLD.workspace_id; RETURN NULL; END';
        CREATE TRIGGER tidy AFTER DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION tidy();
        SELECT erasure.add_table_resource('tracker', '{table}', 'clear')""")
    if table == "settings":
        assert "public.notes (project_id) -> public.projects" in blocked_reason(reset(app, 1))
    else:
        reset(app, 1).finish()
        assert app.count("notes WHERE body IS NOT NULL") == 0


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE boards SET id = 3 WHERE id = 1",
        "UPDATE labels SET name = 'gone'",
        "INSERT INTO labels VALUES (1, 'any') ON CONFLICT (project_id) DO UPDATE SET name = 'gone'",
    ],
)
def test_a_trigger_that_changes_a_linked_key_blocks(app, statement):
    app.execute(f"""
        CREATE TABLE labels (project_id bigint PRIMARY KEY REFERENCES projects ON DELETE CASCADE, name text,
                             slug text GENERATED ALWAYS AS (lower(name)) STORED) PARTITION BY HASH (project_id);
        CREATE TABLE all_labels PARTITION OF labels FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE stickers AS SELECT 'urgent' AS label;
        INSERT INTO labels VALUES (1, 'Urgent');
        SELECT erasure.link('stickers', 'label', 'labels', 'slug');
        CREATE FUNCTION rename() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN NULL; END $$;
        CREATE TRIGGER rename AFTER DELETE ON settings FOR EACH ROW EXECUTE FUNCTION rename();
        SELECT erasure.add_table_resource('tracker', 'settings', 'clear')""")
    assert "changes a key in public." in blocked_reason(reset(app, 1))


def test_a_trigger_may_change_other_columns_of_a_links_parent(app):
    app.execute("""
        CREATE FUNCTION rename() RETURNS trigger LANGUAGE plpgsql AS
          $$ BEGIN UPDATE boards SET name = 'new', id = id; RETURN NULL; END $$;
        CREATE TRIGGER rename AFTER DELETE ON settings FOR EACH ROW EXECUTE FUNCTION rename();
        SELECT erasure.add_table_resource('tracker', 'settings', 'clear')""")
    reset(app, 1).finish()
    assert paths(app) == {"own", "theirs"}
