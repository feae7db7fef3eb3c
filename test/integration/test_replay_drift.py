"""Replays a ledger on a backup whose rows are not as they were at the erasure."""

import pytest

from support.fence import TOMBSTONE, USERS, WORKSPACES, erase, is_fenced, ledger, replay, restored
from support.lifecycle import Operation, add_store, delete
from support.lifecycle import erase as request_erasure

PEOPLE = """
    CREATE TABLE people (id serial PRIMARY KEY, name text);
    CREATE TABLE identities (person_id int REFERENCES people ON DELETE CASCADE, uid text UNIQUE);
    INSERT INTO people (name) VALUES ('ann');
    INSERT INTO identities VALUES (1, 'mail|ann'), (1, 'github|ann');
    SELECT erasure.register_subject('people', 'id', 'retain', subject_from => 'identities.uid');
"""


@pytest.fixture
def back_up(plain_db):
    """Returns a copy of the database as it is now, which has no worker either."""
    server, copies = plain_db.cluster, []

    def new_db(**options):
        copies.append(server.create_database(**options))
        return copies[-1]

    yield lambda: restored(new_db, plain_db.dump())
    for copy in copies:
        server.drop_database(copy)


@pytest.mark.parametrize("is_handed_over", [False, True])
def test_a_workspace_goes_with_its_owner_only_if_the_ledger_names_it(plain_db, back_up, is_handed_over):
    db = plain_db
    db.execute(f"""{USERS}{WORKSPACES}
        ALTER TABLE workspaces ADD owner_id int REFERENCES users;
        UPDATE workspaces SET owner_id = id;
        SELECT erasure.set_rule('subject', 'workspaces', 'owner_id', 'delete')""")
    backup = back_up()
    if is_handed_over:
        db.execute("UPDATE workspaces SET owner_id = 2")
    erase(db, "sub_ann")

    result = replay(backup, ledger(db))
    assert backup.count("workspaces") == db.count("workspaces")
    if is_handed_over:
        assert "public.workspaces, with a name" in result["blocked"][0]["reason"]
        backup.execute("UPDATE workspaces SET owner_id = 2")
        result = replay(backup, ledger(db))
    assert (result["erased"], result["blocked"], is_fenced(backup, "sub_ann")) == (1, [], True)


def test_a_member_who_left_after_the_backup_does_not_go_with_the_workspace(plain_db, back_up):
    db = plain_db
    db.execute(f"""{USERS}{WORKSPACES}
        ALTER TABLE users ADD workspace_id int DEFAULT 1 REFERENCES workspaces;
        SELECT erasure.set_rule('workspace', 'users', 'workspace_id', 'delete')""")
    backup = back_up()
    db.execute("UPDATE users SET workspace_id = 2 WHERE sub = 'sub_bob'")
    delete(db, "acme").finish()

    assert "public.users, with a name" in replay(backup, ledger(db))["blocked"][0]["reason"]
    backup.execute("CALL erasure.run_due()")
    assert backup.count("users WHERE sub = 'sub_bob'") == 1


@pytest.mark.parametrize("moved", ["mail|ann", "github|ann"])
def test_a_sub_that_left_the_account_after_the_backup_blocks(plain_db, back_up, moved):
    move = "INSERT INTO people DEFAULT VALUES; UPDATE identities SET person_id = 2 WHERE uid = %s"
    plain_db.execute(PEOPLE)
    backup = back_up()
    plain_db.execute(move, moved)
    erase(plain_db, "github|ann")
    assert len(replay(backup, ledger(plain_db))["blocked"]) == 1

    backup.execute(move, moved)
    assert replay(backup, ledger(plain_db))["erased"] == 1
    assert backup.column("SELECT uid FROM identities") == ["mail|ann"]
    assert not is_fenced(backup, "mail|ann")


def test_a_workspace_that_the_callback_hands_over_does_not_block(plain_db, back_up):
    plain_db.execute(f"""{USERS}{WORKSPACES}
        ALTER TABLE workspaces ADD owner_id int DEFAULT 1 REFERENCES users;
        CREATE FUNCTION hand_over(text) RETURNS void LANGUAGE sql AS 'UPDATE workspaces SET owner_id = 2';
        SELECT erasure.register_subject('users', 'sub', 'retain', callback => 'hand_over(text)');
        SELECT erasure.set_rule('subject', 'workspaces', 'owner_id', 'delete')""")
    backup = back_up()
    erase(plain_db, "sub_ann")
    assert replay(backup, ledger(plain_db)) == {"erased": 1, "fenced": 0, "blocked": []}
    assert backup.count("workspaces") == 2


def test_a_tombstone_with_a_random_key_does_not_block_its_workspace(plain_db, back_up):
    plain_db.execute(f"""{USERS}{WORKSPACES}
        ALTER TABLE users ADD workspace_id int DEFAULT 1 REFERENCES workspaces;
        SELECT erasure.set_rule('workspace', 'users', 'workspace_id', 'delete');
        SELECT erasure.set_rule('subject', 'users', NULL, 'anonymize', 'sub = gen_random_uuid()')""")
    backup = back_up()
    erase(plain_db, "sub_ann")
    delete(plain_db, "acme").finish()
    assert replay(backup, ledger(plain_db))["blocked"] == []
    assert backup.value("SELECT erasure.workspace_state('acme')") == "deleting"


@pytest.mark.parametrize(("lifted", "still_erased"), [("sub_ann", "sub_bob"), ("sub_bob", "sub_ann")])
def test_of_two_who_went_together_only_the_lifted_one_is_spared(plain_db, back_up, lifted, still_erased):
    plain_db.execute(f"""{USERS}
        ALTER TABLE users ADD guardian_id int REFERENCES users;
        UPDATE users SET guardian_id = 1 WHERE id = 2;
        CREATE TABLE told (who text);
        CREATE FUNCTION tell(key text, operation text, batch_size int) RETURNS text
          LANGUAGE sql AS $$ INSERT INTO public.told VALUES (key) RETURNING 'done' $$;
        SELECT erasure.set_rule('subject', 'users', 'guardian_id', 'delete');
        SELECT erasure.register_participant('search', 'subject', purge => 'tell(text, text, int)')""")
    backup = back_up()
    request_erasure(plain_db, "sub_ann").finish()
    plain_db.execute("SELECT erasure.lift_fence(%s, 'back')", lifted)

    operation = Operation(backup, {"operationId": ledger(plain_db)[0]["operationId"]})
    replay(backup, ledger(plain_db))
    operation.finish()
    assert backup.column("TABLE told") == [still_erased]
    assert (is_fenced(backup, lifted), is_fenced(backup, still_erased)) == (False, True)


def test_a_lift_in_an_older_part_does_not_undo_a_later_erasure(plain_db, back_up):
    db, rotate = plain_db, "SELECT erasure.rotate_hash_key('replay_key')"
    db.cluster.write_secret("replay_key", "k" * 40)
    db.execute(USERS + TOMBSTONE)
    backup = back_up()
    erase(db, "sub_ann")
    db.execute("SELECT erasure.lift_fence('sub_ann', 'back')")
    older = ledger(db)
    db.execute(rotate)
    erase(db, "sub_ann")

    backup.execute(rotate)
    replay(backup, [entry for entry in ledger(db) if entry not in older])
    replay(backup, older)
    assert is_fenced(backup, "sub_ann")


def test_an_id_that_the_restored_sequence_gives_out_again_is_no_tombstone(plain_db, back_up):
    sign_up = "INSERT INTO people (name) VALUES ('new'); INSERT INTO identities VALUES (2, %s)"
    plain_db.execute(
        PEOPLE + "SELECT erasure.set_rule('subject', 'people', NULL, 'anonymize', 'name = NULL')"
    )
    backup = back_up()
    plain_db.execute(sign_up, "mail|cy")
    erase(plain_db, "mail|cy")

    replay(backup, ledger(plain_db))
    backup.execute(sign_up, "mail|bob")
    backup.execute("UPDATE people SET name = 'bob' WHERE id = 2")
    backup.fails("RE001", "INSERT INTO identities VALUES (2, 'mail|cy')")


def test_a_lifted_sub_stays_lifted_when_its_sibling_is_erased_again(plain_db, back_up):
    db = plain_db
    db.execute(PEOPLE)
    backup = back_up()
    erase(db, "mail|ann")
    db.execute("""SELECT erasure.lift_fence('mail|ann', 'back'), erasure.lift_fence('github|ann', 'back');
                  INSERT INTO people DEFAULT VALUES;
                  INSERT INTO identities VALUES (2, 'mail|ann')""")
    erase(db, "mail|ann")
    replay(backup, ledger(db))
    assert (is_fenced(backup, "mail|ann"), is_fenced(backup, "github|ann")) == (True, False)


def test_objects_stored_after_a_lift_survive_the_replay(plain_db, back_up, store):
    db = plain_db
    db.execute(USERS + "SELECT erasure.register_participant('profile', 'subject')")
    store.add_to(db)
    add_store(db, "profile", "s3", bucket="files", prefix="home/{sub}/")
    add_store(db, "profile", "s3", bucket="files", keys_from="users.email")
    backup = back_up()
    request_erasure(db, "sub_ann").finish()
    db.execute("SELECT erasure.lift_fence('sub_ann', 'back')")
    store.objects = {"home/sub_ann/new", "ann@example.invalid"}

    backup.execute("SELECT erasure.adopt_services()")
    assert replay(backup, ledger(db))["erased"] == 1
    backup.execute("CALL erasure.run_due()")
    assert len(store.objects) == 2
    assert (backup.count("users"), backup.count("erasure.jobs"), backup.count("erasure.object_keys")) == (
        1,
        0,
        0,
    )


def test_a_deletion_that_the_backup_has_as_scheduled_keeps_its_id_and_key(plain_db, back_up):
    plain_db.execute(WORKSPACES)
    operation = delete(plain_db, "acme", "idempotency-key-0001", after="30 days")
    backup = back_up()
    operation.fall_due().finish()

    replay(backup, ledger(plain_db))
    assert delete(backup, "acme", "idempotency-key-0001").finish().id == operation.id
    assert backup.column("SELECT slug FROM workspaces") == ["zenith"]
