"""A registration that changes or breaks while operations need it."""

import psycopg
import pytest

from support.lifecycle import add_store, delete, erase, new_key
from support.stores import ACCOUNTS, add_files, by_keys, set_up

BY_SLUG = "SELECT erasure.register_workspace('workspaces', 'slug')"


@pytest.fixture
def app(plain_db, store):
    return set_up(plain_db, store)


@pytest.mark.parametrize(
    "change",
    [BY_SLUG, "SELECT erasure.register_workspace('projects', 'id')", "SELECT erasure.unregister_workspace()"],
)
def test_a_root_stays_until_its_operations_end(app, change):
    app.execute("UPDATE workspaces SET slug = '1' WHERE id = 10")
    operation = delete(app, 1)
    app.fails("55006", change, match=operation.id)
    app.execute("SELECT erasure.register_workspace('workspaces', 'id', max_attempts => 3)")
    app.execute("SELECT erasure.unregister_subject()")
    operation.finish()
    assert app.column("SELECT id FROM workspaces") == [10]
    app.execute(change)


def test_subject_from_stays_until_its_operations_end(plain_db):
    plain_db.execute(ACCOUNTS)
    operation = erase(plain_db, "github|1", in_batches=True)
    plain_db.fails("55006", "SELECT erasure.register_subject('users', 'handle', 'retain')")
    plain_db.execute(
        "SELECT erasure.register_subject('users', 'handle', 'retain', subject_from => 'identities.uid')"
    )
    operation.finish()


def test_a_change_of_root_waits_for_a_request_that_has_not_committed(app):
    requester, migration = app.connect(), app.connect()
    with requester.connection.transaction():
        delete(requester, 1)
        change = migration.background(BY_SLUG)
        app.wait_until_blocked(migration)
    with pytest.raises(psycopg.errors.ObjectInUse):
        change.result()


def test_a_renamed_key_column_is_the_same_root(app):
    operation = delete(app, 1)
    app.execute("ALTER TABLE workspaces RENAME id TO number; ALTER TABLE workspaces RENAME TO tenants")
    app.execute("SELECT erasure.register_workspace('tenants', 'number')")
    operation.finish()
    assert app.column("SELECT number FROM tenants") == [10]


@pytest.mark.parametrize(
    "migration",
    [
        "DROP TABLE workspaces CASCADE; CREATE TABLE workspaces (id bigint UNIQUE, slug text UNIQUE)",
        "ALTER TABLE workspaces DROP id CASCADE, ADD id bigint UNIQUE",
    ],
)
def test_an_operation_goes_on_once_its_dropped_root_is_made_again(app, migration):
    operation = delete(app, 1)
    app.execute(migration)
    assert operation.run() == "pending"
    app.fails("55006", BY_SLUG)
    app.execute("SELECT erasure.register_workspace('workspaces', 'id')")
    operation.finish()
    app.execute(BY_SLUG)


@pytest.mark.parametrize(
    "damage",
    ["ALTER TABLE workspaces DROP CONSTRAINT workspaces_slug_key", "SELECT erasure.unregister_workspace()"],
)
def test_keys_from_needs_no_root_of_its_own_scope(app, store, damage):
    app.execute(BY_SLUG)
    by_keys(app)
    add_files(app, store, (1, "hers", 1), (1, "his", 2))
    app.execute(damage)
    erase(app, "sub_ann").finish()
    assert store.objects == {"his"}


def test_an_object_that_a_row_of_a_stale_scope_names_is_kept(app, store):
    app.execute("ALTER TABLE users ADD avatar text; UPDATE users SET avatar = 'shared' WHERE id = 2")
    by_keys(app)
    by_keys(app, "profile", source="users.avatar")
    add_files(app, store, (1, "shared"), (1, "own"))
    app.execute("ALTER TABLE users DROP CONSTRAINT users_sub_key")
    delete(app, 1).finish()
    assert store.objects == {"shared"}


def test_no_sweep_takes_a_stale_roots_row_past_its_participants(app):
    app.execute(f"""{BY_SLUG};
        ALTER TABLE workspaces ADD owner_id bigint REFERENCES users; UPDATE workspaces SET owner_id = 1 WHERE id = 1;
        SELECT erasure.set_rule('subject', 'workspaces', 'owner_id', 'delete')""")
    add_store(app, "tracker", "s3", bucket="files", prefix="y/{id}/")
    app.execute("ALTER TABLE workspaces DROP CONSTRAINT workspaces_slug_key")
    app.fails("RE006", "SELECT erasure.erase_subject('sub_ann', %s)", new_key())
