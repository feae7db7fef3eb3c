"""What plan, lint and exports say agrees with what an erasure does, and with what the caller may read."""

import pytest

from support.fence import USERS
from support.stores import ACCOUNTS

EXPORTED = "SELECT relation::text FROM erasure.export_subject(%s) ORDER BY 1"


@pytest.fixture
def db(emptied_db):
    return emptied_db


def test_rows_under_a_shared_address_are_exported_only_once_a_rule_decides(db):
    db.execute(f"""{USERS}
        CREATE TABLE mail (recipient text);
        INSERT INTO mail VALUES ('ann@example.invalid');
        SELECT erasure.link('mail', 'recipient', 'users', 'email')""")
    assert db.column(EXPORTED, "sub_ann") == ["mail", "users"]
    db.execute("UPDATE users SET email = 'ann@example.invalid'")
    db.execute(db.fails("RE004", EXPORTED, "sub_bob").message_hint)
    assert db.column(EXPORTED, "sub_bob") == ["mail", "users"]


def test_a_sub_with_no_account_has_a_plan_and_an_export(db):
    db.execute(f"""{ACCOUNTS};
        CREATE TABLE sign_ins (uid text);
        INSERT INTO sign_ins VALUES ('github|9'), ('github|2');
        SELECT erasure.link('sign_ins', 'uid', 'identities', 'uid')""")
    planned = db.rows("SELECT relation::text, action, rows FROM erasure.plan('subject', 'github|9')")
    assert planned == [("sign_ins", "delete", 1)]
    assert db.column(EXPORTED, "github|9") == ["sign_ins"]


def test_a_plan_shows_the_holds_of_the_accounts_subs_and_no_others(db):
    db.execute(f"{ACCOUNTS}; INSERT INTO identities VALUES ('annie', 'google|1')")
    holds = "erasure.plan('subject', 'github|1') WHERE action = 'hold'"
    db.execute("SELECT erasure.place_hold('subject', 'mail|1', 'outside the subject_condition')")
    assert db.count(holds) == 0
    db.execute("SELECT erasure.place_hold('subject', 'google|1', 'case 1')")
    assert db.count(holds) == 1


def test_an_export_needs_the_tables_schema(db):
    role = db.create_role("reader")
    db.execute(f"""{USERS}
        CREATE SCHEMA private;
        CREATE TABLE private.notes (user_id int REFERENCES users ON DELETE CASCADE);
        GRANT SELECT ON users, private.notes TO {role};
        SELECT erasure.grant_access('{role}', 'app')""")
    db.connect(role).fails("42501", EXPORTED, "sub_ann", match="private")


def test_an_owner_key_with_capitals_is_renamed_and_reset(db):
    db.execute(f"""{USERS}
        CREATE TABLE messages ("fromId" int REFERENCES users, "toId" int CONSTRAINT receiver REFERENCES users);
        INSERT INTO messages VALUES (2, 1);
        SELECT erasure.set_export_owner('messages', 'fromId', 'toId');
        ALTER TABLE messages RENAME "toId" TO "recipientId" """)
    assert db.column(EXPORTED, "sub_ann") == ["messages", "users"]
    db.execute("ALTER TABLE messages DROP CONSTRAINT receiver")
    db.execute(db.fails("RE006", EXPORTED, "sub_ann").message_hint)
    assert db.column(EXPORTED, "sub_ann") == ["users"]


def test_lint_suggests_no_index_that_cannot_be_made(db):
    db.execute(f"{USERS} CREATE TABLE threads (readers int[])")
    db.execute("SELECT erasure.link('threads', 'readers', 'users', 'sub')")
    for fix in db.column("SELECT fix FROM erasure.lint()"):
        db.execute(fix)
    assert db.count("erasure.lint()") == 0


def test_lint_writes_nothing_in_a_copy_that_has_forgotten_its_key(db):
    db.execute(USERS)
    db.execute("SELECT erasure.reset_state(current_database())")
    assert db.count("erasure.lint()") == 0
    db.execute("SET default_transaction_read_only = on")
    assert db.count("erasure.lint()") == 0


@pytest.mark.parametrize("rule", [None, "restrict"])
def test_an_export_is_whole_where_an_erasure_would_be_blocked(db, rule):
    db.execute(f"""{USERS}
        CREATE TABLE addresses (id int PRIMARY KEY);
        CREATE TABLE orders (id int PRIMARY KEY, user_id int REFERENCES users);
        CREATE TABLE order_lines (order_id int REFERENCES orders);
        CREATE TABLE teams (id int PRIMARY KEY, owner_id int REFERENCES users);
        CREATE TABLE budgets (team_id int REFERENCES teams);
        INSERT INTO addresses VALUES (1);
        INSERT INTO orders VALUES (1, 1), (2, 2);
        INSERT INTO order_lines VALUES (1), (2);
        INSERT INTO teams VALUES (1, 1);
        INSERT INTO budgets VALUES (1);
        ALTER TABLE users ADD address_id int REFERENCES addresses;
        UPDATE users SET address_id = 1 WHERE id = 1;
        SELECT erasure.set_rule('subject', 'users', 'address_id', 'delete_orphaned_parent')""")
    if rule:
        db.execute("SELECT erasure.set_rule('subject', 'orders', 'user_id', %s)", rule)
    assert db.column(EXPORTED, "sub_ann") == ["addresses", "order_lines", "orders", "teams", "users"]


def test_lint_reads_documents_in_another_encoding(new_db):
    db = new_db(options="ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    db.execute(f"""{USERS}
        CREATE TABLE events (payload jsonb);
        INSERT INTO events VALUES ('{{"to": "ann@example.invalid", "subject": "café"}}')""")
    assert db.column("SELECT code FROM erasure.lint()") == ["missing_link"]
