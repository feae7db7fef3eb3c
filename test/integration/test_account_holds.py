"""With subject_from, a hold on any sub of an account halts what its erasure has left to do."""

import pytest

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
