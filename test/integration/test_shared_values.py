"""Rows that name a value which someone else holds too are nobody's to take, whatever else the sweep does."""

import pytest

from harness import raises
from schemas.app import subject_modes
from support.fence import ERASE, USERS, erase
from support.lifecycle import delete, reset, scripted_participant, set_answer
from support.lifecycle import erase as request_erasure

MAIL = """
    UPDATE users SET email = 'family@example.invalid';
    INSERT INTO users VALUES (3, 'sub_cy', 'cy@example.invalid');
    CREATE TABLE mail (recipient text, is_billed boolean DEFAULT true);
    INSERT INTO mail VALUES ('family@example.invalid'), ('family@example.invalid'), ('cy@example.invalid');
    CREATE TABLE notes (user_id int REFERENCES users ON DELETE CASCADE, body text);
    INSERT INTO notes SELECT id, 'text' FROM users;
    CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';
    SELECT erasure.link('mail', 'recipient', 'users', 'email');
"""

SIDE_WORK = {
    "none": "SELECT",
    "before trigger": "CREATE TRIGGER t BEFORE DELETE ON users FOR EACH ROW EXECUTE FUNCTION pass()",
    "after trigger": "CREATE TRIGGER t AFTER DELETE ON mail FOR EACH ROW EXECUTE FUNCTION pass()",
    "unrelated trigger": "CREATE TRIGGER t AFTER DELETE ON notes EXECUTE FUNCTION pass()",
    "unrelated rule": "SELECT erasure.set_rule('subject', 'notes', 'user_id', 'detach', 'body = NULL')",
    "conditional rule": "SELECT erasure.set_rule('subject', 'mail', 'recipient', 'anonymize', 'recipient = NULL', 'is_billed')",
    "tombstone": "SELECT erasure.set_rule('subject', 'users', NULL, 'anonymize', 'email = NULL')",
}


@pytest.mark.parametrize("side_work", SIDE_WORK)
def test_a_shared_address_blocks_and_a_private_one_does_not(emptied_db, side_work):
    db = emptied_db
    db.execute(USERS + MAIL + SIDE_WORK[side_work])
    db.fails("RE004", ERASE, "sub_ann", match="holds too. Rows: 2.")
    erase(db, "sub_cy")
    assert (
        db.column("SELECT recipient FROM mail WHERE recipient IS NOT NULL") == ["family@example.invalid"] * 2
    )


def test_a_holder_that_a_trigger_deletes_does_not_block(emptied_db):
    db = emptied_db
    db.execute(f"""{USERS}
        CREATE TABLE aliases (user_id int REFERENCES users ON DELETE CASCADE, alias text);
        CREATE TABLE mail AS SELECT 'annie' AS recipient;
        INSERT INTO aliases VALUES (1, 'annie'), (NULL, 'annie');
        CREATE FUNCTION drop_copies() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN DELETE FROM aliases WHERE alias = OLD.alias; RETURN OLD; END';
        CREATE TRIGGER t AFTER DELETE ON aliases FOR EACH ROW EXECUTE FUNCTION drop_copies();
        SELECT erasure.link('mail', 'recipient', 'aliases', 'alias')""")
    erase(db, "sub_ann")
    assert (db.count("aliases"), db.count("mail")) == (0, 0)


def test_a_value_that_two_workspaces_come_to_share_halts_a_purge(plain_db):
    db = plain_db
    db.execute("""
        CREATE TABLE workspaces (id int PRIMARY KEY);
        CREATE TABLE domains (workspace_id int REFERENCES workspaces ON DELETE CASCADE, name text);
        CREATE TABLE hits AS SELECT 'shop.example' AS domain;
        INSERT INTO workspaces VALUES (1), (2);
        INSERT INTO domains VALUES (1, 'shop.example');
        CREATE FUNCTION hand_over(key text, operation text, batch_size int) RETURNS text LANGUAGE sql
          AS $$ INSERT INTO public.domains VALUES (2, 'shop.example') RETURNING 'done' $$;
        CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';
        CREATE TRIGGER t AFTER DELETE ON domains FOR EACH ROW EXECUTE FUNCTION pass();
        SELECT erasure.register_workspace('workspaces', 'id');
        SELECT erasure.link('hits', 'domain', 'domains', 'name');
        SELECT erasure.register_participant('domains', purge => 'hand_over(text, text, int)')""")
    operation = delete(db, "1")
    operation.run_until(lambda: operation["blocked_reason"] or operation.status != "pending")
    assert db.count("hits") == 1
    assert "holds too" in operation["blocked_reason"]


def test_a_reset_does_not_take_rows_under_a_value_that_another_workspace_holds(plain_db):
    db = plain_db
    db.execute("""
        CREATE TABLE workspaces (id int PRIMARY KEY);
        CREATE TABLE domains (workspace_id int REFERENCES workspaces ON DELETE CASCADE, name text);
        INSERT INTO workspaces VALUES (1), (2);
        INSERT INTO domains VALUES (1, 'shop.example'), (2, 'shop.example');
        CREATE TABLE hits AS SELECT 'shop.example' AS domain;
        SELECT erasure.register_workspace('workspaces', 'id');
        SELECT erasure.link('hits', 'domain', 'domains', 'name');
        SELECT erasure.register_participant('stats');
        SELECT erasure.add_table_resource('stats', 'hits', 'clear')""")
    with raises("RE004", "holds too"):
        reset(db, "1")
    db.execute("DELETE FROM domains WHERE workspace_id = 2")
    reset(db, "1").finish()
    assert (db.count("hits"), db.count("domains")) == (0, 1)


def test_a_claimed_table_keeps_rows_whose_value_comes_to_be_shared(plain_db):
    db = plain_db
    db.execute(USERS + MAIL)
    scripted_participant(db, "mail", "wait", scope="subject")
    db.execute("SELECT erasure.add_table_resource('mail', 'mail')")
    operation = request_erasure(db, "sub_cy", in_batches=True)
    assert operation.run() == "pending"
    db.execute("INSERT INTO users VALUES (4, 'sub_dee', 'cy@example.invalid')")
    set_answer(db, "mail", "done")
    operation.run_until(lambda: operation["blocked_reason"] or operation.status != "pending")
    assert db.count("mail") == 3
    assert "holds too" in operation["blocked_reason"]


@subject_modes
@pytest.mark.parametrize("key", ["UNIQUE", "PRIMARY KEY"])
def test_one_persons_alias_can_be_anothers_address(app, key):
    app.setup(f"""
        CREATE TABLE aliases (user_id int REFERENCES users ON DELETE CASCADE, address varchar(99) {key});
        INSERT INTO aliases VALUES (1, 'bob@example.test'), (3, 'cy@example.test');
        CREATE TABLE mail AS SELECT id, email AS recipient FROM users""")
    app.link("mail", "recipient", "users", "email")
    app.link("mail", "recipient", "aliases", "address")
    app.blocked("holds too")
    app.erase("cy")
    assert app.ids("mail") == [1, 2]


@subject_modes
def test_an_address_that_only_people_who_go_together_share_does_not_block(app):
    app.setup("""
        ALTER TABLE users DROP CONSTRAINT users_email_key, ADD guardian_id int REFERENCES users;
        INSERT INTO users VALUES (4, 'kid', 'ann@example.test', 1);
        CREATE TABLE mail AS SELECT id, email AS recipient FROM users""")
    app.link("mail", "recipient", "users", "email")
    app.rule("users", "guardian_id", "delete")
    app.erase()
    assert app.ids("mail") == app.ids("users") == [2, 3]
