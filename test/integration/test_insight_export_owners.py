"""An export holds the subject's rows and no one else's, whatever keys and migrations a table has."""

import psycopg
import pytest

from support.fence import USERS


@pytest.fixture
def site(db):
    db.execute(USERS)
    return db


def exported(db, table):
    return db.column(
        "SELECT row_data FROM erasure.export_subject('sub_ann') WHERE relation = %s::regclass", table
    )


@pytest.mark.parametrize("action", ["", "ON DELETE SET NULL"])
def test_an_approvers_key_does_not_hide_a_rows_owner(site, action):
    site.execute(f"""
        CREATE TABLE posts (id int PRIMARY KEY, author_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE replies (id int, post_id int REFERENCES posts ON DELETE CASCADE,
                              approved_by int REFERENCES users {action},
                              author_id int REFERENCES users {action});
        INSERT INTO posts VALUES (1, 1), (2, 2);
        INSERT INTO replies VALUES (1, 1, NULL, 2), (2, 2, NULL, 1), (3, 2, 1, 2), (4, 2, 1, NULL)""")
    assert [row["id"] for row in exported(site, "replies")] == [2]


def test_a_moderators_key_does_not_hide_a_rows_profile(site):
    site.execute("""
        CREATE TABLE profiles (id int PRIMARY KEY, user_id int UNIQUE REFERENCES users ON DELETE CASCADE);
        CREATE TABLE posts (id int PRIMARY KEY, profile_id int REFERENCES profiles ON DELETE CASCADE);
        CREATE TABLE replies (id int, post_id int REFERENCES posts ON DELETE CASCADE,
                              profile_id int REFERENCES profiles ON DELETE CASCADE,
                              hidden_by int REFERENCES users ON DELETE SET NULL);
        INSERT INTO profiles VALUES (1, 1), (2, 2);
        INSERT INTO posts VALUES (1, 1);
        INSERT INTO replies VALUES (1, 1, 2, NULL), (2, 1, 2, 1), (3, 1, 1, 2)""")
    assert [row["id"] for row in exported(site, "replies")] == [3]


@pytest.mark.parametrize(
    ("tables", "migration"),
    [
        ("(user_id int, risk text); CREATE TABLE old_notes () INHERITS (notes)", "SELECT"),
        (
            "(user_id int, risk text) PARTITION BY LIST (user_id);"
            "CREATE TABLE old_notes PARTITION OF notes DEFAULT",
            "ALTER TABLE notes DETACH PARTITION old_notes",
        ),
    ],
)
def test_an_exclusion_covers_the_tables_that_its_link_does(site, tables, migration):
    site.execute(f"""
        CREATE TABLE notes {tables};
        INSERT INTO old_notes VALUES (1, 'high');
        SELECT erasure.link('notes', 'user_id', 'users'), erasure.exclude_from_export('notes', 'risk')""")
    site.execute(migration)
    assert exported(site, "old_notes") == [{"user_id": 1}]


def test_export_settings_do_not_stop_a_column_swap(site):
    site.execute("""
        ALTER TABLE users ADD risk int, ADD new_risk bigint;
        SELECT erasure.exclude_from_export('users', 'risk'), erasure.exclude_from_export('users', 'new_risk')""")
    site.execute("ALTER TABLE users DROP risk; ALTER TABLE users RENAME new_risk TO risk")
    assert "risk" not in exported(site, "users")[0]


@pytest.mark.parametrize("call", ["plan('subject', 'sub_ann')", "export_subject('sub_ann')"])
def test_a_dry_runs_error_holds_no_row_value(site, call):
    site.execute("""
        CREATE TABLE events AS SELECT '{"user": "bob@example.invalid"}'::jsonb AS payload;
        SELECT erasure.link('events', $$(payload ->> 'user')::int$$, 'users')""")
    with pytest.raises(psycopg.Error) as caught:
        site.execute(f"SELECT * FROM erasure.{call}")
    assert (caught.value.sqlstate, "bob@" in str(caught.value)) == ("RE004", False)
