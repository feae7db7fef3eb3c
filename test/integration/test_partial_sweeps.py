"""Resets, batches and retention policies come to rows by one edge, and still heed the rules on the others."""

import pytest

from harness import raises
from support.lifecycle import delete, reset, scripted_participant, set_answer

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
