"""With subject_from: subs that have no account, and accounts that gain a sub."""

import pytest

from support.lifecycle import erase, new_key, scripted_participant
from support.stores import ACCOUNTS

NEW_SUBS = [
    "INSERT INTO identities VALUES ('annie', 'google|1')",
    "UPDATE identities SET handle = 'annie', uid = 'google|1' WHERE uid = 'github|2'",
    "UPDATE identities SET uid = 'google|1' WHERE uid = 'github|1'",
    "UPDATE identities SET kind = 'sso' WHERE uid = 'mail|1'",
]


@pytest.fixture
def app(emptied_db):
    emptied_db.execute(ACCOUNTS)
    return emptied_db


@pytest.mark.parametrize("in_batches", [False, True])
def test_rows_that_are_linked_to_a_sub_with_no_account_go(app, in_batches):
    app.execute("""CREATE TABLE sign_ins (uid text); INSERT INTO sign_ins VALUES ('github|9'), ('github|2');
                   SELECT erasure.link('sign_ins', 'uid', 'identities', 'uid')""")
    erase(app, "github|9", in_batches=in_batches).finish()
    assert app.column("TABLE sign_ins") == ["github|2"]


def test_rows_that_are_linked_to_an_identity_of_another_kind_stay(app):
    app.execute("""CREATE TABLE sign_ins AS SELECT 'mail|1' AS uid;
                   SELECT erasure.link('sign_ins', 'uid', 'identities', 'uid')""")
    erase(app, "mail|1").finish()
    assert (app.count("sign_ins"), app.count("users")) == (1, 2)


@pytest.mark.parametrize("statement", NEW_SUBS)
def test_an_account_gets_no_sub_during_its_purge(app, statement):
    erase(app, "github|1", in_batches=True)
    app.fails("RE001", statement)
    app.execute("INSERT INTO identities VALUES ('bobby', 'google|2')")


def test_nor_once_the_purge_has_taken_its_other_subs(app):
    app.execute("""SELECT erasure.register_participant('logins', 'subject');
                   SELECT erasure.add_table_resource('logins', 'identities')""")
    scripted_participant(app, "mailing", "wait", scope="subject", after=["logins"])
    erase(app, "github|1", in_batches=True).run_until(lambda: app.count("identities") == 1)
    app.fails("RE001", NEW_SUBS[0])


def test_the_key_of_a_purged_account_is_free_again(app):
    erase(app, "github|1", in_batches=True).finish()
    app.execute("INSERT INTO users VALUES ('annie'); " + NEW_SUBS[0])


@pytest.mark.parametrize("in_batches", [False, True])
def test_a_sub_that_commits_during_the_request_is_fenced_with_the_rest(app, in_batches):
    writer, eraser = app.connect(), app.connect()
    with writer.connection.transaction():
        writer.execute(NEW_SUBS[3])
        erased = eraser.background("SELECT erasure.erase_subject('github|1', %s, %s)", new_key(), in_batches)
        app.wait_until_blocked(eraser)
    erased.result()
    assert app.value("SELECT erasure.is_fenced('mail|1')")
