"""Lint's fixes reach all of a person's rows, and take nobody else's."""

import json

import pytest

from support.linting import ERASE, GO, STAY, USERS, findings, follow, run_as_given


@pytest.fixture
def app(db):
    db.execute(USERS)
    return db


@pytest.mark.parametrize(
    ("account", "copy"),
    [("text", "varchar(80)"), ("citext", "text"), ("text", "citext"), ("citext", "citext")],
)
def test_an_address_link_holds_for_spellings_that_come_later(db, account, copy):
    db.execute(f"""
        CREATE EXTENSION citext;
        {USERS.replace("email text", f"email {account}")}
        CREATE TABLE newsletter (email {copy})""")
    follow(db)
    db.execute("""
        UPDATE users SET email = 'Person1@x.test' WHERE id = 1;
        INSERT INTO newsletter VALUES ('PERSON1@X.test'), (' person1@x.test '), ('person2@x.test')""")
    db.execute(ERASE)
    assert db.column("TABLE newsletter") == ["person2@x.test"]
    db.fails("RE001", "INSERT INTO newsletter VALUES ('person1@X.TEST')")


def test_both_sides_of_an_address_link_get_an_index(app):
    app.execute("CREATE TABLE newsletter (email text UNIQUE); CREATE TABLE leads (email text)")
    follow(app)
    indexed = "SELECT tablename FROM pg_indexes WHERE indexdef LIKE '%%lower(btrim(email))%%' ORDER BY 1"
    assert app.column(indexed) == ["leads", "newsletter", "users"]


@pytest.mark.parametrize(
    "column",
    ["email AS contact", "email AS created_by", "2 AS user_id, email AS contact", "ARRAY[email] AS cc"],
)
def test_an_address_that_two_accounts_spell_differently_blocks(app, column):
    app.execute(f"CREATE TABLE mail AS SELECT {column} FROM users WHERE id = 1")
    follow(app)
    app.execute("""
        UPDATE users SET email = 'Person1@x.test' WHERE id = 1;
        UPDATE users SET email = 'person1@x.test' WHERE id = 3""")
    app.fails("RE004", ERASE, match="mail")
    app.execute("UPDATE users SET email = 'person3@x.test' WHERE id = 3")
    app.execute(ERASE)
    assert app.count("mail WHERE mail::text LIKE '%%person1%%'") == 0


def test_an_array_that_spells_the_address_otherwise_blocks(app):
    app.execute("CREATE TABLE lists AS SELECT ARRAY['person1@x.test', 'person2@x.test'] AS members")
    follow(app)
    app.execute("INSERT INTO lists VALUES ('{Person1@x.test}'), ('{Person2@x.test}')")
    app.fails("RE004", ERASE, match="lists")
    app.execute("UPDATE lists SET members = '{person1@x.test}' WHERE members = '{Person1@x.test}'")
    app.execute(ERASE)
    assert sorted(app.column("TABLE lists")) == [[], ["Person2@x.test"], ["person2@x.test"]]


@pytest.mark.parametrize("nobody", [None, ""])
def test_an_element_that_names_nobody_does_not_block(app, nobody):
    app.execute("ALTER TABLE users DROP CONSTRAINT users_email_key; UPDATE users SET email = '' WHERE id > 3")
    app.execute("CREATE TABLE lists (members text[])")
    app.execute("INSERT INTO lists VALUES (%s)", ["person1@x.test", nobody])
    follow(app)
    app.execute(ERASE)
    assert app.value("TABLE lists") == [nobody]


@pytest.mark.parametrize("kind", ["address NOT NULL", "varchar(80) NOT NULL UNIQUE CHECK (contact ~ '@')"])
def test_a_required_address_is_replaced_by_one_that_passes_checks(app, kind):
    app.execute(rf"""
        CREATE DOMAIN address AS text CHECK (VALUE ~ '^[a-z0-9-]+@[a-z]+\.[a-z]+$');
        CREATE TABLE orders (user_id int NOT NULL, contact {kind});
        INSERT INTO orders VALUES (2, 'person1@x.test')""")
    follow(app)
    app.execute(ERASE)
    assert app.value("SELECT contact FROM orders").endswith("@erased.invalid")


def test_a_tombstones_required_address_passes_checks(app):
    app.execute("""
        ALTER TABLE users ALTER email SET NOT NULL, ADD CHECK (email ~ '@');
        SELECT erasure.set_rule('subject', 'users', NULL, 'anonymize', 'uid = NULL')""")
    follow(app)
    app.execute(ERASE)
    assert app.value("SELECT email FROM users WHERE id = 1").endswith("@erased.invalid")


@pytest.mark.parametrize("owner", ["email", "owner_email", '"userEmail"'])
def test_a_row_that_another_address_may_own_is_a_question(app, owner):
    app.execute(f"""
        CREATE TABLE waitlist ({owner} text, referrer_email text);
        INSERT INTO waitlist VALUES ('person1@x.test', 'person2@x.test'), ('person3@x.test', 'person1@x.test')""")
    assert run_as_given(app) == {"missing_link waitlist (referrer_email)"}
    follow(app, STAY)
    app.execute(ERASE)
    assert app.rows("TABLE waitlist") == [("person3@x.test", None)]


def test_mail_goes_with_its_sender_and_with_its_recipient(app):
    app.execute("""
        CREATE TABLE mail (sender_email text, recipient_email text);
        INSERT INTO mail VALUES ('person1@x.test', 'person2@x.test'), ('person3@x.test', 'person1@x.test')""")
    follow(app)
    app.execute(ERASE)
    assert app.count("mail") == 0


@pytest.mark.parametrize("kind", ["json", "jsonb"])
def test_a_document_that_names_the_person_stays_until_told_otherwise(app, kind):
    app.execute(f"""
        CREATE TABLE tickets (body {kind} NOT NULL);
        INSERT INTO tickets VALUES ('{{"text": "by another", "cc": {{"to": "person1@x.test", "ref": "sub_00001"}}}}'),
                                   ('{{"cc": {{"ref": "sub_00002"}}}}')""")
    assert run_as_given(app) == {
        "missing_link tickets (body -> 'cc' ->> 'to')",
        "missing_link tickets (body -> 'cc' ->> 'ref')",
    }
    assert app.count("erasure.links") == 0
    follow(app, STAY)
    app.execute(ERASE)
    assert app.column("SELECT body FROM tickets ORDER BY body ->> 'text'") == [
        {"text": "by another", "cc": {}},
        {"cc": {"ref": "sub_00002"}},
    ]


def test_a_line_break_in_a_name_does_not_end_a_questions_comment(app):
    app.execute("""CREATE TABLE "a\nb\rc" AS SELECT jsonb_build_object('to', email) AS body FROM users""")
    assert len(run_as_given(app)) == 1


def test_another_account_loses_the_field_that_names_the_person(app):
    app.execute("""
        ALTER TABLE users ADD settings jsonb;
        UPDATE users SET settings = '{"deputy": "person1@x.test", "theme": "dark"}' WHERE id = 2""")
    follow(app)
    app.execute(ERASE)
    assert app.value("SELECT settings FROM users WHERE id = 2") == {"theme": "dark"}


@pytest.mark.parametrize(
    ("columns", "owner"),
    [
        ("contactable_type text, contactable_id int", "'User', {}"),
        ("holder int REFERENCES users ON DELETE CASCADE", "{}"),
        ("owner int", "{}"),
    ],
)
def test_a_row_with_any_kind_of_owner_loses_an_address_and_stays(app, columns, owner):
    app.execute(f"""
        CREATE TABLE contacts (id int, email text, {columns});
        INSERT INTO contacts VALUES (1, 'person1@x.test', {owner.format(1)}), (2, 'person1@x.test', {owner.format(2)});
        INSERT INTO contacts VALUES (3, 'person1@x.test')""")
    follow(app)
    app.execute(ERASE)
    assert app.rows("SELECT id, email FROM contacts") == [(2, None)]


def test_a_pair_that_names_a_participant_detaches(app):
    app.execute("CREATE TABLE refunds AS SELECT 'User' AS approver_type, 1 AS approver_id")
    follow(app)
    app.execute(ERASE)
    assert app.rows("TABLE refunds") == [("User", None)]


BUCKETS = """
    CREATE TABLE buckets (id text PRIMARY KEY, owner uuid);
    CREATE TABLE objects (bucket_id text REFERENCES buckets, name text, owner uuid);
    INSERT INTO buckets SELECT 'avatars', uid FROM users WHERE id = 1;
    INSERT INTO objects SELECT 'avatars', sub, uid FROM users WHERE id <= 2;
"""


def test_other_peoples_objects_stay_in_the_persons_bucket(app):
    app.execute(BUCKETS)
    assert run_as_given(app) == {"missing_link buckets (owner)"}
    follow(app, STAY)
    app.execute(ERASE)
    assert app.rows("TABLE buckets") == [("avatars", None)]
    assert app.rows("SELECT bucket_id, name FROM objects") == [("avatars", "sub_00002")]


@pytest.mark.parametrize(
    ("key", "below", "finding"),
    [
        (
            "owner_id int NOT NULL REFERENCES users",
            "boards (id int PRIMARY KEY, team int NOT NULL REFERENCES teams);"
            "CREATE TABLE cards (board_id int NOT NULL REFERENCES boards, author_id int)",
            "undecided_key subject teams (owner_id) -> users",
        ),
        ("user_id int", "team_members (team_id int, user_id int)", "missing_link teams (user_id)"),
        (
            "billing text DEFAULT 'person1@x.test'",
            "notes (team_id int REFERENCES teams, user_id int)",
            "missing_link teams (billing)",
        ),
    ],
)
def test_a_row_that_holds_other_peoples_rows_is_a_question(app, key, below, finding):
    app.execute(f"""
        CREATE TABLE teams (id int PRIMARY KEY, {key});
        CREATE TABLE {below};
        INSERT INTO teams VALUES (1, {"DEFAULT" if "DEFAULT" in key else 1})""")
    assert run_as_given(app) == {finding}
    follow(app, GO)
    app.execute(ERASE)
    assert app.count("teams") == 0


def test_an_owners_row_goes_if_nothing_below_it_has_an_owner(app):
    app.execute("""
        CREATE TABLE drafts (id int PRIMARY KEY, owner_id int);
        CREATE TABLE pages (draft_id int NOT NULL REFERENCES drafts);
        INSERT INTO drafts VALUES (1, 1), (2, 2); INSERT INTO pages VALUES (1), (2)""")
    follow(app)
    app.execute(ERASE)
    assert app.column("TABLE pages") == [2]


@pytest.mark.parametrize(
    ("kind", "document", "path"),
    [
        ("jsonb", lambda n: {"to": ["a@y.test", f" Person{n}@x.test"]}, '$."to"[*]'),
        ("json", lambda n: [f"sub_0000{n}"], "$[*]"),
        ("jsonb", lambda n: {"user_ids": [n, 11]}, '$."user_ids"[*]'),
        ("jsonb", lambda n: {"data": {"users": [{"id": n, "rank": 1}]}}, '$."data"."users"[*]."id"'),
    ],
)
def test_finds_references_in_a_documents_arrays(app, kind, document, path):
    app.execute(f"CREATE TABLE events (n int, body {kind}); INSERT INTO events VALUES (0, '1'), (0, NULL)")
    for n in [1, 2, 3]:
        app.execute("INSERT INTO events VALUES (%s, %s)", n, json.dumps(document(n)))
    assert findings(app, "missing_link") == {f"events (body {path})"}
    follow(app, STAY)
    app.fails("RE004", ERASE, match="events")
    app.execute("SELECT erasure.drop_link(child::regclass, child_key) FROM erasure.links")
    follow(app, GO)
    app.execute(ERASE)
    assert app.column("SELECT n FROM events ORDER BY n") == [0, 0, 2, 3]


def test_a_link_on_one_field_hides_no_other(app):
    app.execute("""
        CREATE TABLE mail AS SELECT '{"reply_to": "person1@x.test", "to": "person2@x.test"}'::jsonb AS body;
        INSERT INTO mail VALUES ('{"reply_to": ["person3@x.test"]}');
        SELECT erasure.link('mail', $$body ->> 'reply_to'$$, 'users', 'email')""")
    assert findings(app, "missing_link") == {"mail (body ->> 'to')", 'mail (body $."reply_to"[*])'}


@pytest.mark.parametrize("key", ["body -> 'by' ->> 'email'", "body #>> '{by,email}'"])
def test_a_link_on_a_nested_field_hides_none_of_its_name_above(app, key):
    app.execute("""
        CREATE TABLE mail AS
        SELECT jsonb_build_object('email', email, 'text', email, 'by', jsonb_build_object('email', email)) AS body
        FROM users""")
    app.execute("SELECT erasure.link('mail', %s, 'users', 'email')", key)
    assert findings(app, "missing_link") == {"mail (body ->> 'email')", "mail (body ->> 'text')"}


@pytest.mark.parametrize("key", ["$email", "user.email", "Your address", "https://x.test/email"])
@pytest.mark.parametrize(("in_array", "choice"), [(False, STAY), (True, GO)])
def test_finds_a_field_with_punctuation_in_its_name(app, key, in_array, choice):
    field = {key: "person1@x.test"}
    app.execute("""CREATE TABLE events ("it's" jsonb)""")
    app.execute("INSERT INTO events VALUES (%s)", json.dumps([field] if in_array else field))
    follow(app, choice)
    app.execute(ERASE)
    assert app.column("TABLE events") == ([] if in_array else [{}])


@pytest.mark.parametrize("key", ["uid", "id", "email"])
def test_an_object_keyed_by_people_gets_one_link_that_names_none(app, key):
    room = (
        f"SELECT id, jsonb_build_object('seen', jsonb_build_object({key}, jsonb_build_object('by', email)))"
    )
    app.execute(f"CREATE TABLE rooms (n, state) AS {room} FROM users WHERE id > 3")
    assert findings(app, "missing_link") == {'rooms (state $."seen".*."by")'}
    follow(app, GO)
    app.execute(f"INSERT INTO rooms {room} FROM users WHERE id = 1")
    app.execute(ERASE)
    assert app.column("SELECT n FROM rooms ORDER BY n") == [4, 5]


def test_a_mention_does_not_keep_a_profiles_rows(app):
    app.execute("""
        CREATE TABLE profiles (id int PRIMARY KEY REFERENCES users);
        CREATE TABLE messages (profile_id int REFERENCES profiles, meta jsonb);
        INSERT INTO profiles VALUES (1), (2);
        INSERT INTO messages VALUES (1, NULL), (2, '{"mentions": ["sub_00003", "sub_00004"]}')""")
    follow(app, STAY)
    app.execute(ERASE)
    assert app.column("SELECT profile_id FROM messages") == [2]
