"""Edges that the schema does not declare."""

import pytest

from schemas.app import every_mode


@every_mode
def test_expressions_on_both_sides(app):
    app.setup("""
        UPDATE users SET email = upper(email);
        CREATE TABLE mail (id int, address text);
        INSERT INTO mail VALUES (1, 'Ann@Example.test'), (2, 'bob@example.test'), (3, NULL)""")
    app.link("mail", "lower(address)", "users", "lower(email)")

    app.erase()

    assert app.ids("mail") == [2, 3]


@every_mode
def test_list_of_columns_and_expressions(app):
    app.setup("""
        CREATE TABLE notes (id int, a int, b text);
        INSERT INTO notes VALUES (1, 1, 'ANN'), (2, 1, 'bob'), (3, 2, 'ann'), (4, 1, NULL)""")
    app.link("notes", "a, lower(coalesce(b, ''))", "users", "id, sub")

    app.erase()

    assert app.ids("notes") == [2, 3, 4]


@every_mode
def test_null_matches_nothing(app):
    app.setup(
        "UPDATE users SET email = NULL; CREATE TABLE mail (id int, address text); INSERT INTO mail VALUES (1)"
    )
    app.link("mail", "address", "users", "email")

    app.erase()

    assert app.ids("mail") == [1]


@every_mode
@pytest.mark.parametrize(
    ("key_type", "mine", "theirs"),
    [
        ("bigint", "7", "70"),
        ("uuid", "0a000000-0000-0000-0000-000000000001", "0a000000-0000-0000-0000-000000000002"),
        ("date", "2020-01-02", "2020-02-01"),
        ("numeric", "1.5", "15"),
    ],
)
@pytest.mark.parametrize("text_type", ["text", "varchar(40)"])
def test_text_matches_any_key_by_its_text_form(app, key_type, mine, theirs, text_type):
    app.setup(f"""
        CREATE TABLE things (id {key_type} PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        INSERT INTO things VALUES ('{mine}', 1), ('{theirs}', 2);
        CREATE TABLE tags (id int, thing {text_type});
        CREATE INDEX ON tags (thing);
        INSERT INTO tags VALUES (1, '{mine}'), (2, '{theirs}'), (3, 'not a key')""")
    app.link("tags", "thing", "things")
    app.execute("SET DateStyle = 'German'")

    app.erase()

    assert app.ids("tags") == [2, 3]


@every_mode
@pytest.mark.parametrize(("parent", "child"), [("citext", "text"), ("text", "citext"), ("citext", "citext")])
def test_citext_on_either_side_ignores_case(app, parent, child):
    app.setup(f"""
        CREATE EXTENSION citext;
        ALTER TABLE users ALTER email TYPE {parent};
        CREATE TABLE mail (id int, address {child});
        INSERT INTO mail VALUES (1, 'ANN@example.test'), (2, 'bob@example.test')""")
    app.link("mail", "address", "users", "email")

    app.erase()

    assert app.ids("mail") == [2]


@every_mode
@pytest.mark.parametrize("element", ["int", "bigint", "text"])
@pytest.mark.parametrize("index", ["", "CREATE INDEX ON chats USING gin (members)"], ids=["scan", "gin"])
def test_detach_takes_the_element_out_of_its_array(app, element, index):
    app.setup(f"""
        CREATE TABLE chats (id int, members {element}[] NOT NULL, title text DEFAULT 'title');
        INSERT INTO chats VALUES (1, '{{3,1,2,1}}'), (2, '{{1}}'), (3, '{{2}}'), (4, '{{NULL,1,3,3}}');
        {index}""")
    app.link("chats", "members")
    app.rule("chats", "members", "detach", "title = NULL")

    app.erase()

    assert app.table("chats", "id, members::text, title") == [
        (1, "{3,2}", None),
        (2, "{}", None),
        (3, "{2}", "title"),
        (4, "{NULL,3,3}", None),
    ]


@every_mode
def test_many_elements_leave_one_array(app):
    app.setup("""
        CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        INSERT INTO posts SELECT n, 1 + n % 2 FROM generate_series(1, 3000) n;
        CREATE TABLE feeds (id int, posts int[]);
        INSERT INTO feeds SELECT 1, array_agg(id ORDER BY id DESC) FROM posts""")
    app.link("feeds", "posts", "posts")
    app.rule("feeds", "posts", "detach")

    app.erase()

    assert app.value("SELECT posts FROM feeds") == list(range(2999, 0, -2))


@every_mode
def test_walk_goes_on_below_a_link(app):
    app.setup("""
        CREATE TABLE devices (id int PRIMARY KEY, sub text);
        CREATE TABLE pushes (id int PRIMARY KEY, device_id int REFERENCES devices ON DELETE CASCADE);
        CREATE TABLE opens (id int, push_id int);
        INSERT INTO devices VALUES (1, 'ann'), (2, 'bob'), (3, 'never-signed-up');
        INSERT INTO pushes SELECT id, id FROM devices;
        INSERT INTO opens TABLE pushes""")
    app.link("devices", "sub", "users", "sub")
    app.link("opens", "push_id", "pushes")

    app.erase()
    assert app.ids("opens") == [2, 3]
    app.erase("never-signed-up")
    assert app.ids("opens") == [2]


@every_mode
def test_polymorphic_key_with_a_rule_for_each_parent(app):
    app.setup("""
        CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        INSERT INTO posts VALUES (1, 2), (2, 1);
        CREATE TABLE flags (id int, kind text, target int);
        INSERT INTO flags VALUES (1, 'User', 1), (2, 'User', 2), (3, 'Post', 1), (4, 'Post', 2)""")
    app.link("flags", "target", "users", condition="kind = 'User'")
    app.link("flags", "target", "posts", condition="kind = 'Post'")
    app.rule("flags", "target", "detach", parent="posts")

    app.erase()

    assert app.table("flags", "id, target") == [(2, 2), (3, 1), (4, None)]


@every_mode
def test_condition_with_or_stays_within_the_key(app):
    app.setup("CREATE TABLE notes (id int, user_id int); INSERT INTO notes VALUES (1, 1), (2, 2), (3, 1)")
    app.link("notes", "user_id", condition="id = 1 OR id = 2 -- a comment")

    app.erase()

    assert app.ids("notes") == [2, 3]


@every_mode
def test_value_that_another_person_also_holds_blocks(app):
    app.setup("""
        ALTER TABLE users ADD phone text;
        UPDATE users SET phone = CASE id WHEN 3 THEN 'own' ELSE 'shared' END;
        CREATE TABLE calls (id int, phone text);
        INSERT INTO calls VALUES (1, 'shared'), (2, 'own')""")
    app.link("calls", "phone", "users", "phone")

    assert "shared" not in app.blocked("calls").replace("shared value", "")
    app.erase("cy")
    assert app.ids("calls") == [1]
    app.rule("calls", "phone", "delete")
    app.erase()
    assert app.ids("calls") == []


@every_mode
def test_value_held_twice_by_the_same_person_does_not_block(app):
    app.setup("""
        CREATE TABLE phones (user_id int REFERENCES users ON DELETE CASCADE, phone text);
        INSERT INTO phones SELECT 1, 'mine' FROM generate_series(1, 3000);
        CREATE TABLE calls (id int, phone text);
        INSERT INTO calls VALUES (1, 'mine'), (2, 'theirs')""")
    app.link("calls", "phone", "phones", "phone")

    app.erase()

    assert app.ids("calls") == [2]


@every_mode
def test_link_covers_inheritance_children(app):
    app.setup("CREATE TABLE logs (id int, user_id int); CREATE TABLE logs_2020 () INHERITS (logs)")
    app.link("logs", "user_id")
    app.execute("CREATE TABLE logs_2021 (extra int) INHERITS (logs)")
    for table in ["logs", "logs_2020", "logs_2021"]:
        app.execute(f"INSERT INTO {table} VALUES (1, 1), (2, 2)")

    app.erase()

    assert app.ids("logs") == [2, 2, 2]


@every_mode
def test_link_by_name_covers_tables_present_and_future(app):
    app.setup("CREATE TABLE present AS SELECT id, id AS user_id FROM users; CREATE SCHEMA other")
    app.call("link_by_name", "user_id", "users")
    app.erase("cy")
    app.execute("""
        CREATE TABLE other.created (id int, user_id bigint);
        CREATE TABLE altered (id int);
        ALTER TABLE altered ADD user_id text;
        CREATE TABLE renamed (id int, owner int);
        ALTER TABLE renamed RENAME owner TO user_id;
        CREATE TABLE copied AS TABLE present;
        CREATE VIEW seen AS TABLE present;
        CREATE MATERIALIZED VIEW kept AS TABLE present;
        CREATE TEMP TABLE scratch AS TABLE present""")
    tables = ["other.created", "altered", "renamed"]
    for table in tables:
        app.execute(f"INSERT INTO {table} TABLE present")

    app.erase()

    for table in ["present", "copied", *tables]:
        assert app.ids(table) == [2], table
        app.fails("RE005" if app.scope == "workspace" else "RE001", f"INSERT INTO {table} VALUES (1, 1)")


@every_mode
def test_link_by_name_leaves_a_column_that_has_another_edge(app):
    app.setup("""
        CREATE TABLE staff (id int PRIMARY KEY); INSERT INTO staff VALUES (1);
        CREATE TABLE shifts (id int, user_id int REFERENCES staff);
        CREATE TABLE badges (id int, user_id int);
        CREATE TABLE likes (id int, user_id int REFERENCES users ON DELETE SET NULL);
        INSERT INTO shifts VALUES (1, 1); INSERT INTO badges VALUES (1, 1); INSERT INTO likes VALUES (1, 1)""")
    app.call("link_by_name", "user_id", "users")
    app.link("badges", "user_id", "staff")

    app.erase()

    assert (app.ids("shifts"), app.ids("badges"), app.table("likes")) == ([1], [1], [(1, None)])


@every_mode
def test_link_by_name_covers_a_tenant_column_inside_a_composite_key(app):
    app.setup("""
        CREATE TABLE folders (tenant_id int, id int, PRIMARY KEY (tenant_id, id));
        CREATE TABLE files (id int, tenant_id int, folder int, FOREIGN KEY (tenant_id, folder) REFERENCES folders);
        INSERT INTO folders VALUES (1, 1), (2, 2);
        INSERT INTO files VALUES (1, 1, 1), (2, 2, 2), (3, 1, NULL)""")
    app.call("link_by_name", "tenant_id", "users")

    app.erase()

    assert app.ids("files") == [2]


@pytest.mark.parametrize(
    ("column", "name"),
    [('"userId"', "userId"), ('"userId"', '"userId"'), ("user_id", " USER_ID "), ('"a b"', "a b")],
)
def test_column_names_as_people_type_them(app, column, name):
    app.setup(f"CREATE TABLE a AS SELECT id, id AS {column} FROM users; CREATE TABLE b AS TABLE a")
    app.link("a", name)
    app.call("link_by_name", name, "users")

    app.erase()

    assert app.ids("a") == app.ids("b") == [2, 3]


def test_link_by_name_does_not_skip_a_column_that_it_cannot_compare(app):
    app.setup()
    app.call("link_by_name", "user_id", "users")
    app.execute("CREATE TABLE odd (user_id uuid)")

    app.fails("RE006", "SELECT erasure.erase_subject('ann', md5(''))", match="odd")


@every_mode
def test_rule_on_an_edge_from_link_by_name(app):
    app.setup("CREATE TABLE notes AS SELECT id, id AS user_id FROM users")
    app.call("link_by_name", "user_id", "users")
    app.rule("notes", "user_id", "detach")

    app.erase()

    assert app.table("notes") == [(1, None), (2, 2), (3, 3)]


def test_dropped_links_and_rules_stop_acting(app):
    app.setup(
        "CREATE TABLE a AS SELECT id, id AS x, id AS y FROM users; CREATE TABLE b AS SELECT id, id AS z FROM users"
    )
    app.link("a", "x")
    app.call("link_by_name", "y", "users")
    app.link("b", "z")
    app.rule("b", "z", "restrict")
    app.blocked()

    app.call("drop_link", "a", "x")
    app.call("drop_link_by_name", "y")
    app.call("drop_rule", "subject", "b", "z")
    app.erase()

    assert (app.ids("a"), app.ids("b")) == ([1, 2, 3], [2, 3])
    app.execute("INSERT INTO a VALUES (4, 1, 1)")


@pytest.mark.parametrize("app", ["workspace"], indirect=True)
@pytest.mark.parametrize("key", ["REFERENCES users", ""], ids=["key", "link"])
def test_row_of_another_workspace_blocks_at_any_depth(app, key):
    app.setup(
        f"""CREATE TABLE projects (id int PRIMARY KEY, tenant_id int {key});
            CREATE TABLE boards (id int PRIMARY KEY, project_id int REFERENCES projects ON DELETE CASCADE);
            CREATE TABLE cards (id int, board_id int REFERENCES boards ON DELETE CASCADE, tenant_id int {key});
            INSERT INTO projects VALUES (1, 1); INSERT INTO boards VALUES (1, 1);
            INSERT INTO cards VALUES (1, 1, 1), (2, 1, NULL), (3, 1, 2)""",
        undecided="delete",
    )
    app.call("link_by_name", "tenant_id", "users")

    app.blocked("cards")
    app.execute("UPDATE cards SET board_id = NULL WHERE id = 3")
    app.erase()

    assert app.ids("cards") == [3]
