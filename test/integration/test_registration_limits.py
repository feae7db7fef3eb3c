"""Set-ups that would erase the wrong person, or could not work, are refused."""

import pytest

from support.fence import ERASE, USERS, erase
from support.lifecycle import delete

ACCOUNTS = """
    CREATE TABLE people (id int PRIMARY KEY);
    CREATE TABLE logins (person_id int NOT NULL CONSTRAINT owner REFERENCES people,
                         approved_by int REFERENCES people ON DELETE SET NULL, uid text);
    INSERT INTO people VALUES (1), (2);
    INSERT INTO logins VALUES (1, 2, 'sub_ann');
    SELECT erasure.register_subject('people', 'id', 'retain', subject_from => 'logins.uid');
"""


@pytest.fixture
def db(emptied_db):
    return emptied_db


def test_subject_from_cannot_name_the_root_itself(db):
    db.execute("CREATE TABLE users (id int PRIMARY KEY, sub text UNIQUE, invited_by int REFERENCES users)")
    db.fails(
        "22023",
        "SELECT erasure.register_subject('users', 'id', 'retain', subject_from => 'users.sub')",
        match="key_column",
    )


def test_one_table_cannot_be_the_root_of_both_scopes(db):
    db.execute(USERS)
    db.fails("22023", "SELECT erasure.register_workspace('users', 'id')", match="subject")
    db.execute("SELECT erasure.unregister_subject(); SELECT erasure.register_workspace('users', 'id')")
    db.fails("22023", "SELECT erasure.register_subject('users', 'sub', 'retain')", match="workspace")


@pytest.mark.parametrize(
    "migration",
    [
        "ALTER TABLE logins DROP CONSTRAINT owner",
        "ALTER TABLE logins DROP person_id",
        "ALTER TABLE logins ALTER person_id DROP NOT NULL, ALTER approved_by SET NOT NULL",
    ],
)
def test_a_migration_does_not_give_a_sub_to_another_person(db, migration):
    db.execute(ACCOUNTS + migration)
    db.fails("RE006", ERASE, "sub_ann")
    assert db.count("erasure.lint() WHERE code = 'stale_rule'") == 1


def test_a_purge_takes_no_person_whose_subs_it_cannot_fence(db):
    db.execute(f"""{ACCOUNTS}
        CREATE TABLE teams (id int PRIMARY KEY);
        INSERT INTO teams VALUES (1);
        ALTER TABLE people ADD team_id int DEFAULT 1 REFERENCES teams;
        SELECT erasure.register_workspace('teams', 'id'), erasure.set_rule('workspace', 'people', 'team_id', 'delete');
        ALTER TABLE logins DROP CONSTRAINT owner, DROP approved_by""")
    purge = delete(db, 1)
    purge.run_until(lambda: purge.status != "pending" or purge["blocked_reason"])
    assert (purge.status, db.count("people")) == ("pending", 2)


def test_the_key_that_ties_a_sub_to_its_person_can_be_renamed(db):
    db.execute(ACCOUNTS + 'ALTER TABLE logins RENAME person_id TO "personId"')
    erase(db, "sub_ann")
    assert db.column("TABLE people") == [2]


@pytest.mark.parametrize(
    ("column", "rule"),
    [
        ("user_id required", "'detach'"),
        ("user_id also_required", "'detach'"),
        ("user_id required", "'anonymize', 'user_id = NULL'"),
        ("n int, user_id int GENERATED ALWAYS AS (n) STORED", "'detach'"),
    ],
)
def test_a_rule_that_clears_what_cannot_be_cleared_is_refused(db, column, rule):
    db.execute(f"""{USERS}
        CREATE DOMAIN required AS int NOT NULL;
        CREATE DOMAIN also_required AS required;
        CREATE TABLE notes ({column});
        SELECT erasure.link('notes', 'user_id', 'users')""")
    db.fails("22023", f"SELECT erasure.set_rule('subject', 'notes', 'user_id', {rule})", match="user_id")


def test_what_a_guard_could_not_read_is_refused(db, installation):
    if installation.major < 18:
        pytest.skip("virtual columns came with PostgreSQL 18")
    db.execute(f"""{USERS}
        CREATE TABLE events (n int REFERENCES users, uid text, user_id int GENERATED ALWAYS AS (n) VIRTUAL,
                             sub text GENERATED ALWAYS AS (uid) VIRTUAL)""")
    for call in [
        "link('events', 'user_id', 'users')",
        "link('events', 'user_id + 0', 'users')",
        "link('events', 'n', 'users', condition => 'user_id > 0')",
        "register_subject('users', 'id', 'retain', subject_from => 'events.sub')",
        "register_subject('users', 'id', 'retain', subject_from => 'events.uid', subject_condition => 'user_id > 0')",
    ]:
        db.fails("0A000", f"SELECT erasure.{call}", match="virtual")


def test_lint_reports_a_callback_that_is_gone(db):
    db.execute(f"""{USERS}
        CREATE FUNCTION notify(text) RETURNS void LANGUAGE sql AS '';
        SELECT erasure.register_subject('users', 'sub', 'retain', callback => 'notify(text)')""")
    assert db.count("erasure.lint()") == 0
    db.execute("ALTER FUNCTION notify RENAME TO tell")
    db.fails("RE006", ERASE, "sub_ann")
    assert "notify" in db.value("SELECT message FROM erasure.lint() WHERE code = 'stale_rule'")


def test_default_privileges_do_not_open_the_extension(new_db):
    db = new_db(extension=False)
    role = db.create_role("app")
    for kind in ["TABLES", "FUNCTIONS", "SCHEMAS"]:
        db.execute(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO {role}, PUBLIC")
    db.execute(f"CREATE EXTENSION erasure; {USERS} SELECT erasure.grant_access('{role}', 'guard')")
    app = db.connect(role)
    assert app.value("SELECT erasure.is_fenced('sub_ann')") is False
    for statement in ["DELETE FROM erasure.fences", ERASE % "'sub_ann'", "CREATE TABLE erasure.own ()"]:
        app.fails("42501", statement)
