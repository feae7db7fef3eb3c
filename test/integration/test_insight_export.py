import json

import pytest


@pytest.fixture
def forum(db):
    db.execute("""
        CREATE TABLE users (id int PRIMARY KEY, sub text NOT NULL UNIQUE, password_hash text, risk text,
                            invited_by int REFERENCES users ON DELETE SET NULL);
        CREATE TABLE posts (id int PRIMARY KEY, editor_id int REFERENCES users ON DELETE SET NULL,
                            author_id int NOT NULL REFERENCES users ON DELETE CASCADE);
        CREATE TABLE replies (id int PRIMARY KEY, post_id int REFERENCES posts ON DELETE CASCADE,
                              author_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE files (id int PRIMARY KEY, reply_id int REFERENCES replies ON DELETE CASCADE);
        INSERT INTO users VALUES (1, 'ann', 'hash', 'low', NULL), (2, 'bob', 'hash', 'low', 1);
        INSERT INTO posts VALUES (1, 2, 1), (2, 1, 2);
        INSERT INTO replies VALUES (1, 1, 1), (2, 1, 2), (3, 2, 1), (4, 2, 2);
        INSERT INTO files VALUES (1, 1), (2, 2), (3, 3), (4, 4);
        SELECT erasure.register_subject('users', 'sub', identity => 'retain')""")
    return db


def exported(session):
    query = """SELECT relation::text, array_agg((row_data ->> 'id')::int ORDER BY row_data -> 'id')
               FROM erasure.export_subject('ann') GROUP BY 1"""
    return dict(session.rows(query))


def user_row(session):
    return session.value("SELECT row_data FROM erasure.export_subject('ann') WHERE row_data ? 'sub'")


OWN = {"users": [1], "posts": [1], "replies": [1, 3], "files": [1, 3]}


def test_leaves_out_other_peoples_rows_and_what_hangs_below_them(forum):
    assert exported(forum) == OWN
    assert forum.count("erasure.export_subject('nobody')") == 0
    forum.fails("22004", "SELECT erasure.export_subject(NULL::text)")


def test_tells_an_owner_through_a_membership(forum):
    forum.execute("""
        CREATE TABLE teams (id int PRIMARY KEY);
        CREATE TABLE members (id int PRIMARY KEY, team_id int REFERENCES teams,
                              user_id int REFERENCES users ON DELETE CASCADE, UNIQUE (team_id, user_id));
        CREATE TABLE votes (id int, post_id int REFERENCES posts ON DELETE CASCADE,
                            member_id int REFERENCES members ON DELETE CASCADE);
        INSERT INTO teams VALUES (1);
        INSERT INTO members VALUES (1, 1, 1), (2, 1, 2);
        INSERT INTO votes VALUES (1, 1, 2), (2, 2, 1)""")
    assert exported(forum) == OWN | {"members": [1], "votes": [2]}


def test_holds_rows_that_an_erasure_would_keep(forum):
    forum.execute("""
        CREATE TABLE invoices (id int PRIMARY KEY, user_id int);
        CREATE TABLE lines (id int, invoice_id int REFERENCES invoices);
        CREATE TABLE companies (id int PRIMARY KEY, created_by int REFERENCES users ON DELETE SET NULL);
        CREATE TABLE deals (id int, company_id int REFERENCES companies ON DELETE CASCADE);
        INSERT INTO invoices VALUES (1, 1), (2, 2);
        INSERT INTO lines VALUES (1, 1), (2, 2);
        INSERT INTO companies VALUES (1, 1);
        INSERT INTO deals VALUES (1, 1);
        SELECT erasure.link('invoices', 'user_id', 'users');
        SELECT erasure.set_rule('subject', 'invoices', 'user_id', 'retain', legal_basis => 'tax law')""")
    assert exported(forum) == OWN | {"invoices": [1], "lines": [1], "companies": [1]}


def test_follows_polymorphic_links_partitions_and_unshared_parents(forum):
    forum.execute("""
        CREATE TABLE notes (id int, kind text, target int) PARTITION BY LIST (kind);
        CREATE TABLE user_notes PARTITION OF notes FOR VALUES IN ('User');
        CREATE TABLE other_notes PARTITION OF notes DEFAULT;
        INSERT INTO notes VALUES (1, 'User', 1), (2, 'Post', 1), (3, 'User', 2), (4, 'Post', 2);
        SELECT erasure.link('notes', 'target', 'users', condition => $$kind = 'User'$$);
        SELECT erasure.link('notes', 'target', 'posts', condition => $$kind = 'Post'$$);
        CREATE TABLE addresses (id int PRIMARY KEY);
        INSERT INTO addresses VALUES (1), (2);
        ALTER TABLE users ADD address_id int REFERENCES addresses;
        UPDATE users SET address_id = id;
        SELECT erasure.set_rule('subject', 'users', 'address_id', 'delete_orphaned_parent')""")
    assert exported(forum) == OWN | {"notes": [1, 2], "addresses": [1]}


def test_the_first_key_names_the_owner_until_told_otherwise(forum):
    forum.execute("""
        CREATE TABLE messages (id int, sender_id int REFERENCES users ON DELETE CASCADE,
                               recipient_id int REFERENCES users ON DELETE CASCADE);
        INSERT INTO messages VALUES (1, 1, 2), (2, 2, 1), (3, 1, 1), (4, NULL, 1), (5, 2, 2)""")
    assert exported(forum)["messages"] == [1, 3, 4]
    forum.execute("SELECT erasure.set_export_owner('messages', 'sender_id', ' Recipient_ID ')")
    assert exported(forum)["messages"] == [1, 2, 3, 4]
    forum.execute("SELECT erasure.set_export_owner('replies')")
    assert exported(forum)["replies"] == [1, 2]
    forum.fails("22023", "SELECT erasure.set_export_owner('messages', 'id')")


def test_leaves_out_credentials_and_marked_columns(forum):
    assert user_row(forum) == {"id": 1, "sub": "ann", "risk": "low", "invited_by": None}
    for _ in range(2):
        forum.execute("""
            SELECT erasure.exclude_from_export('users', 'Risk');
            SELECT erasure.include_in_export('users', 'password_hash');
            SELECT erasure.exclude_from_export('replies')""")
    assert user_row(forum) == {"id": 1, "sub": "ann", "password_hash": "hash", "invited_by": None}
    assert exported(forum) == {"users": [1], "posts": [1], "files": [1, 3]}

    forum.execute(
        "SELECT erasure.set_export_owner('posts', 'author_id'); SELECT erasure.set_export_owner('files')"
    )
    settings = "SELECT relation::text, name, setting FROM erasure.export_settings ORDER BY 1, 2"
    before, script = forum.rows(settings), forum.column("SELECT erasure.dump_config()")
    forum.execute("SELECT erasure.reset_export(relation) FROM erasure.export_settings")
    assert forum.rows(settings) == []
    forum.execute("\n".join(script))
    assert forum.rows(settings) == before


@pytest.mark.parametrize("kind", ["json", "jsonb"])
def test_leaves_out_credentials_inside_documents(forum, kind):
    harmless = {"name": "Zoë", "token_type": "Bearer", "mfa": True, "key": "C", "seen": [[], {}, None, 1.5]}
    stored = harmless | {
        "access_token": "a",
        "credentials": {"refresh": "b"},
        "logins": [{"site": "x", "oauth": {"idToken": "c", "recovery_codes": ["d"]}}],
    }
    forum.execute(f"ALTER TABLE users ADD profile {kind}, ADD earlier {kind}[]")
    forum.execute("UPDATE users SET profile = %s", json.dumps(stored))
    forum.execute("UPDATE users SET earlier = ARRAY[profile]")
    cleaned = harmless | {"logins": [{"site": "x", "oauth": {}}]}
    assert (user_row(forum)["profile"], user_row(forum)["earlier"]) == (cleaned, [cleaned])
    forum.execute("SELECT erasure.include_in_export('users', 'profile')")
    assert (user_row(forum)["profile"], user_row(forum)["earlier"]) == (stored, [cleaned])


def test_leaves_out_stored_headers_and_credentials_in_any_spelling(forum):
    harmless = {"cookie_consent": "all", "authorization_status": "granted", 'a "b".\nc': "d", "": "e"}
    secrets = ["Authorization", "Set-Cookie", "X-Api-Key", "user[password]", "auth.token", "oauth2Token"]
    forum.execute("ALTER TABLE users ADD request jsonb, ADD cookie text, ADD cookie_consent text")
    forum.execute("UPDATE users SET request = %s", json.dumps(harmless | dict.fromkeys(secrets, "x")))
    row = user_row(forum)
    assert row["request"] == harmless
    assert row.keys() & {"cookie", "cookie_consent"} == {"cookie_consent"}


def test_a_tables_name_tells_a_credential_in_its_documents_too(forum):
    forum.execute("""
        CREATE TABLE api_keys (user_id int REFERENCES users ON DELETE CASCADE, hash text, data jsonb);
        INSERT INTO api_keys VALUES (1, 'a', '{"hash": "b", "label": "laptop"}')""")
    row = forum.value("SELECT row_data FROM erasure.export_subject('ann') WHERE row_data ? 'data'")
    assert row == {"user_id": 1, "data": {"label": "laptop"}}


def test_a_migration_never_brings_an_excluded_column_back(forum):
    forum.execute("""
        SELECT erasure.exclude_from_export('users', 'risk'), erasure.exclude_from_export('files');
        ALTER TABLE users RENAME TO people;
        DROP TABLE files;
        CREATE TABLE files (id int, reply_id int REFERENCES replies ON DELETE CASCADE);
        INSERT INTO files VALUES (1, 1)""")
    assert "risk" not in user_row(forum)
    assert "files" not in exported(forum)
    forum.execute("ALTER TABLE people RENAME risk TO old_risk")
    assert "old_risk" not in user_row(forum)
    forum.execute("ALTER TABLE people ADD score text, DROP old_risk")
    forum.fails("RE006", "SELECT erasure.export_subject('ann')", match="risk")
    forum.execute(forum.value("SELECT fix FROM erasure.lint() WHERE code = 'stale_rule'"))
    assert "score" in user_row(forum)


def test_shows_a_role_nothing_that_it_could_not_select(forum):
    role = forum.create_role("backend")
    forum.execute(
        f"SELECT erasure.grant_access('{role}', 'admin'); GRANT SELECT ON posts, replies, files TO {role}"
    )
    backend = forum.connect(role)
    backend.fails("42501", "SELECT erasure.export_subject('ann')", match="public.users")
    backend.fails("42501", "SELECT erasure.include_in_export('users', 'password_hash')")
    forum.execute(f"GRANT SELECT (id, sub, risk, invited_by) ON users TO {role}")
    assert exported(backend) == OWN

    forum.execute(
        "ALTER TABLE replies ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON replies USING (author_id = 1)"
    )
    assert exported(backend) == OWN
    forum.execute("ALTER POLICY own ON replies USING (id = 1)")
    backend.fails("42501", "SELECT erasure.export_subject('ann')", match="Row security")


def test_reads_foreign_tables(forum):
    forum.execute(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw
          OPTIONS (host '{forum.cluster.host}', port '{forum.cluster.port}', dbname '{forum.name}');
        CREATE USER MAPPING FOR postgres SERVER shard OPTIONS (user 'postgres');
        CREATE TABLE stored AS SELECT n AS id, 1 + n / 3 AS user_id FROM generate_series(1, 4) n;
        CREATE FOREIGN TABLE events (id int, user_id int) SERVER shard OPTIONS (table_name 'stored');
        SELECT erasure.link('events', 'user_id', 'users')""")
    assert exported(forum) == OWN | {"events": [1, 2]}


def test_exports_more_than_fits_in_work_mem(forum):
    forum.execute(
        "INSERT INTO replies SELECT n, 1, 1 + n % 2 FROM generate_series(10, 40009) n; SET work_mem = 64"
    )
    assert forum.count("erasure.export_subject('ann')") == 20006
