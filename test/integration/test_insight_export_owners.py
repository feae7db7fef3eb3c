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


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
def test_a_comment_is_its_authors_whatever_it_is_on(site, action):
    site.execute(f"""
        CREATE TABLE posts (id int PRIMARY KEY, author_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE comments (id int, topic_type text, topic_id int, user_id int REFERENCES users ON DELETE {action});
        INSERT INTO posts VALUES (1, 1);
        INSERT INTO comments VALUES (1, 'User', 1, 2), (2, 'User', 2, 1), (3, 'Post', 1, 2), (4, 'User', 1, NULL);
        SELECT erasure.link('comments', 'topic_id', 'users', condition => $$topic_type = 'User'$$);
        SELECT erasure.link('comments', 'topic_id', 'posts', condition => $$topic_type = 'Post'$$)""")
    assert sorted(row["id"] for row in exported(site, "comments")) == [2, 4]


@pytest.mark.parametrize(
    ("first", "second", "own"),
    [
        ("actor_id", "recipient_id", 2),
        ("invited_by", "user_id", 2),
        ("created_by", "recipient_id", 1),
        ("actor_id", "target_user_id", 1),
        ("reporter_id", "user_id", 1),
        ("posted_by", "user_id", 1),
    ],
)
def test_whoever_caused_a_row_yields_to_the_person_that_it_is_for(site, first, second, own):
    site.execute(f"""
        CREATE TABLE notices (id int, {first} int REFERENCES users ON DELETE CASCADE,
                              {second} int REFERENCES users ON DELETE CASCADE);
        INSERT INTO notices VALUES (1, 1, 2), (2, 2, 1)""")
    assert [row["id"] for row in exported(site, "notices")] == [own]


@pytest.mark.parametrize("column", ['"authorEmail"', "author_name", "guest_name"])
def test_a_guests_reply_is_not_the_post_authors(site, column):
    site.execute(f"""
        CREATE TABLE posts (id int PRIMARY KEY, author_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE replies (id int, post_id int REFERENCES posts ON DELETE CASCADE,
                              author_id int REFERENCES users ON DELETE SET NULL, {column} text);
        INSERT INTO posts VALUES (1, 1);
        INSERT INTO replies VALUES (1, 1, NULL, 'guest'), (2, 1, 1, 'ann'), (3, 1, NULL, NULL), (4, 1, NULL, '')""")
    assert sorted(row["id"] for row in exported(site, "replies")) == [2, 3, 4]


@pytest.mark.parametrize(
    ("table", "second", "own"), [("audit_logs", "user_id", 1), ("notifications", "notified_id", 2)]
)
def test_a_log_is_its_actors_and_a_notification_is_not(site, table, second, own):
    site.execute(f"""
        CREATE TABLE {table} (id int, actor_id int REFERENCES users ON DELETE CASCADE,
                              {second} int REFERENCES users ON DELETE CASCADE);
        INSERT INTO {table} VALUES (1, 1, 2), (2, 2, 1)""")
    assert [row["id"] for row in exported(site, table)] == [own]


def test_a_user_agent_names_no_guest(site):
    site.execute("""
        CREATE TABLE visits (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE clicks (visit_id int REFERENCES visits ON DELETE CASCADE,
                             user_id int REFERENCES users ON DELETE CASCADE, user_agent text);
        INSERT INTO visits VALUES (1, 1);
        INSERT INTO clicks VALUES (1, NULL, 'before signing in')""")
    assert len(exported(site, "clicks")) == 1


def test_an_address_does_not_make_another_persons_row_the_subjects(site):
    site.execute("""
        CREATE TABLE orders (id int, email text, user_id int REFERENCES users ON DELETE SET NULL);
        INSERT INTO orders VALUES (1, 'ann@example.invalid', 2), (2, 'ann@example.invalid', NULL), (3, NULL, 1);
        SELECT erasure.link('orders', 'email', 'users', 'email')""")
    assert sorted(row["id"] for row in exported(site, "orders")) == [2, 3]


def test_an_orphan_is_exported_only_if_an_own_row_uses_it(site):
    site.execute("""
        CREATE TABLE blobs (id int PRIMARY KEY);
        CREATE TABLE posts (id int PRIMARY KEY, author_id int REFERENCES users ON DELETE CASCADE, blob_ids int[]);
        CREATE TABLE replies (post_id int REFERENCES posts ON DELETE CASCADE,
                              author_id int REFERENCES users ON DELETE CASCADE, blob_id int REFERENCES blobs);
        INSERT INTO blobs SELECT generate_series(1, 5);
        INSERT INTO posts VALUES (1, 1, '{1,2,NULL}'), (2, 2, '{5}'), (3, 1, NULL);
        INSERT INTO replies VALUES (1, 1, 3), (1, 2, 4), (1, 1, 5), (1, 1, 1), (1, 1, NULL);
        SELECT erasure.link('posts', 'blob_ids', 'blobs');
        SELECT erasure.set_rule('subject', 'posts', 'blob_ids', 'restrict');
        SELECT erasure.set_rule('subject', 'posts', 'blob_ids', 'delete_orphaned_parent', name => 'orphans');
        SELECT erasure.set_rule('subject', 'replies', 'blob_id', 'delete_orphaned_parent')""")
    assert sorted(row["id"] for row in exported(site, "blobs")) == [1, 2, 3]


@pytest.mark.parametrize(
    ("table", "column", "is_exported"),
    [
        ("authtoken_token", "key", False),
        ("logins", '"SecurityStamp"', False),
        ('"ApiKey"', '"hashedKey"', False),
        ("settings", "key", True),
    ],
)
def test_a_tables_name_can_mark_a_credential(site, table, column, is_exported):
    site.execute(f"""
        CREATE TABLE {table} (user_id int REFERENCES users ON DELETE CASCADE, {column} text);
        INSERT INTO {table} VALUES (1, 'stored')""")
    assert ("stored" in exported(site, table)[0].values()) == is_exported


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
