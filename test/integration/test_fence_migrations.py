"""Whoever is erased stays erased through a migration, also one that stops further erasures."""

import pytest

from support.fence import ERASE, TOMBSTONE, USERS, VISITS, erase, is_fenced


@pytest.fixture
def site(db):
    db.execute(USERS)
    return db


@pytest.mark.parametrize(
    "write", ["UPDATE users SET email = 'ann@example.invalid' WHERE id = 1", "INSERT INTO posts VALUES (1)"]
)
def test_a_tombstone_stays_closed_after_a_blanked_column_is_dropped(site, write):
    site.execute(TOMBSTONE)
    erase(site, "sub_ann")
    site.execute("ALTER TABLE users DROP avatar")
    site.fails("RE001", write)


@pytest.mark.parametrize(
    ("migration", "table"),
    [
        ("ALTER TABLE users RENAME TO people; CREATE VIEW users AS TABLE people", "notes"),
        ("ALTER TABLE notes RENAME TO memos; CREATE VIEW notes AS TABLE memos", "memos"),
        ("ALTER TABLE notes DROP kind", "notes"),
        ("ALTER TABLE notes DROP sub; ALTER TABLE notes ADD sub text", "notes"),
        (
            "CREATE TABLE texts (LIKE notes INCLUDING DEFAULTS) PARTITION BY LIST (sub);"
            "ALTER TABLE texts ATTACH PARTITION notes DEFAULT",
            "texts",
        ),
    ],
)
def test_a_stale_link_still_guards(site, migration, table):
    site.execute("""
        CREATE TABLE notes (sub text, kind text DEFAULT 'own');
        SELECT erasure.link('notes', 'sub', 'users', 'sub', $$kind = 'own'$$)""")
    erase(site, "sub_ann")
    site.execute(migration)
    site.fails("RE006", ERASE, "sub_bob")
    site.fails("RE001", f"INSERT INTO {table} (sub) VALUES ('sub_ann')")
    site.execute(f"INSERT INTO {table} (sub) VALUES ('sub_bob')")


def test_the_fence_holds_when_the_subject_condition_is_stale(db):
    db.execute("""
        CREATE TABLE people (id int PRIMARY KEY);
        CREATE TABLE identities (person int REFERENCES people ON DELETE CASCADE, uid text, provider text);
        INSERT INTO people VALUES (1), (2);
        INSERT INTO identities VALUES (1, 'sub_ann', 'sso');
        SELECT erasure.register_subject('people', 'id', identity => 'retain',
          subject_from => 'identities.uid', subject_condition => $$provider = 'sso'$$)""")
    erase(db, "sub_ann")
    db.execute("ALTER TABLE identities DROP provider")
    db.fails("RE001", "INSERT INTO identities VALUES (2, 'sub_ann')")


def test_a_guard_that_is_enabled_again_fires_in_replica_mode(site):
    site.execute(VISITS + "ALTER TABLE visits DISABLE TRIGGER ALL; ALTER TABLE visits ENABLE TRIGGER ALL")
    erase(site, "sub_ann")
    site.fails("RE001", "SET LOCAL session_replication_role = replica; INSERT INTO visits VALUES ('sub_ann')")


@pytest.mark.parametrize(("before", "after"), [("text", "citext"), ("citext", "text")])
def test_fences_and_holds_outlast_a_type_that_spells_the_key_differently(site, before, after):
    site.execute(f"""{VISITS}
        CREATE EXTENSION citext;
        ALTER TABLE users ALTER sub TYPE {before};
        INSERT INTO users VALUES (3, 'user_2AbC'), (4, 'user_7XyZ');
        SELECT erasure.place_hold('subject', 'user_7XyZ', 'a court order')""")
    erase(site, "user_2AbC")

    site.execute(f"ALTER TABLE users ALTER sub TYPE {after}")

    assert is_fenced(site, "user_2AbC")
    site.fails("RE001", "INSERT INTO users VALUES (5, 'user_2AbC')")
    site.fails("RE001", "INSERT INTO visits VALUES ('user_2AbC')")
    site.fails("RE006", ERASE, "user_7XyZ", match="spells")
    site.fails(
        "RE006", "SELECT erasure.register_subject('users', 'sub', 'retain')", match="unregister_subject"
    )
    site.execute(f"ALTER TABLE users ALTER sub TYPE {before}")
    site.fails("RE004", ERASE, "user_7XyZ")


def test_a_new_spelling_is_accepted_by_unregistering_first(site):
    erase(site, "sub_ann")
    site.execute("""
        CREATE EXTENSION citext;
        ALTER TABLE users ALTER sub TYPE citext;
        SELECT erasure.unregister_subject();
        SELECT erasure.register_subject('users', 'sub', 'retain')""")
    erase(site, "SUB_BOB")
    assert (site.count("users"), is_fenced(site, "SUB_ANN")) == (0, True)


@pytest.mark.parametrize(
    ("users_before", "mail_before", "users_after", "mail_after"),
    [
        ("text", "text", "citext", "text"),
        ("text", "text", "text", "citext"),
        ("citext", "text", "text", "text"),
        ("text", "citext", "text", "text"),
    ],
)
def test_an_address_stays_fenced_through_a_change_of_type(
    site, users_before, mail_before, users_after, mail_after
):
    site.execute(f"""
        CREATE EXTENSION citext;
        ALTER TABLE users ALTER email TYPE {users_before} USING initcap(email);
        CREATE TABLE mail (recipient {mail_before});
        SELECT erasure.link('mail', 'recipient', 'users', 'email')""")
    erase(site, "sub_ann")
    site.execute(
        f"ALTER TABLE users ALTER email TYPE {users_after}; ALTER TABLE mail ALTER recipient TYPE {mail_after}"
    )
    site.fails("RE001", "INSERT INTO mail VALUES ('Ann@Example.Invalid')")


@pytest.mark.parametrize(("key", "value"), [("email", "ANN@example.invalid"), ("sub", "SUB_Ann")])
def test_a_citext_column_refuses_what_an_erasure_deletes_from_it(site, key, value):
    site.execute(f"""
        CREATE EXTENSION citext;
        UPDATE users SET email = initcap(email);
        CREATE TABLE mail AS SELECT '{value}'::citext AS recipient;
        SELECT erasure.link('mail', 'recipient', 'users', '{key}')""")
    erase(site, "sub_ann")
    assert site.count("mail") == 0
    site.fails("RE001", "INSERT INTO mail VALUES (%s)", value)

    site.execute("INSERT INTO users VALUES (3, 'Sub_ANN', 'ann@EXAMPLE.invalid')")
    site.execute("INSERT INTO mail VALUES (%s)", value)
