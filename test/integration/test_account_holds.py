"""A hold on any sub of an account halts what its erasure has left to do."""

import pytest

from services.standin import Provider
from support.lifecycle import add_store, erase
from support.stores import ACCOUNTS


@pytest.mark.parametrize("in_batches", [False, True])
@pytest.mark.parametrize("held", ["github|1", "okta|1"])
def test_a_hold_on_either_sub_halts_the_erasure(plain_db, store, held, in_batches):
    db = plain_db
    db.execute(ACCOUNTS + "INSERT INTO identities VALUES ('annie', 'okta|1')")
    db.execute("SELECT erasure.register_participant('profile', 'subject')")
    store.add_to(db)
    add_store(db, "profile", "s3", bucket="files", prefix="home/{handle}/")
    store.objects = {"home/annie/a"}

    operation = erase(db, "github|1", in_batches=in_batches)
    hold = db.value("SELECT erasure.place_hold('subject', %s, 'a lawsuit')", held)
    operation.run_until(lambda: operation["blocked_reason"] or operation.status != "pending")
    assert store.objects and db.count("users") == (2 if in_batches else 1)

    db.execute("SELECT erasure.release_hold(%s)", hold)
    operation.finish()
    assert not store.objects and db.count("users") == 1


@pytest.mark.parametrize("held", ["github|1", "okta|1"])
def test_a_hold_keeps_the_accounts_at_the_provider(plain_db, held):
    db = plain_db
    with Provider("keycloak", ["github|1", "okta|1", "github|2"]) as provider:
        provider.add_to(db)
        db.execute(ACCOUNTS.replace("'retain'", "'delete', 'keycloak'"))
        db.execute("INSERT INTO identities VALUES ('annie', 'okta|1')")
        operation = erase(db, "github|1", in_batches=True)
        hold = db.value("SELECT erasure.place_hold('subject', %s, 'a lawsuit')", held)
        erase(db, "github|2").finish()

        assert operation.run() == "pending"
        assert provider.accounts == {"github|1", "okta|1"}
        reasons = db.column("SELECT blocked_reason FROM erasure.jobs WHERE queue <> 'purge' AND attempts = 0")
        assert len(reasons) == 2 and all(str(hold) in reason for reason in reasons)

        db.execute("SELECT erasure.release_hold(%s)", hold)
        operation.finish()
        assert not provider.accounts
