"""Rules that reach past the subject's own rows: further root rows, and orphaned parents."""

import pytest

from schemas.app import ADDRESSES, KEYED_INVOICES, every_mode, subject_modes


@subject_modes
@pytest.mark.parametrize("tombstone", [False, True])
def test_further_root_row_that_a_rule_deletes_is_fenced(app, tombstone):
    app.setup(KEYED_INVOICES + "ALTER TABLE users ADD guardian int REFERENCES users", undecided="delete")
    app.execute("UPDATE users SET guardian = 1 WHERE id = 2")
    app.rule("users", "guardian", "delete")
    if tombstone:
        app.rule("users", None, "anonymize", "email = NULL")

    app.erase()

    assert (app.ids("users WHERE email IS NOT NULL"), app.ids("invoices")) == ([3], [])
    assert [app.call("is_fenced", sub) for sub in ["ann", "bob", "cy"]] == [True, True, False]


def test_workspace_that_a_subjects_rule_deletes_is_fenced(app):
    app.setup("""
        CREATE TABLE orgs (id int PRIMARY KEY, owner int REFERENCES users, personal boolean);
        CREATE TABLE docs (id int, org_id int REFERENCES orgs ON DELETE CASCADE);
        INSERT INTO orgs VALUES (1, 1, true), (2, 1, false);
        INSERT INTO docs VALUES (1, 1), (2, 2)""")
    app.call("register_workspace", "orgs", "id")
    app.rule("orgs", "owner", "delete", condition="personal", name="personal")
    app.rule("orgs", "owner", "detach")

    app.erase()

    assert app.ids("orgs") == app.ids("docs") == [2]
    app.fails("RE005", "INSERT INTO orgs VALUES (1)")


@pytest.mark.parametrize("app", ["workspace"], indirect=True)
def test_subject_that_a_workspace_rule_deletes_is_fenced(app):
    app.setup("""
        CREATE TABLE people (sub text PRIMARY KEY, workspace int REFERENCES users ON DELETE CASCADE);
        INSERT INTO people VALUES ('x', 1), ('y', 2)""")
    app.call("register_subject", "people", "sub", "retain")

    app.blocked("people")
    app.rule("people", "workspace", "delete")
    app.erase()

    assert [app.call("is_fenced", sub) for sub in "xy"] == [True, False]


@every_mode
def test_orphaned_parent_goes_with_its_last_referrer(app):
    app.setup(ADDRESSES)
    app.rule("users", "address_id", "delete_orphaned_parent")

    app.erase("ann")
    assert app.ids("addresses") == app.ids("geocodes") == [2, 3]
    app.erase("bob")
    assert app.ids("addresses") == app.ids("geocodes") == [2, 3]
    app.erase("cy")
    assert app.ids("addresses") == app.ids("geocodes") == [3]


@every_mode
def test_shared_parent_stays_though_its_key_cascades(app):
    app.setup(ADDRESSES.replace("int REFERENCES addresses;", "int REFERENCES addresses ON DELETE CASCADE;"))
    app.rule("users", "address_id", "delete_orphaned_parent")

    app.erase("bob")

    assert (app.ids("users"), app.ids("addresses")) == ([1, 3], [1, 2, 3])


@every_mode
def test_file_shared_through_the_orphan_edge_stays(app):
    app.setup("""
        CREATE TABLE blobs (id int PRIMARY KEY);
        CREATE TABLE files (id int, user_id int REFERENCES users ON DELETE CASCADE,
                            blob_id int REFERENCES blobs ON DELETE CASCADE);
        INSERT INTO blobs VALUES (1), (2), (3);
        INSERT INTO files VALUES (1, 1, 1), (2, 1, 1), (3, 1, 2), (4, 2, 2), (5, 1, NULL)""")
    app.rule("files", "blob_id", "delete_orphaned_parent")

    app.erase()

    assert (app.ids("files"), app.ids("blobs")) == ([4], [2, 3])


@every_mode
@pytest.mark.parametrize("key", ["REFERENCES addresses", "REFERENCES addresses ON DELETE SET NULL"])
def test_parent_that_another_table_refers_to_stays(app, key):
    app.setup(
        ADDRESSES + f"CREATE TABLE shops (id int, address_id int {key}); INSERT INTO shops VALUES (1, 1)"
    )
    app.rule("users", "address_id", "delete_orphaned_parent")

    app.erase()

    assert (app.ids("addresses"), app.table("shops")) == ([1, 2, 3], [(1, 1)])


@every_mode
def test_orphans_in_a_chain(app):
    app.setup(
        ADDRESSES
        + """CREATE TABLE buildings (id int PRIMARY KEY); INSERT INTO buildings VALUES (1), (2), (3);
             ALTER TABLE addresses ADD building int REFERENCES buildings; UPDATE addresses SET building = id"""
    )
    app.rule("users", "address_id", "delete_orphaned_parent")
    app.rule("addresses", "building", "delete_orphaned_parent")

    app.erase()

    assert app.ids("addresses") == app.ids("buildings") == [2, 3]


@every_mode
@pytest.mark.parametrize(("assignments", "left"), [("address_id = 3", [2, 3]), ("email = NULL", [1, 2, 3])])
def test_parent_is_orphaned_when_a_tombstone_points_elsewhere(app, assignments, left):
    app.setup(ADDRESSES)
    app.rule("users", None, "anonymize", assignments)
    app.rule("users", "address_id", "delete_orphaned_parent")

    app.erase()

    assert app.ids("addresses") == left


@every_mode
def test_parent_is_orphaned_when_a_detached_row_lets_go(app):
    app.setup(
        ADDRESSES
        + """CREATE TABLE orders (id int, user_id int REFERENCES users, address_id int REFERENCES addresses);
             INSERT INTO orders VALUES (1, 1, 3)"""
    )
    app.rule("orders", "user_id", "detach", "address_id = NULL")
    app.rule("orders", "address_id", "delete_orphaned_parent")

    app.erase()

    assert app.ids("addresses") == [1, 2]


@every_mode
def test_orphan_rule_with_a_condition(app):
    app.setup(ADDRESSES + "UPDATE users SET address_id = id")
    app.rule("users", "address_id", "delete_orphaned_parent", condition="sub = 'bob'")

    app.erase("ann")
    app.erase("bob")

    assert app.ids("addresses") == [1, 3]


@subject_modes
def test_workspace_goes_with_its_last_member(app):
    app.setup("""
        CREATE TABLE orgs (id int PRIMARY KEY); INSERT INTO orgs VALUES (1), (2);
        CREATE TABLE docs (id int, org_id int REFERENCES orgs ON DELETE CASCADE); INSERT INTO docs VALUES (1, 1), (2, 2);
        CREATE TABLE members (org_id int REFERENCES orgs ON DELETE CASCADE, user_id int REFERENCES users ON DELETE CASCADE);
        INSERT INTO members VALUES (1, 1), (2, 1), (2, 2)""")
    app.call("register_workspace", "orgs", "id")
    app.rule("members", "org_id", "delete_orphaned_parent")

    app.erase()

    assert app.ids("orgs") == app.ids("docs") == [2]
    assert [app.call("workspace_state", org) for org in "12"] == ["deleted", "active"]


@pytest.mark.parametrize("app", ["workspace"], indirect=True)
@pytest.mark.parametrize("subject_from", [None, "logins.uid"])
def test_person_goes_with_their_last_workspace(app, subject_from):
    app.setup("""
        CREATE TABLE people (id text PRIMARY KEY); INSERT INTO people VALUES ('x'), ('y');
        CREATE TABLE logins (person text NOT NULL REFERENCES people ON DELETE CASCADE, uid text UNIQUE);
        INSERT INTO logins VALUES ('x', 'login-x'), ('y', 'login-y');
        CREATE TABLE members (workspace int REFERENCES users ON DELETE CASCADE, person text REFERENCES people ON DELETE CASCADE);
        INSERT INTO members VALUES (1, 'x'), (1, 'y'), (2, 'y')""")
    app.call("register_subject", "people", "id", "retain", subject_from=subject_from)
    app.rule("members", "person", "delete_orphaned_parent")

    app.erase()

    assert app.ids("people") == ["y"]
    assert [app.call("is_fenced", f"login-{name}" if subject_from else name) for name in "xy"] == [
        True,
        False,
    ]
