"""A small application that the fence's tests share."""

import json
import uuid

USERS = """
    CREATE TABLE users (id int PRIMARY KEY, sub text UNIQUE, email text);
    INSERT INTO users VALUES (1, 'sub_ann', 'ann@example.invalid'), (2, 'sub_bob', 'bob@example.invalid');
    SELECT erasure.register_subject('users', 'sub', identity => 'retain');
"""

VISITS = """
    CREATE TABLE visits (sub text);
    CREATE INDEX ON visits (sub);
    SELECT erasure.link('visits', 'sub', 'users', 'sub');
"""

WORKSPACES = """
    CREATE TABLE workspaces (id int PRIMARY KEY, slug text UNIQUE);
    CREATE TABLE projects (workspace_id int REFERENCES workspaces ON DELETE CASCADE);
    INSERT INTO workspaces VALUES (1, 'acme'), (2, 'zenith');
    INSERT INTO projects VALUES (1), (2);
    SELECT erasure.register_workspace('workspaces', 'slug');
"""

TOMBSTONE = """
    ALTER TABLE users ADD avatar text;
    CREATE TABLE posts (user_id int REFERENCES users ON DELETE CASCADE);
    SELECT erasure.set_rule('subject', 'users', NULL, 'anonymize', 'email = NULL, avatar = NULL');
"""

ERASE = "SELECT erasure.erase_subject(%s, gen_random_uuid()::text)"


def erase(session, subject, key=None):
    receipt = session.value("SELECT erasure.erase_subject(%s, %s)", subject, key or str(uuid.uuid4()))
    assert receipt["status"] == "completed"
    return receipt


def is_fenced(session, subject):
    return session.value("SELECT erasure.is_fenced(%s)", subject)


def guarded_tables(session):
    return set(session.column("SELECT tgrelid::regclass::text FROM pg_trigger WHERE tgname = 'ErasureGuard'"))


def restored(new_db, dump):
    copy = new_db(extension=False)
    copy.psql(dump)
    return copy


def ledger(db, since=None):
    return db.column("SELECT erasure.export_ledger(%s)", since)


def replay(db, entries):
    return db.value("SELECT erasure.replay_ledger(%s::jsonb[])", [json.dumps(entry) for entry in entries])
