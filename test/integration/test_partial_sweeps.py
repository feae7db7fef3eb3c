"""Resets, batches and retention policies come to rows by one edge, and still heed the rules on the others."""

import pytest

from harness import raises
from support.lifecycle import add_store, delete, reset, scripted_participant, set_answer

BILLING = """
    CREATE TABLE workspaces (id int PRIMARY KEY);
    CREATE TABLE customers (id int PRIMARY KEY, workspace_id int REFERENCES workspaces ON DELETE CASCADE);
    CREATE TABLE invoices (
      id int, workspace_id int REFERENCES workspaces ON DELETE CASCADE,
      customer_id int REFERENCES customers ON DELETE CASCADE, is_paid boolean DEFAULT true);
    INSERT INTO workspaces VALUES (1), (2);
    INSERT INTO customers VALUES (1, 1), (2, 2);
    INSERT INTO invoices VALUES (1, 1, 1), (2, 2, 2);
    SELECT erasure.register_workspace('workspaces', 'id');
"""
either_key = pytest.mark.parametrize("key", ["workspace_id", "customer_id"])


def restrict_unpaid(app, key):
    app.execute(BILLING)
    app.call("set_rule", "workspace", "invoices", key, "restrict", condition="NOT is_paid")


@either_key
def test_a_row_that_comes_to_be_restricted_halts_a_purge(app, key):
    restrict_unpaid(app, key)
    scripted_participant(app.db, "billing", "wait")
    operation = delete(app.db, "1")
    assert operation.run() == "pending"
    app.execute("UPDATE invoices SET is_paid = false")
    set_answer(app.db, "billing", "done")
    operation.run_until(lambda: operation["blocked_reason"] or operation.status != "pending")
    assert app.ids("invoices") == [1, 2]
    assert "restricts" in operation["blocked_reason"]

    app.execute("UPDATE invoices SET is_paid = true WHERE id = 1")
    operation.finish()
    assert app.ids("invoices") == [2]


@either_key
@pytest.mark.parametrize("cleared", ["invoices", "customers"])
def test_a_reset_that_would_take_a_restricted_row_is_refused(app, key, cleared):
    restrict_unpaid(app, key)
    app.call("register_participant", "billing")
    app.call("add_table_resource", "billing", cleared, "clear")
    app.execute("UPDATE invoices SET is_paid = false")
    with raises("RE004", "restricts"):
        reset(app.db, "1")

    app.execute("UPDATE invoices SET is_paid = true WHERE id = 1")
    reset(app.db, "1").finish()
    assert app.ids("invoices") == [2]


@pytest.mark.parametrize("order", [("audit", "invoices"), ("invoices", "audit")])
def test_a_reset_clears_the_copies_that_its_triggers_make(app, order):
    app.execute(BILLING + "CREATE TABLE audit (workspace_id int REFERENCES workspaces ON DELETE CASCADE)")
    app.trigger("invoices", "AFTER DELETE", "INSERT INTO audit VALUES (OLD.workspace_id); RETURN OLD")
    for table in order:
        app.call("register_participant", table)
        app.call("add_table_resource", table, table, "clear")
    reset(app.db, "1").finish()
    assert (app.ids("invoices"), app.count("audit")) == ([2], 0)


@pytest.mark.parametrize("app", ["whole", "workspace"], indirect=True)
def test_a_retention_policy_keeps_the_linked_rows_that_a_rule_keeps(app):
    app.setup("""
        CREATE TABLE sessions (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        INSERT INTO sessions VALUES (1, 1), (2, 2);
        CREATE TABLE clicks AS SELECT id, id AS session_id FROM sessions;
        CREATE TABLE payments AS TABLE clicks;
        CREATE TABLE rooms AS SELECT ARRAY[1, 2] AS session_ids""")
    for table, key in [("clicks", "session_id"), ("payments", "session_id"), ("rooms", "session_ids")]:
        app.link(table, key, "sessions")
    app.rule("payments", "session_id", "retain", legal_basis="tax")
    app.rule("rooms", "session_ids", "detach")
    app.call("add_retention_policy", "old", "sessions", "id = 1")
    app.execute("CALL erasure.run_due()")
    assert app.ids("sessions") == app.ids("clicks") == [2]
    assert (app.ids("payments"), app.table("rooms")) == ([1, 2], [([2],)])


def test_a_retention_policy_leaves_rows_to_the_holder_of_their_value_who_stays(app):
    app.setup("""
        CREATE TABLE invitations (id int PRIMARY KEY, email text UNIQUE);
        INSERT INTO invitations VALUES (1, 'ann@example.test'), (2, 'nobody@example.test');
        CREATE TABLE mail AS SELECT id, email AS recipient FROM invitations""")
    app.link("mail", "recipient", "users", "email")
    app.link("mail", "recipient", "invitations", "email")
    app.call("add_retention_policy", "old", "invitations", "true")
    app.execute("CALL erasure.run_due()")
    assert (app.ids("invitations"), app.ids("mail")) == ([], [1])


def test_a_stale_rule_does_not_stop_a_retention_policy_that_reaches_no_link(app):
    app.setup("CREATE TABLE orders (user_id int, street text); CREATE TABLE sessions AS SELECT 1 AS id")
    app.link("orders", "user_id")
    app.rule("orders", "user_id", "detach", "street = NULL")
    app.call("add_retention_policy", "old", "sessions", "true")
    app.execute("ALTER TABLE orders DROP street")
    app.execute("CALL erasure.run_due()")
    assert app.ids("sessions") == []


def test_a_reset_can_clear_the_rows_that_restrict_a_parent_which_it_keeps(app):
    app.execute(BILLING)
    app.call("set_rule", "workspace", "invoices", "customer_id", "restrict")
    app.call("register_participant", "billing")
    app.call("add_table_resource", "billing", "invoices", "clear")
    reset(app.db, "1").finish()
    assert (app.ids("invoices"), app.ids("customers")) == ([2], [1, 2])


def test_a_reset_clears_a_store_that_comes_after_its_tables(app, store):
    app.execute(BILLING)
    app.call("register_participant", "billing")
    app.call("add_table_resource", "billing", "invoices", "clear")
    app.call("register_participant", "exports", after="{billing}")
    add_store(app.db, "exports", store.add_to(app.db), "clear", bucket="files", prefix="exports/{id}/")
    store.objects = {"exports/1/a", "exports/2/a"}
    reset(app.db, "1").finish()
    assert store.objects == {"exports/2/a"}


def test_a_reset_takes_the_rows_that_had_to_wait_though_its_last_participant_is_dropped(app):
    app.execute(BILLING)
    app.call(
        "set_rule", "workspace", "invoices", "customer_id", "delete", condition="EXISTS (TABLE invoices)"
    )
    app.call("register_participant", "billing")
    app.call("add_table_resource", "billing", "invoices", "clear")
    scripted_participant(app.db, "crm", "wait")
    app.call("add_table_resource", "crm", "customers", "clear")
    operation = reset(app.db, "1")
    assert operation.run() == "pending"
    app.call("drop_participant", "crm")
    operation.finish()
    assert (app.ids("invoices"), app.ids("customers")) == ([2], [1, 2])


def test_a_reset_takes_rows_below_a_link_to_an_expression_in_batches(app):
    app.execute(f"""{BILLING}
        ALTER TABLE customers ADD email text;
        UPDATE customers SET email = 'Customer ' || id;
        CREATE TABLE mail AS SELECT 'customer ' || 1 + n % 2 AS recipient FROM generate_series(1, 200) n;
        CREATE TABLE transactions (id xid8);
        SET erasure.batch_time = '5ms'""")
    note = "PERFORM pg_sleep(0.001); INSERT INTO transactions VALUES (pg_current_xact_id()); RETURN OLD"
    app.trigger("mail", "BEFORE DELETE", note)
    app.link("mail", "recipient", "customers", "lower(email)")
    app.call("register_participant", "mail")
    app.call("add_table_resource", "mail", "mail", "clear")
    reset(app.db, "1").finish()
    assert app.column("SELECT DISTINCT recipient FROM mail") == ["customer 2"]
    assert app.value("SELECT count(DISTINCT id) FROM transactions") > 1
