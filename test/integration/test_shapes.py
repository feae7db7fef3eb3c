"""Shapes of schema that break hand-written deletions."""

import psycopg
import pytest

from harness import raises, wait_until
from schemas import contents, dangling_keys, difference
from schemas.app import batch_modes, every_mode, subject_modes
from schemas.erasing import Blocked, erase, stops

POSTS = """
    CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
    INSERT INTO posts VALUES (1, 1), (2, 2), (3, 1);
"""


@every_mode
def test_table_added_by_a_later_migration(app):
    app.setup()
    app.erase("cy")
    app.execute(
        POSTS + "CREATE TABLE later (id int, user_id int REFERENCES users); INSERT INTO later VALUES (1, 2)"
    )

    app.erase("ann")
    assert app.ids("posts") == [2]
    app.blocked("later", key="bob")


@every_mode
@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_restrict_between_doomed_branches(app, order):
    for name in order:
        app.execute(POSTS.replace("posts", name))
    app.setup("""
        CREATE TABLE c (id int, a int REFERENCES a ON DELETE RESTRICT, b int REFERENCES b ON DELETE CASCADE);
        INSERT INTO c VALUES (1, 1, 3), (2, 2, 2)""")

    app.erase()

    assert [app.ids(name) for name in "abc"] == [[2], [2], [2]]


@every_mode
@pytest.mark.parametrize("constraint", ["NOT NULL", "CHECK (owner IS NOT NULL)"])
def test_set_null_that_a_constraint_refuses(app, constraint):
    app.setup(f"""
        CREATE TABLE cars (plate text, owner int {constraint} REFERENCES users ON DELETE SET NULL);
        INSERT INTO cars VALUES ('private-plate', 1)""")

    assert "private-plate" not in app.blocked("cars")


def test_trigger_that_refuses(app):
    app.setup(POSTS)
    app.trigger("posts", "BEFORE DELETE", "RAISE 'append only'")
    before = contents(app.db)

    with pytest.raises((psycopg.Error, Blocked)):
        app.erase()

    assert difference(before, contents(app.db)) == {}
    assert app.count("erasure.receipts") == app.count("erasure.fences") == 0


@every_mode
@pytest.mark.parametrize("table", ["posts", "users"])
@pytest.mark.parametrize(
    "soft_delete", ["", "UPDATE {} SET id = id WHERE id = OLD.id;"], ids=["ignored", "soft"]
)
def test_trigger_that_swallows_the_delete(app, table, soft_delete):
    app.setup(POSTS if table == "posts" else "")
    app.trigger(table, "BEFORE DELETE", soft_delete.format(table) + "RETURN NULL")

    app.blocked(table)


@every_mode
@pytest.mark.parametrize("body", ["RETURN NULL", "RETURN OLD"])
def test_trigger_that_swallows_the_detach(app, body):
    app.setup(POSTS.replace("CASCADE", "SET NULL"))
    app.trigger("posts", "BEFORE UPDATE", body)

    app.blocked("posts")


@every_mode
@pytest.mark.parametrize("instead", ["NOTHING", "UPDATE posts SET id = -id WHERE id = OLD.id"])
def test_rewrite_rule_that_swallows_the_delete(app, instead):
    app.setup(POSTS + f"CREATE RULE keep AS ON DELETE TO posts DO INSTEAD {instead}")

    app.blocked("posts")


@every_mode
def test_forced_row_security_hides_nothing(app):
    owner = app.create_role("owner")
    app.execute(POSTS + POSTS.replace("posts", "likes").replace("CASCADE", "SET NULL"))
    for table in ["users", "posts", "likes"]:
        app.execute(f"""
            ALTER TABLE {table} OWNER TO {owner}, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
            CREATE POLICY mine ON {table} USING (id = current_setting('app.user', true)::int)""")
    app.setup()

    app.erase()

    assert (app.ids("users"), app.ids("posts")) == ([2, 3], [2])
    assert app.table("likes") == [(1, None), (2, 2), (3, None)]


@every_mode
def test_references_with_no_foreign_key(app):
    app.setup("""
        CREATE TABLE mail (id int, "to" text);
        INSERT INTO mail VALUES (1, 'ann@example.test'), (2, 'bob@example.test');
        CREATE TABLE notes (id int, owner_type text, owner_id bigint);
        INSERT INTO notes VALUES (1, 'User', 1), (2, 'Team', 1), (3, 'User', 2), (4, NULL, 1);
        CREATE TABLE chats (id int, members int[]);
        INSERT INTO chats VALUES (1, '{3,1}'), (2, '{2,11}'), (3, '{}'), (4, NULL), (5, '{NULL,1}');
        CREATE TABLE events (id int, payload jsonb);
        INSERT INTO events VALUES (1, '{"user": 1}'), (2, '{"user": 11}'), (3, '{"user": "x"}'), (4, '{"user": "1"}')""")
    app.link("mail", '"to"', "users", "email")
    app.link("notes", "owner_id", condition="owner_type = 'User'")
    app.link("chats", "members")
    app.link("events", "payload->>'user'")

    app.erase()

    assert [app.ids(name) for name in ["mail", "notes", "chats", "events"]] == [
        [2],
        [2, 3, 4],
        [2, 3, 4],
        [2, 3],
    ]


@every_mode
def test_key_on_only_some_partitions(app):
    app.setup("""
        CREATE TABLE payments (id int, user_id int) PARTITION BY LIST (id);
        CREATE TABLE keyed PARTITION OF payments FOR VALUES IN (1, 2);
        CREATE TABLE unkeyed PARTITION OF payments DEFAULT;
        ALTER TABLE keyed ADD FOREIGN KEY (user_id) REFERENCES users ON DELETE CASCADE;
        INSERT INTO payments VALUES (1, 1), (2, 2), (3, 1), (4, 2)""")

    app.erase()

    assert app.ids("payments") == [2, 4]
    with raises("RE005" if app.scope == "workspace" else "RE001"):
        app.execute("INSERT INTO payments VALUES (5, 1)")


@every_mode
def test_detach_blanks_personal_data(app):
    app.setup("""
        CREATE TABLE audit (id int, user_id int REFERENCES users ON DELETE SET NULL, user_data jsonb, what text);
        INSERT INTO audit VALUES (1, 1, '"ann"', 'login'), (2, 2, '"bob"', 'login'), (3, NULL, '"guest"', 'visit')""")
    app.rule("audit", "user_id", "detach", "user_data = NULL")

    app.erase()

    assert app.table("audit") == [
        (1, None, None, "login"),
        (2, 2, "bob", "login"),
        (3, None, "guest", "visit"),
    ]


@every_mode
def test_root_kept_as_a_tombstone(app):
    app.setup(POSTS + POSTS.replace("posts", "likes").replace("CASCADE", "SET NULL"))
    app.rule("users", None, "anonymize", "email = NULL")

    app.erase()

    assert app.table("users")[:2] == [(1, "ann", None), (2, "bob", "bob@example.test")]
    assert app.ids("posts") == [2]
    assert app.table("likes") == [(1, None), (2, 2), (3, None)]
    for write in [
        "UPDATE users SET email = 'back@example.test' WHERE id = 1",
        "UPDATE users SET sub = 'other' WHERE id = 1",
        "INSERT INTO users VALUES (1, 'x', 'x') ON CONFLICT (id) DO UPDATE SET email = excluded.email",
        "INSERT INTO posts VALUES (9, 1)",
        "UPDATE likes SET user_id = 1",
    ]:
        app.fails("RE005" if app.scope == "workspace" else "RE001", write)


@every_mode
@pytest.mark.parametrize("when", ["BEFORE DELETE", "AFTER DELETE"])
@pytest.mark.parametrize("source", ["posts", "users"])
def test_copy_that_a_trigger_makes_is_swept(app, when, source):
    app.setup(POSTS + "CREATE TABLE history (id int, user_id int); INSERT INTO history VALUES (7, 2)")
    app.link("history", "user_id")
    user = "user_id" if source == "posts" else "id"
    app.trigger(source, when, f"INSERT INTO history VALUES (OLD.id, OLD.{user}); RETURN OLD")

    app.erase()

    assert app.ids("history") == [7]


@every_mode
def test_late_writes_are_refused(app):
    app.setup("CREATE TABLE visits (id int PRIMARY KEY, user_id int)")
    app.link("visits", "user_id")
    app.erase()
    refused = "RE005" if app.scope == "workspace" else "RE001"

    app.fails(refused, "INSERT INTO users VALUES (1, 'ann') ON CONFLICT (sub) DO UPDATE SET email = NULL")
    app.trigger("visits", "BEFORE INSERT", "NEW.user_id = 1; RETURN NEW", name="zzz_last")
    app.fails(refused, "INSERT INTO visits VALUES (1, 2)")


def test_user_does_not_take_their_organization(app):
    app.setup("""
        CREATE TABLE orgs (id int PRIMARY KEY, created_by int REFERENCES users ON DELETE CASCADE);
        INSERT INTO orgs VALUES (1, 1), (2, 2)""")
    app.call("register_workspace", "orgs", "id")

    app.blocked("orgs", "set_rule")
    app.rule("orgs", "created_by", "detach")
    app.erase()

    assert app.table("orgs") == [(1, None), (2, 2)]


@every_mode
@pytest.mark.parametrize("action", ["CASCADE", "NO ACTION"])
def test_user_does_not_take_those_they_invited(app, action):
    app.setup(
        f"""ALTER TABLE users ADD invited_by int REFERENCES users ON DELETE {action};
            UPDATE users SET invited_by = 1 WHERE id < 3""",
        undecided="delete",
    )

    app.blocked("invited_by")
    app.rule("users", "invited_by", "detach")
    app.erase()

    assert app.table("users", "id, invited_by") == [(2, None), (3, None)]


@pytest.mark.parametrize("app", ["workspace"], indirect=True)
def test_workspace_does_not_take_a_fork_in_another(app):
    app.setup(
        POSTS
        + """ALTER TABLE posts ADD forked_from int REFERENCES posts ON DELETE CASCADE;
             UPDATE posts SET forked_from = 1 WHERE id > 1"""
    )

    app.blocked("forked_from")
    app.rule("posts", "forked_from", "detach")
    app.erase()

    assert app.table("posts") == [(2, 2, None)]


def test_unindexed_key_costs_one_scan(app):
    app.setup("""
        CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE views (post_id int REFERENCES posts ON DELETE CASCADE);
        CREATE TABLE likes (post_id int REFERENCES posts ON DELETE SET NULL);
        CREATE TABLE pins (post_id int REFERENCES posts);
        INSERT INTO posts SELECT n, 1 + n % 2 FROM generate_series(1, 20000) n;
        INSERT INTO views SELECT id FROM posts;
        INSERT INTO likes SELECT id FROM posts;
        INSERT INTO pins SELECT id FROM posts WHERE user_id = 2""")

    with app.connect() as fresh, fresh.connection.transaction():
        erase(fresh, "ann")
        scans = dict(fresh.rows("SELECT relname, seq_scan FROM pg_stat_xact_user_tables"))

    # Rows that stay are looked for once more at the end.
    assert (scans["views"], scans["likes"] <= 2, scans["pins"] <= 2) == (1, True, True), scans
    assert app.count("views") == app.count("likes WHERE post_id IS NULL") == 10000


@every_mode
@pytest.mark.parametrize("indexed", [True, False], ids=["indexed", "unindexed"])
def test_long_chain(app, indexed):
    app.setup(f"""
        CREATE TABLE tokens (id int PRIMARY KEY, user_id int, parent int);
        INSERT INTO tokens SELECT n, CASE WHEN n < 3 THEN n END, CASE WHEN n > 2 THEN n - 2 END
        FROM generate_series(1, 6000) n;
        ALTER TABLE tokens ADD FOREIGN KEY (user_id) REFERENCES users ON DELETE CASCADE,
                           ADD FOREIGN KEY (parent) REFERENCES tokens ON DELETE CASCADE;
        {"CREATE INDEX ON tokens (parent); ANALYZE tokens" if indexed else "DELETE FROM tokens WHERE id > 600"}""")
    others = app.count("tokens WHERE id % 2 = 0")

    app.erase()

    assert app.row("SELECT count(*), max(id % 2) FROM tokens") == (others, 0)


def test_long_chain_reads_each_row_a_few_times(app):
    app.setup("""
        CREATE TABLE tokens (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE,
                             parent int REFERENCES tokens ON DELETE CASCADE);
        CREATE INDEX ON tokens (parent);
        INSERT INTO tokens SELECT n, CASE n WHEN 1 THEN 1 END, nullif(n - 1, 0) FROM generate_series(1, 3000) n""")

    with app.connect() as fresh, fresh.connection.transaction():
        erase(fresh, "ann")
        read = fresh.value(
            "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'tokens'"
        )

    assert app.count("tokens") == 0
    assert read < 10 * 3000


@every_mode
@pytest.mark.parametrize("null", ["NULL", "NOT NULL"])
@pytest.mark.parametrize("key", ["ON DELETE CASCADE", "ON DELETE RESTRICT", "DEFERRABLE INITIALLY DEFERRED"])
def test_two_tables_that_refer_to_each_other(app, null, key):
    app.setup(
        f"""CREATE TABLE teams (id int PRIMARY KEY, user_id int NOT NULL REFERENCES users {key}, lead int {null});
            CREATE TABLE seats (id int PRIMARY KEY, team int NOT NULL REFERENCES teams {key});
            INSERT INTO teams SELECT n, 1 + n % 2, n FROM generate_series(1, 400) n;
            INSERT INTO seats SELECT n, 1 + (n + 1) % 400 FROM generate_series(1, 400) n;
            SET CONSTRAINTS ALL IMMEDIATE;
            ALTER TABLE teams ADD FOREIGN KEY (lead) REFERENCES seats {key}""",
        undecided="delete",
    )

    app.erase()

    assert app.ids("teams") == app.ids("seats") == list(range(1, 400, 2))


@batch_modes
def test_batch_that_outruns_its_timeout_shrinks(app):
    app.setup(POSTS + "INSERT INTO posts SELECT n, 1 FROM generate_series(10, 309) n")
    app.trigger("posts", "BEFORE DELETE", "PERFORM pg_sleep(0.005); RETURN OLD")
    app.execute("SET erasure.batch_time = '20ms'; SET erasure.step_timeout = '500ms'")
    app.start()

    def completes():
        app.execute("CALL erasure.run_due()")
        app.execute("UPDATE erasure.jobs SET status = 'pending', attempts = 0")
        return app.column("SELECT status FROM erasure.operations") == ["completed"]

    wait_until(completes)
    assert app.ids("posts") == [2]


@batch_modes
def test_trigger_of_a_child_finds_its_parent(app):
    app.setup(
        POSTS
        + """CREATE TABLE comments (id int, post_id int REFERENCES posts ON DELETE CASCADE);
             INSERT INTO comments VALUES (1, 1), (2, 2), (3, 3);
             CREATE TABLE seen (entry text)"""
    )
    app.trigger(
        "posts", "BEFORE DELETE", "INSERT INTO seen SELECT sub FROM users WHERE id = OLD.user_id; RETURN OLD"
    )
    app.trigger(
        "comments", "AFTER DELETE", "INSERT INTO seen SELECT id FROM posts WHERE id = OLD.post_id; RETURN OLD"
    )

    app.erase()

    assert app.column("SELECT entry FROM seen ORDER BY 1") == ["1", "3", "ann", "ann"]


@subject_modes
def test_signing_up_again(app):
    app.setup("CREATE TABLE mail (id int, address text); INSERT INTO mail VALUES (1, 'ann@example.test')")
    app.link("mail", "address", "users", "email")
    app.erase()
    app.fails("RE001", "INSERT INTO mail VALUES (2, 'ann@example.test')")

    app.execute("INSERT INTO users VALUES (4, 'ann-again', 'ann@example.test')")
    app.execute("INSERT INTO mail VALUES (3, 'ann@example.test')")

    assert app.ids("mail") == [3]
    app.fails("RE001", "INSERT INTO users VALUES (5, 'ann', 'other@example.test')")


@every_mode
def test_tenant_column_with_almost_no_keys(app):
    names = [f"t{number}" for number in range(199)]
    for number, name in enumerate(names):
        key = "REFERENCES users ON DELETE CASCADE" if number < 2 else ""
        app.execute(f"CREATE TABLE {name} (tenant_id int {key}); INSERT INTO {name} VALUES (1), (2)")
    app.setup()
    app.call("link_by_name", "tenant_id", "users")

    app.erase()

    assert app.column(" UNION ALL ".join(f"TABLE {name}" for name in names)) == [2] * 199


@batch_modes
def test_row_written_between_two_batches_is_swept(app):
    app.setup(
        POSTS
        + """CREATE TABLE comments (id int, post_id int REFERENCES posts ON DELETE CASCADE);
             INSERT INTO posts SELECT n, 1 FROM generate_series(10, 60) n"""
    )
    app.trigger("posts", "BEFORE DELETE", "PERFORM pg_sleep(0.001); RETURN OLD")
    app.execute("SET erasure.batch_time = '1ms'")
    operation = app.start()

    late = 0
    for _ in stops(app.db, operation):
        assert dangling_keys(app.db) == []
        if late < 3:
            app.execute("INSERT INTO comments SELECT %s, id FROM posts", late := late + 1)

    assert late > 0
    assert app.column("SELECT DISTINCT post_id FROM comments") == [2]
