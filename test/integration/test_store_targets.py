"""Which values of a root row fill in a target, when the row changes or someone else takes them."""

import pytest

from support.lifecycle import add_store, delete, erase
from support.stores import ACCOUNTS, set_up


@pytest.fixture
def app(plain_db, store):
    return set_up(plain_db, store)


@pytest.mark.parametrize("slug", ["deleted-1", None])
def test_a_renamed_workspace_loses_the_objects_under_its_old_name(app, store, slug):
    add_store(app, "tracker", "s3", bucket="files", prefix="y/{slug}/")
    store.objects = {"y/one/a", "y/ten/a"}
    operation = delete(app, 1)
    app.execute("UPDATE workspaces SET slug = %s WHERE id = 1", slug)
    operation.finish()
    assert store.objects == {"y/ten/a"}


def test_an_old_name_that_has_passed_to_another_workspace_is_not_purged(app, store):
    add_store(app, "tracker", "s3", bucket="files", prefix="y/{slug}/")
    operation = delete(app, 1)
    app.execute(
        "UPDATE workspaces SET slug = 'gone' WHERE id = 1; UPDATE workspaces SET slug = 'one' WHERE id = 10"
    )
    store.objects = {"y/one/new"}
    operation.run()
    assert "another row" in operation["blocked_reason"] and store.objects == {"y/one/new"}


def test_a_resource_that_is_added_in_mid_deletion_reads_the_row(app, store):
    operation = delete(app, 1)
    add_store(app, "tracker", "s3", bucket="files", prefix="y/{slug}/")
    store.objects = {"y/one/a", "y/ten/a"}
    operation.finish()
    assert store.objects == {"y/ten/a"}


@pytest.mark.parametrize("assignments", ["sub = NULL", "sub = 'gone-' || id", "handle = NULL"])
def test_a_tombstone_is_not_taken_for_another_row(app, store, assignments):
    app.execute("SELECT erasure.set_rule('subject', 'users', NULL, 'anonymize', %s)", assignments)
    add_store(app, "profile", "s3", bucket="files", prefix="home/{id}/")
    store.objects = {"home/1/a", "home/2/a"}
    assert (erase(app, "sub_ann").run(), store.objects) == ("completed", {"home/2/a"})


def test_a_root_key_that_someone_else_has_taken_is_not_purged(plain_db, store):
    plain_db.execute(ACCOUNTS + "SELECT erasure.register_participant('profile', 'subject')")
    add_store(plain_db, "profile", store.add_to(plain_db), bucket="files", prefix="home/{handle}/")
    operation = erase(plain_db, "github|1")
    plain_db.execute(
        "INSERT INTO users VALUES ('annie'); INSERT INTO identities VALUES ('annie', 'github|3')"
    )
    store.objects = {"home/annie/new"}
    operation.run()
    assert "another row" in operation["blocked_reason"] and store.objects == {"home/annie/new"}


@pytest.mark.parametrize("in_batches", [False, True])
def test_a_root_key_can_be_bytes(plain_db, store, in_batches):
    plain_db.execute(r"""
        CREATE TABLE users (sub bytea PRIMARY KEY, handle text UNIQUE);
        INSERT INTO users VALUES ('\x00ff', 'annie'), ('\x01', 'bobby');
        SELECT erasure.register_subject('users', 'sub', 'retain');
        SELECT erasure.register_participant('profile', 'subject')""")
    add_store(plain_db, "profile", store.add_to(plain_db), bucket="files", prefix="home/{handle}/")
    store.objects = {"home/annie/a", "home/bobby/a"}
    assert erase(plain_db, r"\x00ff", in_batches=in_batches).run() == "completed"
    assert (store.objects, plain_db.column("SELECT handle FROM users")) == ({"home/bobby/a"}, ["bobby"])
