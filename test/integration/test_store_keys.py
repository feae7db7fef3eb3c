"""Columns that hold something other than exact keys, and mending a store resource in mid-operation."""

import json

import pytest

from harness import raises
from support.lifecycle import add_store, delete, erase
from support.stores import add_files, by_keys, in_one_batch, set_up

RESOLVE = "SELECT erasure.resolve(%s, 'done by hand')"


@pytest.fixture
def app(plain_db, store):
    return set_up(plain_db, store)


def add_values(db, *values):
    db.execute("INSERT INTO files (issue_id, object_key) SELECT 1, unnest(%s::text[])", list(values))


def drop_store(db, participant, **target):
    db.execute("SELECT erasure.drop_store_resource(%s, 's3', %s)", participant, json.dumps(target))


def queued(db):
    return sorted(db.column("SELECT unnest(keys) FROM erasure.object_keys"))


def test_only_values_that_misspell_an_object_stay_queued(app, store):
    misspelt = [
        "d/a%20b",
        "d%2Fa+b",
        "d/a b?v=2",
        "d/a b#page=1",
        "files/d/a b",
        "cdn.test/d/a b",
        "/files/d/a%20b?v=2",
        "d/a b\n",
        '"d/a b"',
        "d\\a b",
        "d/a b,d/c",
        "d",
        "d/",
        '["d/a b"]',
        "https://avatars.test/ann",
    ]
    proper = {f"z/{n}" for n in range(250)}
    in_one_batch(app)
    by_keys(app)
    add_values(app, *misspelt, *proper, "never%20stored?v=1", " ")
    store.objects = proper | {"d/a b"}
    operation = delete(app, 1)
    operation.run_until(lambda: operation.status != "pending")
    assert operation["last_error"].startswith("not_an_object_key")
    assert (queued(app), store.objects) == (sorted(misspelt), {"d/a b"})


def test_an_odd_key_that_exists_is_taken_as_it_is(app, store):
    by_keys(app)
    add_files(app, store, (1, "/a"), (1, "a+b"), (2, "a"), (2, "a b"))
    delete(app, 1).finish()
    assert store.objects == {"a", "a b"}


def test_a_folders_row_is_no_failure_once_its_files_have_gone(app, store):
    in_one_batch(app)
    by_keys(app)
    add_values(app, "d/")
    add_files(app, store, (1, "d/a"))
    delete(app, 1).finish()
    assert store.objects == set()


def test_queued_values_can_be_corrected(app, store):
    by_keys(app)
    add_values(app, "https://cdn.test/own")
    store.objects = {"own"}
    operation = delete(app, 1)
    operation.run_until(lambda: operation.status == "failed")
    app.execute("UPDATE erasure.object_keys SET keys = array_replace(keys, 'https://cdn.test/own', 'own')")
    operation.retry().finish()
    assert store.objects == set()


@pytest.mark.parametrize("expression", ["meta", "meta->'key'", "ARRAY[meta]", "digest"])
def test_a_type_whose_text_is_no_key_is_refused(app, expression):
    app.execute("ALTER TABLE files ADD meta jsonb, ADD digest bytea")
    with raises("22023", "->>"):
        by_keys(app, source=f"files.{expression}")


@pytest.mark.parametrize(("path", "left"), [("/", {"shared"}), ("/elsewhere", set())])
def test_two_services_with_one_address_share_their_buckets(app, store, path, left):
    store.add_to(app, "second", url=store.url + path)
    app.execute("ALTER TABLE users ADD avatar text; UPDATE users SET avatar = 'shared'")
    add_store(app, "profile", "second", bucket="files", keys_from="users.avatar")
    by_keys(app)
    add_files(app, store, (1, "own"), (1, "shared"))
    delete(app, 1).finish()
    assert store.objects == left


def test_a_service_that_is_moved_to_the_same_address_shares_them_too(app, store):
    store.add_to(app, "second", url=store.url + "/elsewhere")
    app.execute("ALTER TABLE users ADD avatar text; UPDATE users SET avatar = 'shared'")
    add_store(app, "profile", "second", bucket="files", keys_from="users.avatar")
    by_keys(app)
    add_files(app, store, (1, "own"), (1, "shared"))
    delete(app, 10).finish()
    store.add_to(app, "second")
    delete(app, 1).finish()
    assert store.objects == {"shared"}


def test_a_corrected_resource_takes_over_the_queued_keys(app, store):
    wrong = {"bucket": "typo", "keys_from": "files.object_key"}
    add_store(app, "profile", "s3", **wrong)
    add_files(app, store, (1, "own", 1), (1, "theirs", 2))
    operation = erase(app, "sub_ann")
    operation.run_until(lambda: operation.status == "failed")
    by_keys(app, "profile", source="files.upper(object_key)")
    with raises("55006", "same keys_from"):
        drop_store(app, "profile", **wrong)
    by_keys(app, "profile")
    drop_store(app, "profile", **wrong)
    operation.retry().finish()
    assert store.objects == {"theirs"}


def test_resolve_does_not_pass_over_a_step_that_was_added_since(app, store):
    add_store(app, "tracker", "s3", bucket="typo", prefix="{id}/")
    store.objects = {"1/a"}
    operation = delete(app, 1)
    operation.run_until(lambda: operation.status == "failed")
    add_store(app, "tracker", "s3", bucket="files", prefix="{id}/")
    app.fails("55000", RESOLVE, operation.id, match="erasure.retry")
    operation.retry().run_until(lambda: operation.status == "failed")
    app.execute(RESOLVE, operation.id)
    assert (operation.finish().line("typo")["state"], store.objects) == ("resolved", set())


def test_an_error_is_laid_to_the_function_that_was_added_in_mid_operation(app):
    add_store(app, "tracker", "s3", bucket="typo", prefix="{id}/")
    operation = delete(app, 1)
    operation.run_until(lambda: operation.status == "failed")
    app.execute("""
        CREATE FUNCTION broken(text, text, int) RETURNS text LANGUAGE plpgsql AS $$BEGIN RAISE 'no'; END$$;
        SELECT erasure.register_participant('tracker', purge => 'broken(text, text, int)');
    """)
    operation.retry().run_until(lambda: operation.status == "failed")
    assert operation.line("broken")["state"] == "failed"
    app.execute(RESOLVE, operation.id)
    assert operation.line("broken")["state"] == "resolved"
