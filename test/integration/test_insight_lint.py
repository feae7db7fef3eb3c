"""Each finding appears where it should and nowhere else, and its fix runs and settles it."""

import pytest

from support.linting import ERASE, GO, USERS, findings, follow


@pytest.fixture
def app(db):
    db.execute(USERS)
    return db


def test_suggests_a_first_registration(db):
    db.execute("CREATE TABLE users (id int PRIMARY KEY)")
    assert db.column("SELECT code FROM erasure.lint()") == ["not_registered"]
    follow(db)


def test_undecided_keys_get_the_action_that_spares_other_peoples_data(app):
    app.execute("""
        CREATE TABLE orders (id int PRIMARY KEY, user_id int REFERENCES users);
        CREATE TABLE lines (order_id int NOT NULL REFERENCES orders);
        CREATE TABLE issues (assignee_id int REFERENCES users);
        CREATE TABLE companies (created_by int NOT NULL REFERENCES users);
        ALTER TABLE users ADD invited_by int REFERENCES users ON DELETE CASCADE;
        UPDATE users SET invited_by = 1 WHERE id = 2;
        INSERT INTO orders VALUES (1, 1); INSERT INTO lines VALUES (1); INSERT INTO issues VALUES (1)""")
    assert len(findings(app, "undecided_key")) == 4
    follow(app)
    assert app.rows(
        "SELECT relation::text, action FROM erasure.plan('subject') WHERE step > 1 ORDER BY 1"
    ) == [
        ("companies", "restrict"),
        ("issues", "detach"),
        ("lines", "delete"),
        ("orders", "delete"),
        ("users", "detach"),
    ]
    app.execute(ERASE)
    assert (app.count("users"), app.count("issues"), app.count("lines")) == (4, 1, 0)


def test_finds_references_by_name_and_type(app):
    app.execute("""
        CREATE TABLE posts (id int PRIMARY KEY, poster int NOT NULL REFERENCES users ON DELETE CASCADE);
        CREATE TABLE "Odd 'Table" ("userId" bigint, user_sub text, target_user_id int, approved_by int);
        CREATE TABLE drafts (poster int NOT NULL, user_ids int[]);
        CREATE TABLE tags (post_id int NOT NULL);
        CREATE TABLE newsletter (email text);
        CREATE TABLE github_users (id int PRIMARY KEY);
        CREATE TABLE unrelated (github_user_id int, slack_user_id text, user_id date, user_count int, author text)""")
    assert findings(app, "missing_link") == {
        *[f""""Odd 'Table" ({key})""" for key in ['"userId"', "user_sub", "target_user_id", "approved_by"]],
        *["drafts (poster)", "drafts (user_ids)", "tags (post_id)", "newsletter (email)"],
    }
    app.execute("""INSERT INTO drafts VALUES (1, '{}'), (2, '{1,3}');
                   INSERT INTO "Odd 'Table" VALUES (2, NULL, NULL, 1), (1, NULL, NULL, 2)""")
    follow(app)
    app.execute(ERASE)
    assert app.rows("TABLE drafts") == [(2, [3])]
    assert app.rows("""TABLE "Odd 'Table" """) == [(2, None, None, None)]


SAMPLED = """
    CREATE TABLE mail AS SELECT upper(email) AS "to" FROM users;
    CREATE TABLE traces AS SELECT uid AS who FROM users;
    CREATE TABLE hooks AS SELECT jsonb_build_object('actor', jsonb_build_object('ref', sub), 'n', id) body FROM users;
    CREATE TABLE carts AS SELECT json_build_object('user_id', id) AS state FROM users;
    CREATE TABLE lists AS SELECT array_agg(email) AS members FROM users;
    CREATE TABLE noise AS SELECT id::bigint AS quantity, gen_random_uuid() AS ref, 'a@y.test' AS contact FROM users;
    CREATE TABLE resets (user_id int NOT NULL REFERENCES users ON DELETE CASCADE, sent_to text);
    INSERT INTO resets SELECT id, email FROM users;
    ALTER TABLE traces ALTER who SET NOT NULL;
"""


def test_finds_references_by_their_values(app):
    app.execute(SAMPLED)
    assert findings(app, "missing_link") == {
        'mail ("to")',
        "traces (who)",
        "hooks (body -> 'actor' ->> 'ref')",
        "carts (state ->> 'user_id')",
        "lists (members)",
    }
    assert app.count("erasure.lint(sample => false) WHERE code = 'missing_link'") == 0
    follow(app, GO)
    uid = str(app.value("SELECT uid FROM users WHERE id = 1"))
    app.execute(ERASE)
    assert app.rows("SELECT * FROM erasure.residue('person1@', 'sub_00001', %s)", uid) == []
    assert [app.count(table) for table in ["mail", "traces", "hooks", "carts", "lists"]] == [4, 4, 4, 4, 1]


@pytest.mark.parametrize(
    ("account", "copy"),
    [
        ("Person1@x.test", "person1@x.test"),
        ("Person1@x.test", "Person1@x.test"),
        ("person1@x.test", " PERSON1@x.test "),
    ],
)
def test_an_address_is_linked_once_and_in_any_spelling(app, account, copy):
    app.execute("""
        CREATE TABLE newsletter (email text);
        INSERT INTO newsletter VALUES ('Person2@x.test');
        ALTER TABLE users ADD referrer text;
        UPDATE users SET referrer = 'person4@x.test' WHERE id = 5""")
    app.execute("UPDATE users SET email = %s WHERE id = 1", account)
    app.execute("UPDATE users SET referrer = %s WHERE id = 3", copy)
    app.execute("INSERT INTO newsletter VALUES (%s)", copy)
    assert findings(app, "missing_link") == {"newsletter (email)", "users (referrer)"}
    follow(app)
    app.execute(ERASE)
    assert app.column("TABLE newsletter") == ["Person2@x.test"]
    assert app.column("SELECT referrer FROM users ORDER BY id") == [None, None, None, "person4@x.test"]


def test_columns_that_mean_an_owner_are_linked(app):
    app.execute("""
        CREATE TABLE follows (follower_id int, followed_id int);
        CREATE TABLE oauth_access_tokens (resource_owner_id int);
        INSERT INTO follows VALUES (1, 2), (2, 1), (2, 3);
        INSERT INTO oauth_access_tokens VALUES (1), (2)""")
    follow(app)
    app.execute(ERASE)
    assert app.rows("TABLE follows") == [(2, 3)]
    assert app.column("TABLE oauth_access_tokens") == [2]


def test_a_blank_address_links_nobody(app):
    app.execute("""
        CREATE TABLE leads (email text NOT NULL, name text);
        INSERT INTO leads VALUES ('', 'a caller');
        UPDATE users SET email = '' WHERE id = 1""")
    follow(app)
    app.execute(ERASE)
    app.execute("INSERT INTO leads VALUES ('', 'another')")
    app.execute("SELECT erasure.erase_subject('sub_00002', 'another-idempotency-key')")
    app.fails("RE001", "INSERT INTO leads VALUES ('person2@x.test')")
    assert app.count("leads") == 2


def test_finds_a_guests_copy_of_an_address_that_an_own_row_also_holds(app):
    app.execute("""
        CREATE TABLE orders (user_id int REFERENCES users ON DELETE CASCADE, contact text);
        INSERT INTO orders VALUES (1, 'person1@x.test'), (NULL, 'person1@x.test')""")
    assert findings(app, "missing_link") == {"orders (contact)"}


@pytest.mark.parametrize(
    ("owner", "guest"), [("int REFERENCES users ON DELETE CASCADE", "NULL"), ("int NOT NULL DEFAULT 0", "0")]
)
def test_another_persons_row_loses_an_address_and_stays(app, owner, guest):
    app.execute(f"""
        CREATE TABLE orders (user_id {owner}, contact text NOT NULL);
        INSERT INTO orders VALUES (1, 'person1@x.test'), ({guest}, 'person1@x.test'), (2, 'Person1@x.test');
        CREATE TABLE claims (user_id int NOT NULL REFERENCES users ON DELETE CASCADE, claim text);
        INSERT INTO claims VALUES (1, 'person1@x.test'), (2, 'person1@x.test');
        CREATE TABLE products AS SELECT 'person1@x.test' AS created_by, 'person1@x.test' AS approver_email""")
    follow(app)
    assert app.count("erasure.export_subject('sub_00001') WHERE relation = 'orders'::regclass") == 2
    app.execute(ERASE)
    assert app.rows("SELECT user_id, split_part(contact, '@', 2) FROM orders") == [(2, "erased.invalid")]
    assert app.rows("TABLE claims") == [(2, None)]
    assert app.rows("TABLE products") == [(None, None)]


def test_finds_a_copy_of_an_address_that_the_account_spells_with_capitals(app):
    app.execute("""
        UPDATE users SET email = 'Person1@x.test' WHERE id = 1;
        CREATE TABLE jobs AS SELECT '{"to": "person1@x.test"}'::jsonb AS args""")
    assert findings(app, "missing_link") == {"jobs (args ->> 'to')"}


def test_the_roots_own_copy_of_an_address_is_no_reference(app):
    app.execute("""
        ALTER TABLE users ADD normalized_email text;
        UPDATE users SET normalized_email = email;
        CREATE TABLE mail AS SELECT normalized_email FROM users""")
    follow(app)
    assert app.column("SELECT child::text FROM erasure.links") == ["mail"]


def test_finds_an_id_that_is_stored_as_numeric(app):
    app.execute("CREATE TABLE carts (user_id numeric(20)); INSERT INTO carts VALUES (1), (2)")
    follow(app)
    app.execute(ERASE)
    assert app.column("TABLE carts") == [2]


def test_follows_a_root_that_keeps_uuids_as_text(db):
    db.execute("""
        CREATE TABLE "AspNetUsers" ("Id" text PRIMARY KEY, "LoginName" text UNIQUE, "Email" text);
        INSERT INTO "AspNetUsers" SELECT md5(n)::uuid, n || '@x.test', n || '@x.test' FROM unnest('{a,b}'::text[]) n;
        CREATE TABLE notes ("UserId" uuid);
        CREATE TABLE devices AS SELECT upper("Id") AS "UserId" FROM "AspNetUsers";
        CREATE TABLE mail AS SELECT "Email" AS "To" FROM "AspNetUsers";
        CREATE TABLE todos ("ApplicationUserId" text REFERENCES "AspNetUsers");
        CREATE TABLE orders ("BuyerId" text REFERENCES "AspNetUsers" ON DELETE SET NULL, "Street" text);
        SELECT erasure.register_subject('"AspNetUsers"', '"Id"', identity => 'retain')""")
    follow(db)
    db.execute("""
        INSERT INTO notes SELECT "Id"::uuid FROM "AspNetUsers";
        INSERT INTO todos SELECT "Id" FROM "AspNetUsers";
        INSERT INTO orders SELECT "Id", 'a street' FROM "AspNetUsers";
        SELECT erasure.erase_subject(md5('a')::uuid, 'an-idempotency-key')""")
    tables = ["notes", "devices", "mail", "todos", 'orders WHERE "Street" IS NOT NULL']
    assert [db.count(table) for table in tables] == [1] * len(tables)


def test_a_column_that_describes_a_reference_is_not_one(app):
    app.execute("CREATE TABLE invites (invited_by_type text, created_by_name text, created_by text)")
    assert findings(app, "missing_link") == {"invites (created_by)"}


def test_an_authors_key_to_a_profile_is_decided_like_one_to_the_root(app):
    app.execute("""
        CREATE TABLE profiles (id int PRIMARY KEY REFERENCES users ON DELETE CASCADE);
        CREATE TABLE posts (author_id int REFERENCES profiles, editor_id int REFERENCES profiles);
        INSERT INTO profiles VALUES (1), (2);
        INSERT INTO posts VALUES (1, 2), (2, 1)""")
    follow(app)
    app.execute(ERASE)
    assert app.rows("TABLE posts") == [(2, None)]


def test_reads_further_into_a_column_that_is_mostly_empty(app):
    app.execute("""CREATE TABLE tickets AS
                   SELECT CASE n WHEN 90 THEN 'person1@x.test' END AS cc FROM generate_series(1, 200) n""")
    assert findings(app, "missing_link") == {"tickets (cc)"}


def test_values_tell_which_key_a_text_column_holds(app):
    app.execute("""
        CREATE TABLE by_id AS SELECT id::text AS user_id FROM users;
        CREATE TABLE by_sub AS SELECT sub AS user_id FROM users""")
    follow(app)
    app.execute(ERASE)
    assert (app.count("by_id"), app.count("by_sub")) == (4, 4)


def test_samples_only_what_the_caller_may_read(app):
    role = app.create_role("ci")
    app.execute(
        SAMPLED + f"SELECT erasure.grant_access('{role}', 'admin'); GRANT SELECT ON mail, traces TO {role}"
    )
    ci = app.connect(role)
    assert findings(ci, "missing_link") == set()
    app.execute(f"""GRANT SELECT ON users TO {role};
                    ALTER TABLE traces ENABLE ROW LEVEL SECURITY;
                    CREATE POLICY tenant ON traces USING (current_setting('app.unset') = '')""")
    assert findings(ci, "missing_link") == {'mail ("to")'}


def test_finds_type_and_id_pairs(app):
    app.execute(r"""
        CREATE TABLE blog_posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE plans (id int PRIMARY KEY);
        CREATE TABLE versions (item_type text, item_id text);
        CREATE TABLE unfilled (owner_type text, owner_id int);
        CREATE TABLE prices (owner_type text, owner_id int);
        INSERT INTO blog_posts VALUES (7, 1);
        INSERT INTO versions VALUES ('App\Models\User', '1'), ('Blog::Post', '7'), ('Plan', '1');
        INSERT INTO prices VALUES ('Plan', 1)""")
    assert findings(app, "unlinked_type_pair") == {
        r"versions (item_id) where item_type = E'App\\Models\\User'",
        "versions (item_id) where item_type = 'Blog::Post'",
        "unfilled (owner_id) where owner_type = 'User'",
    }
    assert findings(app, "missing_link") == set()
    follow(app)
    app.execute(ERASE)
    assert app.rows("TABLE versions") == [("Plan", "1")]


@pytest.mark.parametrize("prefix", ["", "target_"])
def test_finds_djangos_generic_keys(app, prefix):
    app.execute(f"""
        CREATE TABLE django_content_type (id int PRIMARY KEY, app_label text, model text);
        CREATE TABLE blog_post (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE admin_log ({prefix}content_type_id int REFERENCES django_content_type, {prefix}object_id text);
        INSERT INTO django_content_type VALUES (1, 'accounts', 'user'), (2, 'blog', 'post'), (3, 'shop', 'post');
        INSERT INTO blog_post VALUES (7, 1);
        INSERT INTO admin_log VALUES (1, '1'), (1, '2'), (2, '7'), (3, '7')""")
    assert len(findings(app, "unlinked_type_pair")) == 2
    follow(app)
    app.execute(ERASE)
    assert app.rows("TABLE admin_log ORDER BY 1") == [(1, "2"), (3, "7")]


def test_finds_edges_without_an_index(app):
    app.execute("""
        CREATE TABLE indexed (user_id int PRIMARY KEY REFERENCES users ON DELETE CASCADE);
        CREATE TABLE later (n int, user_id int REFERENCES users ON DELETE CASCADE, PRIMARY KEY (n, user_id));
        CREATE TABLE parts (user_id int REFERENCES users ON DELETE CASCADE) PARTITION BY HASH (user_id);
        CREATE TABLE part PARTITION OF parts FOR VALUES WITH (MODULUS 1, REMAINDER 0)""")
    assert findings(app, "unindexed_edge") == {"later (user_id)", "parts (user_id)"}
    follow(app)


def test_finds_set_null_that_cannot_succeed(app):
    app.execute("""
        CREATE DOMAIN required AS int NOT NULL;
        CREATE TABLE a (user_id int NOT NULL REFERENCES users ON DELETE SET NULL);
        CREATE TABLE b (user_id required REFERENCES users ON DELETE SET DEFAULT);
        CREATE TABLE c (user_id int REFERENCES users ON DELETE SET NULL, n int, CHECK (num_nonnulls(user_id, n) = 1));
        CREATE TABLE d (user_id int CHECK (user_id IS NOT NULL) REFERENCES users ON DELETE SET NULL);
        CREATE TABLE fine (user_id int CHECK (user_id IS NULL OR user_id > 0) REFERENCES users ON DELETE SET NULL,
                           editor_id int NOT NULL DEFAULT 2 REFERENCES users ON DELETE SET DEFAULT);
        INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); INSERT INTO c VALUES (1); INSERT INTO d VALUES (1);
        INSERT INTO fine VALUES (1, 1)""")
    assert findings(app, "detach_fails") == {f"subject {table} (user_id) -> users" for table in "abcd"}
    app.fails("RE004", ERASE)
    follow(app)
    app.execute(ERASE)
    assert app.rows("TABLE fine") == [(None, 2)]


def test_finds_personal_data_on_rows_that_stay(app):
    app.execute("""
        CREATE TABLE audit (user_id int REFERENCES users ON DELETE SET NULL, user_data jsonb NOT NULL,
                            remote_ip inet, action text, note text);
        CREATE TABLE comments (author_id int NOT NULL DEFAULT 2 REFERENCES users ON DELETE SET DEFAULT,
                               author_name text);
        CREATE TABLE companies (created_by int REFERENCES users ON DELETE SET NULL, phone text);
        ALTER TABLE users ADD full_name text NOT NULL DEFAULT 'A Name';
        INSERT INTO audit VALUES (1, '{"a": 1}', '192.0.2.1', 'login', 'a note');
        INSERT INTO comments VALUES (1, 'A Name');
        SELECT erasure.set_rule('subject', 'audit', 'user_id', 'detach', 'note = NULL');
        SELECT erasure.set_rule('subject', 'users', NULL, 'anonymize', 'uid = NULL')""")
    assert findings(app, "personal_data_left") == {
        "audit (user_id) -> users: user_data, remote_ip",
        "comments (author_id) -> users: author_name",
        "users: email, full_name",
    }
    follow(app)
    app.execute(ERASE)
    assert app.rows("TABLE audit") == [(None, {}, None, "login", None)]
    assert app.rows("TABLE comments") == [(2, None)]
    assert app.row("SELECT email, uid, full_name FROM users WHERE id = 1") == (None, None, "")


def test_finds_parents_that_would_be_left_unused(app):
    app.execute("""
        CREATE TABLE countries (id int PRIMARY KEY);
        CREATE TABLE addresses (id int PRIMARY KEY);
        ALTER TABLE users ADD address_id int REFERENCES addresses, ADD country_id int REFERENCES countries;
        CREATE TABLE address_notes (address_id int NOT NULL REFERENCES addresses);
        CREATE TABLE shops (address_id int NOT NULL REFERENCES addresses);
        INSERT INTO addresses VALUES (1), (2), (3);
        INSERT INTO address_notes VALUES (1), (2);
        INSERT INTO shops VALUES (2);
        UPDATE users SET address_id = least(id, 3)""")
    assert findings(app, "orphaned_parent") == {"subject users (address_id) -> addresses"}
    follow(app)
    app.execute(ERASE)
    app.execute("SELECT erasure.erase_subject('sub_00002', 'another-idempotency-key')")
    assert [app.column(f"TABLE {table}") for table in ["addresses", "address_notes", "shops"]] == [
        [2, 3],
        [2],
        [2],
    ]


def test_finds_materialized_views_through_other_views(app):
    app.execute("""
        CREATE VIEW addresses AS SELECT email FROM users;
        CREATE MATERIALIZED VIEW lower_copy AS TABLE addresses;
        CREATE MATERIALIZED VIEW a_copy_of_it AS TABLE lower_copy;
        CREATE TABLE releases (publisher_id int REFERENCES users ON DELETE SET NULL, downloads int);
        CREATE MATERIALIZED VIEW publishers AS SELECT publisher_id FROM releases;
        CREATE MATERIALIZED VIEW unaffected AS SELECT sum(downloads) FROM releases""")
    assert findings(app, "materialized_view") == {
        "subject lower_copy",
        "subject a_copy_of_it",
        "subject publishers",
    }
    follow(app)
    app.execute(ERASE)
    app.wait_for("SELECT status = 'completed' FROM erasure.operations")
    assert app.rows("SELECT * FROM erasure.residue('person1@')") == []


def test_finds_links_that_nothing_guards(app):
    app.execute("""
        CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE tags (post int);
        CREATE TABLE pins (user_id int, posts int[]);
        SELECT erasure.link('tags', 'post', 'posts'), erasure.link('pins', 'posts', 'posts');
        SELECT erasure.link('pins', 'user_id', 'users')""")
    assert findings(app, "unguarded_link") == {
        "subject tags (post) ~> posts",
        "subject pins (posts) ~> posts",
    }
    app.execute('ALTER TABLE pins DISABLE TRIGGER "ErasureGuard"')
    assert findings(app, "missing_guard") == {"pins"}
    follow(app)
    app.fails("23503", "INSERT INTO tags VALUES (404)")


def test_finds_stale_rules(app):
    app.execute("""
        CREATE TABLE notes (writer int, kind text);
        SELECT erasure.link('notes', 'writer', 'users', condition => $$kind = 'own'$$);
        ALTER TABLE notes DROP kind""")
    assert "notes" in app.value("SELECT message FROM erasure.lint() WHERE code = 'stale_rule'")
    follow(app)
    app.execute(ERASE)
    app.execute("DROP TABLE users CASCADE")
    assert findings(app, "stale_rule") == {"subject registration"}


def test_finds_a_missing_worker_key_and_secret(new_cluster):
    db = new_cluster(preload=False).create_database("app")
    db.execute(USERS)
    assert db.count("erasure.lint()") == 0
    db.cluster.write_secret("hook", "an-example-secret-of-at-least-32-bytes")
    db.execute("""
        SELECT erasure.add_service('hook', 'webhook', '{"url": "https://127.0.0.1:1", "secret": "hook"}');
        SELECT erasure.register_subject('users', 'sub', identity => 'delete', provider => 'hook')""")
    for secret in ["hook", "hash_key"]:
        db.cluster.write_secret(secret, "")
    session = db.connect()
    rows = session.rows("SELECT code, fix FROM erasure.lint()")
    assert [code for code, _ in rows] == ["missing_key", "missing_secret", "missing_worker"]
    for _, fix in rows:
        assert len(session.rows(fix)) == 1


def test_a_workspaces_table_needs_only_its_edge_to_the_root(db):
    db.execute("""
        CREATE TABLE companies (id uuid PRIMARY KEY);
        CREATE TABLE projects (id uuid PRIMARY KEY, company_id uuid NOT NULL REFERENCES companies ON DELETE CASCADE);
        CREATE TABLE events (tenant_id uuid NOT NULL, project_id uuid);
        CREATE TABLE labels (project_id uuid NOT NULL);
        SELECT erasure.register_workspace('companies', 'id')""")
    assert findings(db, "missing_link") == {"events (tenant_id)", "labels (project_id)"}
    follow(db)


def test_a_finding_can_be_accepted_with_a_reason(app):
    app.execute("CREATE TABLE imports (user_id int)")
    name = app.value("SELECT finding FROM erasure.lint()")
    app.fails("22023", "SELECT erasure.accept_finding(%s, ' ')", name)
    app.fails("22023", "SELECT erasure.accept_finding('imports', 'a reason')")
    for reason in ["a first reason", "the vendor's ids"]:
        app.execute("SELECT erasure.accept_finding(%s, %s)", f" {name}\n", reason)
    assert app.count("erasure.lint()") == 0
    assert app.rows("SELECT finding, reason FROM erasure.accepted_findings") == [(name, "the vendor's ids")]

    script = "\n".join(app.column("SELECT erasure.dump_config()"))
    assert app.value("SELECT erasure.unaccept_finding(%s)", name)
    assert app.count("erasure.lint()") == 1
    app.execute(script + "; ALTER TABLE imports ADD owner_id int")
    assert findings(app, "missing_link") == {"imports (owner_id)"}
