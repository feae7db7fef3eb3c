"""Registering participants, their order, and what happens when their functions misbehave."""

import pytest

from harness import wait_until
from support.jobs import set_for_database
from support.lifecycle import (
    TRACKER,
    delete,
    new_key,
    provision,
    reset,
    scripted_participant,
    set_answer,
    state,
)


@pytest.fixture
def app(plain_db):
    plain_db.execute(TRACKER)
    return plain_db


def register(db, name, *tables, after=()):
    db.execute("SELECT erasure.register_participant(%s, after => %s)", name, list(after))
    for table in tables:
        db.execute("SELECT erasure.add_table_resource(%s, %s)", name, table)


def purge_function(db, body, name="custom"):
    db.execute(
        f"""CREATE OR REPLACE FUNCTION {name}(key text, operation text, batch_size int) RETURNS text
            LANGUAGE plpgsql AS $$ BEGIN {body} END $$;
            SELECT erasure.register_participant('{name}', purge => '{name}(text, text, int)')"""
    )


def test_order_follows_after_and_edges(app):
    scripted_participant(app, "a_last", after=["*"])
    scripted_participant(app, "b_parent")
    scripted_participant(app, "d_child")
    scripted_participant(app, "e_free")
    app.execute(
        "SELECT erasure.add_table_resource('b_parent', 'projects'), erasure.add_table_resource('d_child', 'files')"
    )
    scripted_participant(app, "c_named", after=["e_free"])
    delete(app, 1).finish()
    assert app.column("SELECT participant FROM calls ORDER BY n") == [
        "d_child",
        "b_parent",
        "e_free",
        "c_named",
        "a_last",
    ]


def test_a_late_participant_still_finds_its_rows(app):
    app.execute("CREATE TABLE seen (issues bigint, settings bigint)")
    purge_function(
        app, "INSERT INTO seen SELECT count(*), (SELECT count(*) FROM settings) FROM issues; RETURN 'done';"
    )
    app.execute("""SELECT erasure.register_participant('custom', after => '{*}', purge => 'custom(text, text, int)');
                   SELECT erasure.add_table_resource('custom', 'issues')""")
    delete(app, 1).finish()
    assert app.row("TABLE seen") == (2, 1)


def test_an_unclaimed_table_goes_sooner_if_an_edge_needs_it(app):
    app.execute("""CREATE TABLE pins (workspace_id bigint REFERENCES workspaces ON DELETE CASCADE,
                                      issue_id bigint REFERENCES issues ON DELETE RESTRICT);
                   INSERT INTO pins VALUES (1, 1), (10, 2)""")
    register(app, "tracker", "issues")
    delete(app, 1).finish()
    assert app.rows("TABLE pins") == [(10, 2)]


@pytest.mark.parametrize("request_", [reset, delete])
def test_a_participants_tables_may_refer_to_each_other(app, request_):
    app.execute("""ALTER TABLE projects ADD pinned_id bigint REFERENCES issues; UPDATE projects SET pinned_id = id;
                   SELECT erasure.register_participant('tracker');
                   SELECT erasure.add_table_resource('tracker', t, 'clear') FROM unnest('{projects, issues}'::regclass[]) t""")
    request_(app, 1).finish()
    assert (app.column("SELECT id FROM projects"), app.column("SELECT id FROM issues")) == ([2], [2])


def test_claiming_a_table_decides_its_keys(app):
    app.execute(
        "CREATE TABLE notes (workspace_id bigint REFERENCES workspaces); INSERT INTO notes VALUES (1), (10)"
    )
    register(app, "notes", "notes")
    assert delete(app, 1).finish().line("notes")["processed"] == 1
    assert app.column("TABLE notes") == [10]


def test_participants_share_a_table_by_conditions(app):
    register(app, "a")
    register(app, "b")
    app.execute("""INSERT INTO files (issue_id, object_key) VALUES (1, 'a'), (1, 'b'), (1, 'c'), (2, 'a');
                   SELECT erasure.add_table_resource('a', 'files', 'clear', $$object_key = 'a'$$);
                   SELECT erasure.add_table_resource('b', 'files', 'keep', $$object_key = 'b'$$)""")
    reset(app, 1).finish()
    assert app.rows("SELECT issue_id, object_key FROM files ORDER BY id") == [(1, "b"), (1, "c"), (2, "a")]


def test_contradictions_are_refused_at_registration(app):
    register(app, "parent", "projects")
    register(app, "child", after=["parent"])
    app.fails(
        "42P17", "SELECT erasure.add_table_resource('child', 'files')", match="public.files hangs below"
    )
    app.fails("42P17", "SELECT erasure.register_participant('parent', after => '{child}')", match="names it")
    app.fails("42P17", "SELECT erasure.register_participant('parent', after => '{parent}')")
    app.fails(
        "42P17", "SELECT erasure.register_participant('parent', after => '{*}')", match="after everyone"
    )
    app.fails("2BP01", "SELECT erasure.drop_participant('parent')")
    delete(app, 1).finish()


@pytest.mark.parametrize(
    ("sqlstate", "call"),
    [
        ("22023", "register_participant(' ')"),
        ("22004", "register_participant(NULL)"),
        ("22023", "register_participant('p', 'tenant')"),
        ("RE006", "register_participant('q', 'subject')"),
        ("42704", "register_participant('q', after => '{nobody}')"),
        ("42P13", "register_participant('q', purge => 'lower(text)')"),
        ("42P13", "register_participant('q', verify => 'lower(text)')"),
        ("42704", "add_table_resource('nobody', 'issues')"),
        ("42P17", "add_table_resource('p', 'unrelated')"),
        ("22023", "add_table_resource('p', 'workspaces')"),
        ("22023", "add_table_resource('p', 'issues', 'wipe')"),
        ("42703", "add_table_resource('p', 'issues', condition => 'nothing = 1')"),
        ("42710", "add_table_resource('p', 'settings')"),
        ("42704", "add_store_resource('p', 'nowhere', '{}')"),
        ("22007", """add_store_resource('p', NULL, '{"expires_after": "soon"}')"""),
        ("22023", """add_store_resource('p', NULL, '{"bucket": "b", "prefix": "{id}/"}')"""),
        ("22023", "add_retention_policy('old', 'workspaces', 'true')"),
        ("22023", "add_retention_policy('old', 'issues', ' ')"),
    ],
)
def test_bad_registrations(app, sqlstate, call):
    app.execute("CREATE TABLE unrelated (id int)")
    register(app, "p")
    register(app, "rival", "settings")
    app.fails(sqlstate, f"SELECT erasure.{call}")


def test_a_second_call_replaces_the_first(app):
    register(app, "tracker", "issues")
    app.execute("SELECT erasure.register_participant(' tracker ', 'Workspace')")
    app.execute("SELECT erasure.add_table_resource('tracker', 'issues', ' CLEAR ')")
    assert app.rows("SELECT participant, relation, on_reset FROM erasure.resources") == [
        ("tracker", "issues", "clear")
    ]
    drop = "SELECT erasure.drop_table_resource('tracker', 'issues')"
    assert (app.value(drop), app.value(drop)) == (True, False)


def test_migrations_leave_stale_entries_that_say_so(app):
    scripted_participant(app, "mail")
    app.execute(
        "SELECT erasure.add_table_resource('mail', 'settings'); ALTER TABLE settings RENAME TO options"
    )
    assert delete(app, 10).finish().line("options")["processed"] == 1

    operation = delete(app, 1)
    app.execute("DROP TABLE options")
    app.fails("RE006", "SELECT erasure.delete_workspace(2, %s)", new_key(), match="public.settings")
    operation.run()
    assert "public.settings" in operation["blocked_reason"]
    assert app.value("SELECT erasure.drop_table_resource('mail', 'settings')")

    app.execute("ALTER FUNCTION mail_purge RENAME TO renamed")
    app.fails("RE006", "SELECT erasure.delete_workspace(2, %s)", new_key(), match="mail_purge")
    app.execute("SELECT erasure.register_participant('mail', purge => 'renamed(text, text, int)')")
    operation.finish()


def test_a_participant_registered_in_mid_operation_takes_part(app):
    scripted_participant(app, "gate", "wait")
    operation = delete(app, 1)
    operation.run()
    scripted_participant(app, "added")
    set_answer(app, "gate", " Done\n")
    operation.finish()
    assert app.rows("SELECT key, operation FROM calls WHERE participant = 'added'") == [("1", "delete")]


def test_more_is_asked_again_in_a_new_transaction(app):
    app.execute(
        "CREATE TABLE outbox AS SELECT generate_series(1, 20000) AS n; CREATE TABLE batches (xid xid8)"
    )
    purge_function(
        app,
        """INSERT INTO batches VALUES (pg_current_xact_id());
           DELETE FROM outbox WHERE ctid = ANY (ARRAY(SELECT ctid FROM outbox LIMIT batch_size));
           RETURN CASE WHEN FOUND THEN 'more' ELSE 'done' END;""",
    )
    delete(app, 1).finish()
    assert app.count("outbox") == 0
    assert app.count("batches") == app.value("SELECT count(DISTINCT xid::text) FROM batches") > 2


def test_blocked_uses_no_attempts_and_can_be_resolved(app):
    scripted_participant(app, "billing", "blocked: an invoice is open")
    operation = delete(app, 1)
    operation.run()
    assert (operation.run(), operation["attempts"]) == ("pending", 0)
    assert operation.line("billing_purge")["state"] == "blocked"
    assert "an invoice is open" in operation.line("billing_purge")["detail"]
    app.execute("SELECT erasure.resolve(%s, 'written off')", operation.id)
    line = operation.finish().line("billing_purge")
    assert (line["state"], line["detail"], app.count("workspaces")) == ("resolved", "written off", 1)


def test_rows_cannot_be_resolved_by_hand(app):
    app.execute("""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
                   CREATE TRIGGER refuse BEFORE DELETE ON issues FOR EACH ROW EXECUTE FUNCTION refuse();
                   SELECT erasure.register_workspace('workspaces', 'id', max_attempts => 1)""")
    operation = delete(app, 1)
    assert operation.run() == "failed"
    app.fails("55000", "SELECT erasure.resolve(%s, 'by hand')", operation.id)


def spare_attempts(operation):
    """Under a short step_timeout, a stall can cost any step an attempt."""
    operation.db.execute("UPDATE erasure.jobs SET max_attempts = 12 WHERE operation_id = %s", operation.id)


@pytest.mark.parametrize(
    "misdeed",
    [
        "RAISE 'workspace % is secret', key;",
        "PERFORM pg_sleep(600);",
        "RETURN 'finished';",
        "RETURN 'done: maybe';",
        "RETURN NULL;",
        "COMMIT;",
    ],
)
def test_a_misbehaving_participant_fails_only_its_own_operation(db, misdeed):
    hangs = "pg_sleep" in misdeed
    if hangs:
        set_for_database(db, step_timeout="1s", retry_delay="10ms")
    db.execute(TRACKER + "SELECT erasure.register_workspace('workspaces', 'id', max_attempts => 1)")
    purge_function(db, f"IF key = '1' THEN {misdeed} END IF; RETURN 'done';")
    with db.connection.transaction():
        bad, good = delete(db, 1), delete(db, 10)
        if hangs:
            spare_attempts(good)
    wait_until(lambda: (bad.status, good.status) == ("failed", "completed"))
    assert bad.line("custom")["state"] == "failed"
    assert (state(db, 1), db.count("issues")) == ("deleting", 1)
    assert "is secret" not in db.cluster.log()

    purge_function(db, "RETURN 'done';")
    spare_attempts(bad)
    bad.retry()
    wait_until(lambda: bad.status == "completed")


def test_provisioning_is_repeated_until_it_verifies(app):
    app.execute("""
        CREATE TABLE tries (key text);
        CREATE FUNCTION set_up(key text) RETURNS void LANGUAGE sql AS 'INSERT INTO tries VALUES (key)';
        CREATE FUNCTION holds(text) RETURNS boolean LANGUAGE sql AS 'SELECT count(*) >= 4 FROM tries';
        SELECT erasure.register_workspace('workspaces', 'id', max_attempts => 3);
        SELECT erasure.register_participant('p', provision => 'set_up(text)', verify => 'holds(text)')""")
    operation = provision(app, 1)
    operation.run_until(lambda: operation.status == "failed")
    assert (state(app, 1), app.count("tries")) == ("provisioning", 3)
    assert "did not verify" in operation.line("holds")["detail"]
    assert provision(app, 1).finish().id == operation.id
    assert state(app, 1) == "active"


def test_a_draining_table_takes_writes_until_its_participant_is_done(app):
    app.execute("CREATE TABLE outbox (workspace_id bigint REFERENCES workspaces ON DELETE CASCADE)")
    scripted_participant(app, "mail", "wait")
    scripted_participant(app, "zgate", "wait")
    app.execute("SELECT erasure.add_table_resource('mail', 'outbox', drains => true)")
    operation = delete(app, 1)
    app.execute("INSERT INTO outbox VALUES (1)")
    app.fails("RE005", "INSERT INTO projects (workspace_id) VALUES (1)")

    set_answer(app, "mail", "done")
    writer = app.connect()
    writer.execute("BEGIN; INSERT INTO outbox VALUES (1)")
    operation.run()
    assert operation.line("mail_purge")["state"] == "waiting"
    writer.execute("COMMIT")
    operation.run_until(lambda: operation.line("outbox")["state"] == "done")
    assert operation.line("outbox")["processed"] == 2
    app.fails("RE005", "INSERT INTO outbox VALUES (1)")


def test_a_participant_writes_for_its_own_workspace_only(app):
    purge_function(app, "INSERT INTO projects (workspace_id) VALUES (1); RETURN 'done';")
    scripted_participant(app, "gate", "wait")
    own, other = delete(app, 1), delete(app, 10)
    own.run()
    assert (own.line("custom")["state"], other.line("custom")["state"]) == ("done", "waiting")
    assert "RE005" in other["last_error"]


@pytest.fixture
def module(app):
    """A session of an ordinary role that may register participants."""
    role = app.create_role("module")
    app.execute(f'GRANT CREATE ON SCHEMA public TO "{role}"')
    app.execute("SELECT erasure.grant_access(%s, 'admin')", role)
    session = app.connect(role)
    session.role = role
    session.execute("CREATE TABLE witness (who text DEFAULT current_user)")
    return session


def test_functions_run_as_the_role_that_registered_them(app, module):
    purge_function(module, "INSERT INTO witness DEFAULT VALUES; RETURN 'done';")
    app.psql("\n".join(app.column("SELECT erasure.dump_config()")))
    delete(app, 1).finish()
    assert app.column("TABLE witness") == [module.role]


@pytest.mark.parametrize(
    "body",
    [
        "RESET ROLE; INSERT INTO witness DEFAULT VALUES;",
        "SET CONSTRAINTS ALL DEFERRED; INSERT INTO later VALUES (1);",
        "INSERT INTO later VALUES (1);",
    ],
)
def test_nothing_that_a_function_leaves_behind_runs_as_a_superuser(app, module, body):
    module.execute("""
        CREATE TABLE later (n int);
        CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
          BEGIN INSERT INTO public.witness DEFAULT VALUES; RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER look AFTER INSERT ON later INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION look()""")
    purge_function(module, body + " RETURN 'done';")
    operation = delete(app, 1)
    if operation.run() == "completed":
        assert app.column("TABLE witness") == [module.role]
    else:
        assert (operation["last_error"][:5], app.count("witness")) == ("42501", 0)


def test_a_role_changes_only_its_own(app, module):
    register(app, "theirs")
    register(module, "mine")
    module.fails("42501", "SELECT erasure.register_participant('theirs')")
    module.fails("42501", "SELECT erasure.drop_participant('theirs')")
    module.fails("42501", "SELECT erasure.add_table_resource('mine', 'issues')")
    module.fails("42501", "SELECT erasure.add_retention_policy('old', 'issues', 'true')")
    app.execute("SELECT erasure.add_retention_policy('old', 'issues', 'false')")
    module.fails("42501", "SELECT erasure.add_retention_policy('old', 'witness', 'true')")
    module.fails("42501", "SELECT erasure.drop_retention_policy('old')")


def test_a_retention_policy_deletes_in_batches_with_what_hangs_below(app):
    app.execute("""INSERT INTO issues (project_id) SELECT 1 FROM generate_series(1, 5000);
                   INSERT INTO files (issue_id) SELECT id FROM issues;
                   SELECT erasure.add_retention_policy('old', 'issues', 'id > 2');
                   SELECT erasure.add_retention_policy('broken', 'settings', '1 / (workspace_id - 1) > 0')""")
    app.execute("CALL erasure.run_due()")
    assert (app.count("issues"), app.count("files"), app.count("settings")) == (2, 2, 2)
    broken, old = app.rows("SELECT rows_deleted, last_error FROM erasure.retention_policies ORDER BY name")
    assert old == (10000, None) and "22012" in broken[1]
    assert app.count("erasure.receipts") == 0
