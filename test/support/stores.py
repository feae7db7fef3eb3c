"""A tracker with users and an object store, for tests of store resources."""

from support.lifecycle import TRACKER, add_store

USERS = """
CREATE TABLE users (id bigint PRIMARY KEY, sub text UNIQUE, handle text UNIQUE);
ALTER TABLE files ADD user_id bigint REFERENCES users ON DELETE CASCADE;
INSERT INTO users VALUES (1, 'sub_ann', 'annie'), (2, 'sub_bob', 'bobby');
SELECT erasure.register_subject('users', 'sub', identity => 'retain');
SELECT erasure.register_participant('profile', 'subject');
"""

ACCOUNTS = """
CREATE TABLE users (handle text PRIMARY KEY);
CREATE TABLE identities (handle text REFERENCES users ON DELETE CASCADE, uid text UNIQUE, kind text DEFAULT 'sso');
INSERT INTO users VALUES ('annie'), ('bobby');
INSERT INTO identities VALUES ('annie', 'github|1', 'sso'), ('annie', 'mail|1', 'mail'), ('bobby', 'github|2', 'sso');
SELECT erasure.register_subject('users', 'handle', 'retain', subject_from => 'identities.uid',
                                subject_condition => $$kind = 'sso'$$);
"""


def set_up(db, store):
    db.execute(TRACKER + USERS + "SELECT erasure.register_participant('tracker')")
    store.add_to(db)
    return db


def in_one_batch(db):
    """A store that refuses one batch's keys never hears of the next batch's."""
    db.execute("SET erasure.batch_time = '20s'")


def add_files(db, store, *files):
    """Each is (issue, key) or (issue, key, user). Issue 1 is workspace 1's, and issue 2 is workspace 10's."""
    for issue, key, *user in files:
        db.execute(
            "INSERT INTO files (issue_id, object_key, user_id) VALUES (%s, %s, %s)",
            issue,
            key,
            (user or [None])[0],
        )
        store.objects |= {key} - {None, ""}


def by_keys(db, participant="tracker", on_reset="keep", source="files.object_key"):
    add_store(db, participant, "s3", on_reset, bucket="files", keys_from=source)
