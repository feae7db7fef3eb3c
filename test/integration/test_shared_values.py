"""Rows that name a value which someone else holds too are nobody's to take, whatever else the sweep does."""

import pytest

from support.fence import ERASE, USERS, erase
from support.lifecycle import delete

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
