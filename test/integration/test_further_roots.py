"""Subjects and workspaces that go with another are fenced, and their holds are heeded, in batches too."""

import pytest

from harness import raises
from schemas.app import every_mode, subject_modes
from schemas.erasing import advance, start
from support.fence import is_fenced
from support.lifecycle import delete, reset, scripted_participant, set_answer

WORKSPACES = """
    CREATE TABLE workspaces (id int PRIMARY KEY, parent_id int REFERENCES workspaces);
    INSERT INTO workspaces VALUES (1, NULL), (2, NULL);
    SELECT erasure.register_workspace('workspaces', 'id');
"""
MEMBERS_OF_ONE = """
    ALTER TABLE users ADD workspace_id int REFERENCES workspaces;
    UPDATE users SET workspace_id = least(id, 2);
    SELECT erasure.set_rule('workspace', 'users', 'workspace_id', 'delete');
"""


@pytest.mark.parametrize("other_way", ["key", "claim", "cascade"])
@pytest.mark.parametrize("in_last_step", [False, True])
def test_subs_that_a_purge_reaches_before_their_person_are_fenced(app, other_way, in_last_step):
    app.execute(f"""{WORKSPACES}
        CREATE TABLE teams (id int PRIMARY KEY, workspace_id int REFERENCES workspaces ON DELETE CASCADE);
        INSERT INTO teams VALUES (1, 1), (2, 2);
        ALTER TABLE users ADD team_id int REFERENCES teams;
        UPDATE users SET team_id = least(id, 2);
        CREATE TABLE connections (id int PRIMARY KEY, workspace_id int REFERENCES workspaces ON DELETE CASCADE);
        CREATE TABLE identities (user_id int REFERENCES users ON DELETE CASCADE, workspace_id int, uid text UNIQUE);
        INSERT INTO connections VALUES (1, 1), (2, 2);
        INSERT INTO identities VALUES (1, 1, 'sso|ann'), (2, 2, 'sso|bob');
        SELECT erasure.register_subject('users', 'id', 'retain', subject_from => 'identities.uid')""")
    # A table that a condition reads waits for the last step.
    condition = "EXISTS (TABLE users)" if in_last_step else None
    app.call("set_rule", "workspace", "users", "team_id", "delete", condition=condition)
    if other_way == "claim":
        app.call("register_participant", "auth")
        app.call("add_table_resource", "auth", "identities")
    else:
        parent = "workspaces" if other_way == "key" else "connections"
        app.execute(
            f"ALTER TABLE identities ADD FOREIGN KEY (workspace_id) REFERENCES {parent} ON DELETE CASCADE"
        )
    delete(app.db, "1").finish()
    assert app.column("SELECT uid FROM identities") == ["sso|bob"]
    assert (is_fenced(app, "sso|ann"), is_fenced(app, "sso|bob")) == (True, False)


@subject_modes
def test_a_hold_on_a_workspace_that_would_go_as_an_orphan_blocks_at_once(app):
    app.setup(f"""{WORKSPACES}
        CREATE TABLE members (user_id int REFERENCES users ON DELETE CASCADE, workspace_id int REFERENCES workspaces);
        CREATE TABLE notes (user_id int REFERENCES users ON DELETE CASCADE);
        INSERT INTO members VALUES (1, 1);
        INSERT INTO notes VALUES (1);
        SELECT erasure.place_hold('workspace', '1', 'a lawsuit')""")
    app.rule("members", "workspace_id", "delete_orphaned_parent")
    app.blocked("under hold")


def test_a_hold_on_a_member_that_is_placed_during_a_purge_keeps_their_rows(app):
    app.setup(f"""{WORKSPACES}{MEMBERS_OF_ONE}
        CREATE TABLE messages (id int, user_id int REFERENCES users ON DELETE CASCADE);
        INSERT INTO messages VALUES (1, 1), (2, 2)""")
    scripted_participant(app.db, "chat", "wait")
    app.call("add_table_resource", "chat", "messages")
    operation = delete(app.db, "1")
    assert operation.run() == "pending"

    hold = app.call("place_hold", "subject", "ann", "a lawsuit")
    set_answer(app.db, "chat", "done")
    operation.run_until(lambda: operation["blocked_reason"])
    assert app.ids("messages") == [1, 2]
    app.call("release_hold", hold)
    operation.finish()
    assert app.ids("messages") == [2]


@pytest.mark.parametrize("is_claimed", [False, True])
def test_a_child_workspaces_rows_are_not_another_workspaces(app, is_claimed):
    app.execute(f"""{WORKSPACES}
        INSERT INTO workspaces VALUES (3, 1);
        CREATE TABLE projects (id int PRIMARY KEY, workspace_id int REFERENCES workspaces ON DELETE CASCADE);
        CREATE TABLE tasks (id int, workspace_id int REFERENCES workspaces, project_id int REFERENCES projects ON DELETE CASCADE);
        INSERT INTO projects SELECT id, id FROM workspaces;
        INSERT INTO tasks SELECT id, id, id FROM workspaces;
        SELECT erasure.set_rule('workspace', 'workspaces', 'parent_id', 'delete')""")
    if is_claimed:
        app.call("register_participant", "projects")
        app.call("add_table_resource", "projects", "projects")
    assert advance(app.db, start(app.db, "workspace", "1"))
    assert app.ids("workspaces") == app.ids("tasks") == [2]


@every_mode
@pytest.mark.parametrize("has_rule", [False, True])
def test_a_root_row_in_an_inheritance_child_is_not_taken_with_another(app, has_rule):
    app.setup("""ALTER TABLE users ADD invited_by int;
                 CREATE TABLE staff () INHERITS (users);
                 INSERT INTO staff VALUES (4, 'dee', 'dee@example.test', 1)""")
    app.link("users", "invited_by")
    if has_rule:
        app.rule("users", "invited_by", "delete")
    app.blocked("public.staff (invited_by)")
    app.erase("dee")
    app.erase()
    assert app.ids("users") == [2, 3]


def test_a_reset_that_would_take_a_held_subject_is_refused(app):
    app.setup(WORKSPACES + MEMBERS_OF_ONE)
    app.call("register_participant", "members")
    app.call("add_table_resource", "members", "users", "clear")
    app.call("place_hold", "subject", "ann", "a lawsuit")
    with raises("RE004", "under hold"):
        reset(app.db, "1")
    reset(app.db, "2").finish()
    assert app.ids("users") == [1]


def test_a_hold_on_a_workspace_halts_what_follows_for_its_members(app):
    app.setup(WORKSPACES + MEMBERS_OF_ONE)
    scripted_participant(app.db, "mailing", "wait", scope="subject")
    operation = delete(app.db, "1").run_until(lambda: app.count("users") == 2)
    hold = app.call("place_hold", "workspace", "1", "a lawsuit")
    set_answer(app.db, "mailing", "done")
    assert operation.run() == "pending"
    assert str(hold) in operation["blocked_reason"]
    app.call("release_hold", hold)
    operation.finish()


@subject_modes
def test_a_rule_can_reach_a_row_that_is_a_tombstone_already(app):
    app.setup("""ALTER TABLE users ADD guardian_id int REFERENCES users, ADD erased_at timestamptz;
                 UPDATE users SET guardian_id = 1 WHERE sub = 'bob'""")
    app.rule("users", "guardian_id", "delete")
    app.rule("users", None, "anonymize", "email = NULL, erased_at = clock_timestamp()")
    app.erase("bob")
    app.erase("ann")
    assert app.column("SELECT sub FROM users WHERE email IS NOT NULL") == ["cy"]
    app.fails("RE001", "UPDATE users SET email = 'back@example.test' WHERE sub = 'bob'")


def test_a_trigger_on_a_tombstone_cannot_write_for_others_who_went_with_it(app):
    app.setup(f"""{WORKSPACES}{MEMBERS_OF_ONE}
        ALTER TABLE users ADD guardian_id int REFERENCES users;
        UPDATE users SET guardian_id = 1 WHERE sub = 'bob';
        CREATE TABLE notices (user_id int REFERENCES users ON DELETE CASCADE)""")
    app.rule("users", "guardian_id", "delete")
    app.rule("users", None, "anonymize", "email = NULL")
    app.erase("ann")
    app.trigger("users", "AFTER DELETE", "INSERT INTO notices VALUES (OLD.guardian_id); RETURN NULL")
    operation = delete(app.db, "2")
    operation.run()
    assert operation["last_error"].startswith("RE001")
    assert app.count("notices WHERE user_id = 1") == 0
