"""Which tables a link covers as they are inherited, detached and handed over, and whose it leaves alone."""

import pytest

from support.fence import ERASE, USERS, erase

PARTITIONED_POSTS = """
    CREATE TABLE posts (id int PRIMARY KEY, user_id int) PARTITION BY RANGE (id);
    CREATE TABLE old_posts PARTITION OF posts DEFAULT;
    CREATE TABLE drafts (post_id int);
    INSERT INTO posts VALUES (10, 1), (20, 2);
    INSERT INTO drafts VALUES (10), (20);
    SELECT erasure.link('posts', 'user_id', 'users');
"""


@pytest.fixture
def site(db):
    db.execute(USERS)
    return db


def test_one_misfit_column_does_not_remove_a_link_by_name(site):
    site.execute("""
        CREATE TABLE visits AS SELECT 1 AS user_id;
        SELECT erasure.link_by_name('user_id', 'users');
        CREATE TABLE legacy (user_id jsonb)""")
    assert site.column("SELECT erasure.drop_stale_rules()") == []
    assert "drop_stale_rules" not in site.value("SELECT fix FROM erasure.lint() WHERE code = 'stale_rule'")

    site.execute("SELECT erasure.link('legacy', $$user_id ->> 'id'$$, 'users')")
    site.fails("22023", "SELECT erasure.drop_link('legacy', $$user_id ->> 'id'$$)", match="link of its own")

    erase(site, "sub_ann")
    assert site.count("visits") == 0


@pytest.mark.parametrize(("action", "left"), [("delete", [20]), ("detach", [20, None])])
def test_a_link_and_its_rule_cover_the_parents_inheritance_children(site, action, left):
    site.execute(f"""
        CREATE TABLE posts (id int PRIMARY KEY, user_id int);
        CREATE TABLE posts_2026 () INHERITS (posts);
        CREATE TABLE drafts (post_id int);
        INSERT INTO posts_2026 VALUES (10, 1), (20, 2);
        INSERT INTO drafts VALUES (10), (20);
        SELECT erasure.link('posts', 'user_id', 'users'), erasure.link('drafts', 'post_id', 'posts');
        SELECT erasure.set_rule('subject', 'drafts', 'post_id', '{action}')""")
    erase(site, "sub_ann")
    assert site.column("SELECT post_id FROM drafts ORDER BY 1") == left


@pytest.mark.parametrize("subject", ["sub_ann", "sub_bob"])
def test_a_key_that_a_parent_and_its_heir_both_hold_blocks(site, subject):
    site.execute("""
        CREATE TABLE posts (id int PRIMARY KEY, user_id int);
        CREATE TABLE posts_2026 (PRIMARY KEY (id)) INHERITS (posts);
        INSERT INTO posts VALUES (10, 1);
        INSERT INTO posts_2026 VALUES (10, 2);
        CREATE TABLE drafts AS SELECT 10 AS post_id;
        SELECT erasure.link('posts', 'user_id', 'users'), erasure.link('drafts', 'post_id', 'posts')""")
    site.fails("RE004", ERASE, subject, match="holds too")


def test_links_reach_a_root_row_in_an_inheritance_child(site):
    site.execute("""
        CREATE TABLE admins () INHERITS (users);
        INSERT INTO admins VALUES (9, 'sub_dee', 'dee@example.invalid');
        CREATE TABLE mail AS SELECT 'dee@example.invalid' AS recipient;
        SELECT erasure.link('mail', 'recipient', 'users', 'email')""")
    assert site.count("erasure.export_subject('sub_dee')") == 2
    erase(site, "sub_dee")
    assert (site.count("admins"), site.count("mail")) == (0, 0)

    site.fails("RE001", "INSERT INTO mail VALUES ('dee@example.invalid')")
    site.execute("INSERT INTO admins VALUES (10, 'sub_new', 'dee@example.invalid')")
    site.execute("INSERT INTO mail VALUES ('dee@example.invalid')")


@pytest.mark.parametrize("link", ["link('drafts', 'post_id', 'posts')", "link_by_name('post_id', 'posts')"])
@pytest.mark.parametrize(
    "then", ["SELECT", "SELECT erasure.{}", "ALTER TABLE posts ATTACH PARTITION old_posts DEFAULT"]
)
def test_a_link_follows_a_partition_that_is_detached_from_its_parent(site, link, then):
    site.execute(f"{PARTITIONED_POSTS} SELECT erasure.{link}; ALTER TABLE posts DETACH PARTITION old_posts")
    site.execute(then.format(link))
    erase(site, "sub_ann")
    assert site.column("SELECT id FROM old_posts UNION ALL TABLE drafts") == [20, 20]


@pytest.mark.parametrize(
    ("link", "drop"),
    [
        ("link('drafts', 'post_id', 'posts')", "drop_link('drafts', 'post_id')"),
        ("link_by_name('post_id', 'posts')", "drop_link_by_name('post_id')"),
    ],
)
def test_dump_config_keeps_a_detached_parent(site, link, drop):
    site.execute(f"{PARTITIONED_POSTS} SELECT erasure.{link}; ALTER TABLE posts DETACH PARTITION old_posts")
    script = site.column("SELECT erasure.dump_config()")
    assert site.value(f"SELECT erasure.{drop}")
    site.psql("\n".join(script))
    erase(site, "sub_ann")
    assert site.column("TABLE drafts") == [20]


def test_a_detached_parent_that_no_longer_fits_is_dropped_without_its_link(site):
    site.execute(f"""{PARTITIONED_POSTS}
        SELECT erasure.link('drafts', 'post_id', 'posts');
        ALTER TABLE posts DETACH PARTITION old_posts;
        ALTER TABLE old_posts DROP id""")
    site.fails("RE006", ERASE, "sub_ann", match="old_posts")
    site.execute("SELECT erasure.drop_stale_rules()")
    erase(site, "sub_ann")
    assert site.count("erasure.links WHERE child = 'drafts'::regclass") == 1


def test_a_partition_that_moves_to_an_unlinked_table_stops_erasures(site):
    site.execute(f"""{PARTITIONED_POSTS}
        CREATE TABLE archive (LIKE posts) PARTITION BY RANGE (id);
        ALTER TABLE posts DETACH PARTITION old_posts;
        ALTER TABLE archive ATTACH PARTITION old_posts DEFAULT""")
    site.fails("RE006", ERASE, "sub_ann", match="old_posts")


def test_root_rows_in_a_detached_partition_are_erased(db):
    db.execute("""
        CREATE TABLE users (sub text PRIMARY KEY) PARTITION BY LIST (sub);
        CREATE TABLE old_users PARTITION OF users DEFAULT;
        INSERT INTO users VALUES ('sub_ann'), ('sub_bob');
        SELECT erasure.register_subject('users', 'sub', 'retain');
        ALTER TABLE users DETACH PARTITION old_users""")
    erase(db, "sub_ann")
    assert db.column("TABLE old_users") == ["sub_bob"]

    db.execute("ALTER TABLE users ATTACH PARTITION old_users DEFAULT")
    assert db.count("erasure.links") == 0


def test_a_table_that_stops_inheriting_keeps_the_links_of_every_ancestor(site):
    site.execute("""
        CREATE TABLE logs (user_id int);
        CREATE TABLE logs_2026 () INHERITS (logs);
        CREATE TABLE logs_may () INHERITS (logs_2026);
        INSERT INTO logs_may VALUES (1), (2);
        SELECT erasure.link('logs', 'user_id', 'users');
        ALTER TABLE logs_may NO INHERIT logs_2026""")
    erase(site, "sub_ann")
    assert site.column("TABLE logs_may") == [2]


@pytest.mark.parametrize(
    "handover",
    ["ALTER TABLE early OWNER TO {1}; ALTER TABLE late OWNER TO {1}", "REASSIGN OWNED BY {0} TO {1}"],
)
def test_a_new_owner_does_not_take_a_table_out_of_a_link_by_name(db, handover):
    owner, other = db.create_role("owner"), db.create_role("other")
    db.execute(f"""
        GRANT CREATE ON SCHEMA public TO {owner};
        SELECT erasure.grant_access('{owner}', 'admin');
        CREATE TABLE unrelated AS SELECT 1 AS user_id""")
    db.connect(owner).execute(f"""{USERS}
        CREATE TABLE early AS SELECT 1 AS user_id;
        SELECT erasure.link_by_name('user_id', 'users');
        CREATE TABLE late AS SELECT 1 AS user_id""")
    db.execute(handover.format(owner, other))
    erase(db.connect(), "sub_ann")
    assert [db.count(table) for table in ["early", "late", "unrelated"]] == [0, 0, 1]


def test_undecided_delete_does_not_reach_another_roles_table(db):
    owner = db.create_role("owner")
    db.execute(f"""
        CREATE TABLE users (id int PRIMARY KEY, sub text UNIQUE);
        CREATE TABLE invoices (user_id int REFERENCES users ON DELETE RESTRICT);
        INSERT INTO users VALUES (1, 'sub_ann');
        INSERT INTO invoices VALUES (1);
        ALTER TABLE users OWNER TO {owner};
        SELECT erasure.grant_access('{owner}', 'admin')""")
    session = db.connect(owner)
    session.fails("23001" if db.cluster.installation.major >= 18 else "23503", "DELETE FROM users")
    session.execute("SELECT erasure.register_subject('users', 'sub', 'retain', undecided => 'delete')")
    session.fails("RE004", ERASE, "sub_ann", match="invoices")

    db.execute(f"ALTER TABLE invoices OWNER TO {owner}")
    erase(session, "sub_ann")
