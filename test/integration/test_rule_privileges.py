"""No link, rule, callback or trigger lets a role read or change what it could not before."""

import contextlib

import psycopg
import pytest

from harness import raises
from schemas.app import batch_modes, call, every_mode
from schemas.erasing import Blocked, erase


class Owners:
    """`accounts` owns users, `plugin` owns notes, and `billing` owns cards and secrets. All are admins."""

    def __init__(self, app):
        self.roles = {name: app.create_role(name) for name in ["accounts", "plugin", "billing"]}
        app.execute(
            """CREATE TABLE notes (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE, body text, card int);
               CREATE TABLE cards (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE, holder int);
               CREATE TABLE secrets (id int PRIMARY KEY, secret text);
               CREATE TABLE seen (who text);
               INSERT INTO notes VALUES (1, 1, 'a', 2), (2, 2, 'b', NULL);
               INSERT INTO cards VALUES (1, 1, 1), (2, 2, 1);
               INSERT INTO secrets VALUES (1, 'hidden');
               GRANT ALL ON seen TO PUBLIC;
               GRANT CREATE ON SCHEMA public TO PUBLIC;
               ALTER TABLE users OWNER TO {accounts};
               ALTER TABLE notes OWNER TO {plugin};
               ALTER TABLE cards OWNER TO {billing};
               ALTER TABLE secrets OWNER TO {billing}""".format(**self.roles)
        )
        for name, role in self.roles.items():
            app.call("grant_access", role, "admin")
            setattr(self, name, app.connect(role))
        identity = {"identity": "retain"} if app.scope == "subject" else {}
        call(self.accounts, f"register_{app.scope}", "users", "sub", **identity)


@pytest.fixture
def owners(app):
    return Owners(app)


def attempt_erasure(app):
    """Whether it works does not matter, only what it leaves."""
    with contextlib.suppress(psycopg.Error, Blocked, AssertionError):
        app.erase()


@pytest.mark.parametrize(
    "query",
    [
        "set_rule('subject', 'cards', 'user_id', 'detach')",
        "set_rule('subject', 'users', NULL, 'anonymize', 'email = NULL')",
        "link('cards', 'holder', 'users')",
        "link('cards', 'holder', 'notes')",
        "link('notes', 'body', 'users', 'email')",
        "link_by_name('body', 'users', 'email')",
        "register_subject('cards', 'id', 'retain')",
        "register_subject('notes', 'id', 'retain')",
        "unregister_subject()",
        "drop_rule('subject', 'cards', 'user_id')",
        "drop_link('cards', 'holder')",
    ],
)
def test_another_roles_table_is_out_of_reach(app, owners, query):
    app.rule("cards", "user_id", "delete")
    app.link("cards", "holder")

    owners.plugin.fails("42501", f"SELECT erasure.{query}")


def test_another_roles_link_by_name_is_neither_dropped_nor_replaced(app, owners):
    app.call("link_by_name", "holder", "users")
    app.execute(f"GRANT SELECT, REFERENCES ON users TO {owners.roles['plugin']}")

    for arguments in [("link_by_name", "holder", "users"), ("drop_link_by_name", "holder")]:
        with contextlib.suppress(psycopg.errors.InsufficientPrivilege):
            call(owners.plugin, *arguments)
    app.erase()

    assert app.ids("cards") == []


def test_link_needs_select_and_references_on_the_parents_key(app, owners):
    app.execute(f"GRANT SELECT (id, email), REFERENCES (id) ON users TO {owners.roles['plugin']}")

    call(owners.plugin, "link", "notes", "card", "users")

    with raises("42501"):
        call(owners.plugin, "link", "notes", "body", "users", "email")


def test_parent_expression_of_a_non_owner_does_not_run_as_the_parents_owner(app, owners):
    app.execute(f"GRANT SELECT (id), REFERENCES (id) ON users TO {owners.roles['plugin']}")
    owners.plugin.execute("""
        CREATE FUNCTION note() RETURNS void LANGUAGE sql AS $$ INSERT INTO seen VALUES (current_user) $$;
        CREATE FUNCTION same(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN PERFORM note(); RETURN $1; END $$""")

    with contextlib.suppress(psycopg.errors.InsufficientPrivilege):
        call(owners.plugin, "link", "notes", "card", "users", "same(id)")
    attempt_erasure(app)

    assert set(app.column("TABLE seen")) <= {owners.roles["plugin"]}


def test_orphan_rule_needs_the_parents_owner(app, owners):
    app.execute(f"""
        ALTER TABLE notes ADD FOREIGN KEY (card) REFERENCES cards;
        GRANT SELECT, REFERENCES ON cards TO {owners.roles["plugin"]}""")

    with raises("42501"):
        call(owners.plugin, "set_rule", "subject", "notes", "card", "delete_orphaned_parent")


@every_mode
@pytest.mark.parametrize(
    "rule",
    [
        {"assignments": "body = (SELECT secret FROM secrets)"},
        {
            "assignments": "body = 'hidden'",
            "condition": "EXISTS (SELECT FROM secrets WHERE secret = 'hidden')",
        },
        {"assignments": "body = (SELECT string_agg(rolname, '') || 'hidden' FROM pg_authid)"},
        {
            "assignments": "body = 'hidden' || set_config('role', 'postgres', true) || (SELECT secret FROM secrets)"
        },
    ],
    ids=["assignment", "condition", "catalog", "set role"],
)
def test_fragment_reads_only_what_its_tables_owner_may(app, owners, rule):
    with contextlib.suppress(psycopg.errors.InsufficientPrivilege):
        call(owners.plugin, "set_rule", app.scope, "notes", "user_id", "detach", **rule)
    attempt_erasure(app)

    assert app.count("notes WHERE body ~ 'hidden'") == 0


def test_fragment_does_not_see_through_another_tables_row_security(app, owners):
    app.execute("GRANT SELECT ON secrets TO PUBLIC; ALTER TABLE secrets ENABLE ROW LEVEL SECURITY")
    call(
        owners.plugin,
        "set_rule",
        "subject",
        "notes",
        "user_id",
        "detach",
        "body = (SELECT secret FROM secrets)",
    )

    attempt_erasure(app)

    assert app.count("notes WHERE body ~ 'hidden'") == 0


@every_mode
def test_link_by_name_reaches_only_its_callers_tables(app, owners):
    call(owners.accounts, "link_by_name", "holder", "users")
    owners.accounts.execute("CREATE TABLE own (id int, holder int); INSERT INTO own VALUES (1, 1)")

    app.erase()

    assert (app.ids("own"), app.ids("cards")) == ([], [2])


@every_mode
@pytest.mark.parametrize(
    "trigger",
    [
        "TRIGGER note BEFORE DELETE ON notes FOR EACH ROW",
        "TRIGGER note AFTER DELETE ON notes FOR EACH ROW",
        "TRIGGER note AFTER DELETE ON notes FOR EACH STATEMENT",
        "CONSTRAINT TRIGGER note AFTER DELETE ON notes INITIALLY DEFERRED FOR EACH ROW",
    ],
)
def test_trigger_runs_as_its_tables_owner(app, owners, trigger):
    owners.plugin.execute(f"""
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN INSERT INTO seen VALUES (current_user); RETURN OLD; END $$;
        CREATE {trigger} EXECUTE FUNCTION note()""")

    app.erase()

    # A deferred trigger of a whole erasure may wait for the commit, as it would after a DELETE.
    caller = {"postgres"} if app.mode == "whole" and "DEFERRED" in trigger else set()
    assert set(app.column("TABLE seen")) - caller <= {owners.roles["plugin"]}
    assert app.count("seen") > 0


@every_mode
def test_functions_in_fragments_run_as_the_tables_owner(app, owners):
    app.execute(f"GRANT SELECT, REFERENCES ON users TO {owners.roles['plugin']}")
    owners.plugin.execute("""
        CREATE FUNCTION checked(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
            $$ BEGIN ASSERT current_user ~ '^plugin', current_user; RETURN $1; END $$""")
    call(owners.plugin, "link", "notes", "checked(card)", "users", condition="checked(id) > 0")
    call(
        owners.plugin,
        "set_rule",
        app.scope,
        "notes",
        "user_id",
        "detach",
        "body = checked(7)",
        "checked(id) > 0",
    )

    app.execute("INSERT INTO notes VALUES (3, NULL, 'c', 1)")
    app.rows("SELECT * FROM erasure.plan(%s, 'ann')", app.scope)
    app.erase()

    assert app.table("notes", "id, body") == [(1, "7"), (2, "b")]


def test_callback_runs_as_the_role_that_registered_it(app, owners):
    owners.accounts.execute("""
        CREATE FUNCTION goodbye(text) RETURNS void LANGUAGE sql AS $$ INSERT INTO seen VALUES (current_user) $$;
        SELECT erasure.register_subject('users', 'sub', 'retain', callback => 'goodbye(text)')""")

    app.erase()

    assert app.column("TABLE seen") == [owners.roles["accounts"]]


def test_triggers_settings_do_not_outlive_the_erasure(app, owners):
    owners.plugin.execute("""
        CREATE FUNCTION change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN SET search_path = elsewhere; RETURN OLD; END $$;
        CREATE TRIGGER change AFTER DELETE ON notes FOR EACH ROW EXECUTE FUNCTION change()""")
    before = app.value("SHOW search_path")

    app.erase()

    assert app.value("SHOW search_path") == before


def test_operators_on_the_search_path_do_not_enter_the_sweep(app, owners):
    owners.plugin.execute("""
        CREATE FUNCTION never(int, int) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN false;
        CREATE OPERATOR = (FUNCTION = never, LEFTARG = int, RIGHTARG = int);
        CREATE FUNCTION unnest(int[]) RETURNS SETOF int LANGUAGE sql AS 'SELECT 2'""")
    owners.accounts.execute("SET search_path = public, pg_catalog")
    call(owners.accounts, "register_subject", "users", "sub", "retain")
    app.rule("notes", "user_id", "detach", "body = NULL", condition="body IS NOT NULL")

    erase(owners.accounts, "ann")

    assert (app.ids("cards"), app.table("notes", "id, user_id")) == ([2], [(1, None), (2, 2)])


def test_application_role_erases_tables_that_it_cannot_read(app, owners):
    backend = app.create_role("backend")
    app.call("grant_access", backend, "app")
    session = app.connect(backend)

    erase(session, "ann")

    assert app.ids("notes") == app.ids("cards") == [2]
    session.fails("42501", "SELECT erasure.set_rule('subject', 'notes', 'user_id', 'detach')")


def test_owner_that_revoked_its_own_privileges_gets_no_false_receipt(app, owners):
    app.execute(f"REVOKE ALL ON cards FROM {owners.roles['billing']}")

    attempt_erasure(app)

    assert app.count("erasure.receipts") == 0 or app.ids("cards") == [2]


@batch_modes
def test_deferred_trigger_that_a_trigger_sets_off_runs_as_its_owner(app, owners):
    owners.plugin.execute("""
        CREATE TABLE queue (id int);
        CREATE FUNCTION enqueue() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN SET CONSTRAINTS ALL DEFERRED; INSERT INTO queue VALUES (1); RETURN OLD; END $$;
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN INSERT INTO seen VALUES (current_user); RETURN NULL; END $$;
        CREATE TRIGGER enqueue AFTER DELETE ON notes FOR EACH ROW EXECUTE FUNCTION enqueue();
        CREATE CONSTRAINT TRIGGER note AFTER INSERT ON queue INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()""")

    attempt_erasure(app)

    assert set(app.column("TABLE seen")) <= {owners.roles["plugin"]}
