"""Which rows go does not depend on the order in which a sweep or a purge comes to them."""

import pytest

from schemas.app import every_mode

either_order = pytest.mark.parametrize("order", [list, reversed], ids=["forward", "backward"])


def two_branches(app, order, script):
    """Ann has post 1 and thread 1, and reply 2 is hers only by way of reply 1."""
    for table in order(["posts", "threads"]):
        app.execute(f"""
            CREATE TABLE {table} (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
            INSERT INTO {table} VALUES (1, 1), (2, 2)""")
    app.setup(f"""
        CREATE TABLE replies (id int PRIMARY KEY, thread_id int REFERENCES threads ON DELETE CASCADE,
                              parent_id int REFERENCES replies ON DELETE CASCADE);
        INSERT INTO replies VALUES (1, 1, NULL), (2, NULL, 1), (3, 2, NULL), (4, NULL, 3);
        CREATE TABLE images (id int PRIMARY KEY);
        INSERT INTO images VALUES (1), (2);
        ALTER TABLE posts ADD image_id int REFERENCES images;
        UPDATE posts SET image_id = id;
        {script}""")
    app.rule("posts", "image_id", "delete_orphaned_parent")


@every_mode
@either_order
def test_orphan_goes_though_a_referrer_goes_only_through_a_chain(app, order):
    two_branches(
        app,
        order,
        "ALTER TABLE replies ADD image_id int REFERENCES images; UPDATE replies SET image_id = id / 2 WHERE id % 2 = 0",
    )
    app.erase()
    assert (app.ids("images"), app.ids("replies")) == ([2], [3, 4])


@every_mode
@either_order
def test_orphan_goes_though_a_referrer_is_in_a_foreign_table(app, order):
    server = app.db.cluster
    two_branches(
        app,
        order,
        f"""CREATE EXTENSION postgres_fdw;
            CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw
              OPTIONS (host '{server.host}', port '{server.port}', dbname '{app.db.name}');
            CREATE USER MAPPING FOR postgres SERVER here OPTIONS (user 'postgres');
            CREATE TABLE stored_views (id int, thread_id int, image_id int);
            CREATE FOREIGN TABLE views (id int, thread_id int, image_id int)
              SERVER here OPTIONS (table_name 'stored_views')""",
    )
    app.execute("INSERT INTO stored_views VALUES (1, 1, 1), (2, 2, 2)")
    app.link("views", "thread_id", "threads")
    app.link("views", "image_id", "images")
    app.rule("views", "image_id", "detach")
    app.erase()
    assert app.ids("images") == app.ids("stored_views") == [2]


@every_mode
@either_order
def test_orphan_goes_though_a_referrer_is_an_orphan_itself(app, order):
    two_branches(
        app,
        order,
        """CREATE TABLE covers (id int PRIMARY KEY, image_id int REFERENCES images);
           INSERT INTO covers VALUES (1, 1), (2, 2);
           ALTER TABLE threads ADD cover_id int REFERENCES covers;
           UPDATE threads SET cover_id = id""",
    )
    app.rule("threads", "cover_id", "delete_orphaned_parent")
    app.erase()
    assert app.ids("images") == app.ids("covers") == [2]


@every_mode
def test_orphan_goes_in_the_slice_that_detaches_the_root(app):
    app.setup("""
        CREATE TABLE images (id int PRIMARY KEY);
        CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        ALTER TABLE posts ADD image_id int REFERENCES images;
        ALTER TABLE users ADD pinned int REFERENCES posts ON DELETE SET NULL, ADD avatar int REFERENCES images;
        INSERT INTO images VALUES (1), (2);
        INSERT INTO posts VALUES (1, 1, 1), (2, 2, 2);
        UPDATE users SET pinned = id, avatar = id WHERE id < 3""")
    app.rule("posts", "image_id", "delete_orphaned_parent")
    app.erase()
    assert app.ids("images") == [2]


@every_mode
@pytest.mark.parametrize("key", ["REFERENCES images ON DELETE CASCADE", ""], ids=["cascade", "link"])
def test_row_that_has_let_go_of_an_orphan_does_not_follow_it(app, key):
    app.setup(f"""
        CREATE TABLE images (id int PRIMARY KEY);
        CREATE TABLE posts (id int, user_id int REFERENCES users, image_id int {key});
        INSERT INTO images VALUES (1), (2);
        INSERT INTO posts VALUES (1, 1, 1), (2, 2, 2)""")
    if not key:
        app.link("posts", "image_id", "images")
    app.rule("posts", "user_id", "detach", "image_id = NULL")
    app.rule("posts", "image_id", "delete_orphaned_parent")
    assert app.column(
        f"SELECT action FROM erasure.plan('{app.scope}', 'ann') WHERE relation::text = 'posts' AND rows > 0"
    ) == ["detach"]
    app.erase()
    assert (app.ids("images"), app.table("posts")) == ([2], [(1, None, None), (2, 2, 2)])


QUOTES = "ALTER TABLE replies ADD post_id int NOT NULL DEFAULT 2 REFERENCES posts ON DELETE SET NULL; UPDATE replies SET post_id = 1 WHERE id = 2"


@every_mode
@either_order
def test_row_that_goes_through_a_chain_need_not_be_detachable(app, order):
    two_branches(app, order, QUOTES)
    app.erase()
    assert app.ids("replies") == [3, 4]


@every_mode
@either_order
def test_row_that_goes_through_a_chain_is_not_saved_by_an_update(app, order):
    two_branches(app, order, QUOTES)
    app.rule("replies", "post_id", "anonymize", "post_id = 2, parent_id = NULL")
    app.erase()
    assert app.ids("replies") == [3, 4]
