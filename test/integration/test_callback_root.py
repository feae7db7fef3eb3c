"""A callback must leave the erasure its way to the subject's data."""

import pytest

from support.lifecycle import add_store, erase, new_key
from support.stores import ACCOUNTS, set_up

CALLBACK = "CREATE FUNCTION goodbye(text) RETURNS void LANGUAGE sql AS $$ {} $$;"
REGISTER = "SELECT erasure.register_subject('users', 'sub', 'retain', callback => 'goodbye(text)')"
DELETE = "DELETE FROM users WHERE sub = $1"
BLANK = "UPDATE users SET handle = NULL WHERE sub = $1"


@pytest.fixture
def app(plain_db, store):
    return set_up(plain_db, store)


def assert_refused(db, body):
    db.execute(CALLBACK.format(body) + REGISTER)
    for in_batches in (False, True):
        db.fails(
            "RE004",
            "SELECT erasure.erase_subject('sub_ann', %s, %s)",
            new_key(),
            in_batches,
            match="callback",
        )


@pytest.mark.parametrize("body", [DELETE, BLANK])
def test_it_cannot_take_a_linked_value_away(app, body):
    app.execute("""
        CREATE TABLE mentions (handle text);
        INSERT INTO mentions VALUES ('annie');
        SELECT erasure.link('mentions', 'handle', 'users', 'handle')""")
    assert_refused(app, body)


@pytest.mark.parametrize("body", [DELETE, BLANK])
def test_it_cannot_take_a_targets_value_away(app, body):
    add_store(app, "profile", "s3", bucket="files", prefix="home/{handle}/")
    assert_refused(app, body)


def test_it_cannot_give_the_root_row_another_key(app):
    assert_refused(app, "UPDATE users SET sub = 'gone' WHERE sub = $1")


@pytest.mark.parametrize("body", [DELETE, BLANK])
def test_it_may_change_what_nothing_else_needs(app, store, body):
    add_store(app, "profile", "s3", bucket="files", prefix="home/{sub}/")
    store.objects = {"home/sub_ann/a"}
    app.execute(CALLBACK.format(body) + REGISTER)
    erase(app, "sub_ann").finish()
    assert app.column("SELECT sub FROM users") == ["sub_bob"] and not store.objects


@pytest.mark.parametrize("gone", ["github|1", "okta|1"])
def test_an_account_whose_subs_it_deletes_is_still_erased_whole(plain_db, gone):
    db = plain_db
    db.execute(ACCOUNTS + CALLBACK.format(f"DELETE FROM identities WHERE uid = '{gone}'"))
    db.execute("""
        INSERT INTO identities VALUES ('annie', 'okta|1');
        SELECT erasure.register_subject('users', 'handle', 'retain', subject_from => 'identities.uid',
                                        callback => 'goodbye(text)')""")
    erase(db, "github|1", in_batches=True).finish()
    assert db.column("TABLE users") == ["bobby"]
    assert db.value("SELECT erasure.is_fenced('okta|1')")
