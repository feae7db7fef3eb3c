"""A purge ends as the whole sweep would, in transactions that stay small."""

import pytest

from schemas.app import batch_modes, every_mode
from schemas.erasing import Blocked


@every_mode
@pytest.mark.parametrize("with_rule", ["orders", "letters"])
@pytest.mark.parametrize("other", ["delete", "detach", "root"])
def test_orphan_goes_though_another_of_its_referrers_goes_later(app, with_rule, other):
    columns = "(id int, user_id int REFERENCES users ON DELETE CASCADE, home int REFERENCES homes)"
    app.setup(f"""
        CREATE TABLE homes (id int PRIMARY KEY); INSERT INTO homes VALUES (1), (2);
        CREATE TABLE orders {columns}; CREATE TABLE letters {columns};
        INSERT INTO {with_rule} VALUES (1, 1, 1), (2, 1, 2)""")
    app.rule(with_rule, "home", "delete_orphaned_parent")
    without_rule = "letters" if with_rule == "orders" else "orders"
    if other == "root":
        app.execute(
            "ALTER TABLE users ADD home int REFERENCES homes; UPDATE users SET home = id WHERE id < 3"
        )
    else:
        app.execute(f"INSERT INTO {without_rule} VALUES (1, 1, 1), (2, 2, 2)")
    if other == "detach":
        app.rule(without_rule, "user_id", "detach", "home = NULL")

    app.erase()

    assert app.ids("homes") == [2]


@batch_modes
@pytest.mark.parametrize("use", ["shared column", "condition", "referenced column"])
def test_breaking_a_cycle_cuts_no_row_off(app, use):
    parent = "(user_id, parent) REFERENCES nodes (team, id)"
    app.setup(f"""
        CREATE TABLE nodes (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE,
                            parent int UNIQUE, team int DEFAULT 1, UNIQUE (team, id));
        CREATE TABLE labels (id int, parent int);
        INSERT INTO nodes SELECT n, 1, n % 3000 + 1 FROM generate_series(1, 3000) n;
        CREATE INDEX ON labels (parent);
        ALTER TABLE nodes ADD FOREIGN KEY {parent if use == "shared column" else "(parent) REFERENCES nodes"}
            ON DELETE CASCADE;
        ANALYZE nodes""")
    if use == "condition":
        app.rule("nodes", "user_id", "detach", condition="parent IS NULL")
    if use == "referenced column":
        app.execute("INSERT INTO labels SELECT id, parent FROM nodes")
        app.link("labels", "parent", "nodes", "parent")

    app.erase()

    assert (app.count("nodes"), app.count("labels")) == (0, 0)


@batch_modes
@pytest.mark.parametrize("moved", ["posts", "blogs"])
def test_rows_that_are_updated_in_mid_purge_still_go_in_batches(app, moved):
    app.setup(f"""
        CREATE TABLE blogs (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE, version int);
        CREATE TABLE posts (id int, blog_id int REFERENCES blogs ON DELETE CASCADE, version int);
        CREATE INDEX ON posts (blog_id, version);
        CREATE INDEX ON blogs (user_id, version);
        INSERT INTO blogs SELECT n, 1 FROM generate_series(1, 20000) n;
        INSERT INTO posts SELECT n, {"1" if moved == "posts" else "20000"} FROM generate_series(1, 30000) n;
        INSERT INTO posts VALUES (0, 1);
        CREATE TABLE seen (xid text, gone bigint);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NOT EXISTS (SELECT FROM seen) THEN UPDATE {moved} SET version = 1; END IF;
            INSERT INTO seen SELECT pg_current_xact_id(), count(*) FROM gone;
            RETURN NULL;
        END $$;
        CREATE TRIGGER note AFTER DELETE ON posts REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note();
        SET erasure.batch_time = '1ms'""")

    app.erase()

    assert app.count("posts") == 0
    assert app.value("SELECT max(sum) FROM (SELECT sum(gone) FROM seen GROUP BY xid) batches") < 15000


@batch_modes
def test_scan_that_outlasts_a_batch_is_not_made_for_each_row(app):
    app.setup("""
        CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE views (post_id int);
        INSERT INTO posts SELECT n, 1 + n / 501 FROM generate_series(1, 501) n;
        INSERT INTO views SELECT least(n, 501) FROM generate_series(1, 100000) n;
        ALTER TABLE views ADD FOREIGN KEY (post_id) REFERENCES posts ON DELETE CASCADE;
        SET erasure.batch_time = '1ms'""")

    app.erase()

    app.execute("SELECT pg_stat_force_next_flush()")
    assert app.value("SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'views'") < 100
    assert app.ids("posts") == [501]


@pytest.mark.parametrize("app", ["workspace"], indirect=True)
def test_large_workspace_is_not_read_whole_to_look_for_other_workspaces_rows(app):
    app.setup("""
        CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE replies (user_id int REFERENCES users ON DELETE CASCADE,
                              post_id int REFERENCES posts ON DELETE CASCADE);
        INSERT INTO posts SELECT n, 1 FROM generate_series(1, 110000) n;
        INSERT INTO replies VALUES (2, 70000);
        CREATE INDEX ON posts (user_id); CREATE INDEX ON replies (post_id)""")

    app.start()
    with pytest.raises(Blocked, match="another workspace"):
        app.erase()
    assert app.table("replies") == [(2, 70000)]

    app.rule("replies", "post_id", "detach")
    app.call("retry", app.waiting["ann"])
    app.erase()
    assert (app.count("posts"), app.table("replies")) == (0, [(2, None)])
