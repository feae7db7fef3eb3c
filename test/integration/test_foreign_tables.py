"""Foreign tables whose server has partitions, keys and triggers of its own."""

import pytest

from schemas.app import App
from services.standin_s3 import ObjectStore
from support.lifecycle import add_store, erase

EVENTS = """
    CREATE TABLE events (id int, user_id int, payload jsonb, body text) PARTITION BY LIST (id);
    CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
    CREATE TABLE events_2 PARTITION OF events FOR VALUES IN (2);
    INSERT INTO events VALUES (1, 1, '{"user": 1}', 'of ann'), (2, 2, '{"user": 2}', 'of bob');
"""
ORDERS = """
    CREATE TABLE orders (id int PRIMARY KEY, user_id int, buyer_id int, state text DEFAULT 'paid', street text DEFAULT 'a');
    INSERT INTO orders VALUES (1, 1, 1), (2, 2, 2);
"""


@pytest.fixture(params=["whole", "batches"])
def app(request, plain_db, new_db):
    """app.remote(script, *tables) runs the script on the other server, and makes foreign tables."""
    app, other = App(plain_db, request.param), new_db(extension=False)
    app.setup(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER other FOREIGN DATA WRAPPER postgres_fdw
          OPTIONS (host '{other.cluster.host}', port '{other.cluster.port}', dbname '{other.name}');
        CREATE USER MAPPING FOR postgres SERVER other OPTIONS (user 'postgres')""")

    def remote(script, *tables):
        other.execute(script)
        app.execute(
            f"IMPORT FOREIGN SCHEMA public LIMIT TO ({', '.join(tables)}) FROM SERVER other INTO public"
        )

    app.remote = remote
    return app


def test_changes_to_a_remote_partitioned_table_stay_with_their_rows(app):
    app.remote(EVENTS, "events")
    app.link("events", "user_id", "users", "id")
    app.execute("UPDATE events SET body = 'edited' WHERE user_id = 1")
    app.rule("events", "user_id", "detach", "body = NULL")
    app.erase()
    assert app.table("events", "id, user_id, body") == [(1, None, None), (2, 2, "of bob")]


def test_a_change_by_address_is_refused_where_addresses_repeat(app):
    app.remote(EVENTS, "events", "events_1", "events_2")
    app.link("events", "payload ->> 'user'")
    app.blocked("cannot be sent to its server whole")
    assert app.ids("events") == [1, 2]

    app.call("drop_link", "events", "payload ->> 'user'")
    for partition in ["events_1", "events_2"]:
        app.link(partition, "payload ->> 'user'")
    app.execute("UPDATE erasure.jobs SET run_at = now()")
    app.erase()
    assert app.ids("events") == [2]


@pytest.mark.parametrize("on_delete", ["CASCADE", "NO ACTION"])
def test_children_are_read_and_deleted_before_their_parents(app, on_delete):
    app.remote(
        f"""{ORDERS}
        CREATE TABLE items (id int PRIMARY KEY, order_id int REFERENCES orders ON DELETE {on_delete}, kit_id int);
        INSERT INTO items VALUES (1, 1, 3), (2, 2, 2), (3, NULL, 1)""",
        "orders",
        "items",
    )
    app.execute("CREATE TABLE engravings AS SELECT id, id AS item_id FROM items")
    app.link("orders", "user_id")
    app.link("items", "order_id", "orders", "id")
    app.link("items", "kit_id", "items", "id")
    app.link("engravings", "item_id", "items", "id")
    operation = app.erase()
    assert app.ids("orders") == app.ids("items") == app.ids("engravings") == [2]
    assert app.value("SELECT rows_deleted FROM erasure.operations WHERE operation_id = %s", operation) == 6


@pytest.mark.parametrize("on_delete", ["SET NULL", "NO ACTION"])
def test_children_that_stay_are_changed_before_their_parents_go(app, on_delete):
    app.remote(
        f"""{ORDERS}
        CREATE TABLE parcels (id int, order_id int REFERENCES orders ON DELETE {on_delete}, street text);
        INSERT INTO parcels VALUES (1, 1, 'of ann'), (2, 2, 'of bob')""",
        "orders",
        "parcels",
    )
    app.link("orders", "user_id")
    app.link("parcels", "order_id", "orders", "id")
    app.rule("parcels", "order_id", "detach", "street = NULL")
    app.erase()
    assert app.table("parcels") == [(1, None, None), (2, 2, "of bob")]


def test_a_row_that_its_server_keeps_blocks_beside_a_rule_that_keeps_others(app):
    app.remote(
        f"""{ORDERS}
        CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER keep BEFORE DELETE ON orders FOR EACH ROW EXECUTE FUNCTION keep()""",
        "orders",
    )
    app.link("orders", "user_id")
    app.rule("orders", "user_id", "retain", condition="state = 'billed'", legal_basis="tax")
    app.blocked("kept rows of public.orders")


def test_a_condition_cannot_read_a_table_that_the_erasure_changes(app):
    app.remote(ORDERS, "orders")
    app.execute("CREATE TABLE taxed AS SELECT 'paid' AS state")
    app.link("orders", "user_id")
    has_email = "EXISTS (SELECT FROM users WHERE users.id = user_id AND email IS NOT NULL)"
    app.rule("orders", "user_id", "retain", condition=has_email, legal_basis="tax")
    app.blocked("reads tables that the erasure changes")

    app.rule("orders", "user_id", "retain", condition="state IN (TABLE taxed)", legal_basis="tax")
    app.erase()
    assert app.ids("orders") == [1, 2]


def test_a_rule_cannot_assign_what_its_condition_reads(app):
    app.remote(ORDERS, "orders")
    app.link("orders", "user_id")
    app.rule("orders", "user_id", "anonymize", "state = 'erased'", condition="state = 'paid'")
    app.blocked("has yet to read")

    app.rule("orders", "user_id", "detach", "state = 'erased'", condition="state = 'paid'")
    app.erase()
    assert app.table("orders", "id, user_id, state") == [(1, None, "erased"), (2, 2, "paid")]


def test_a_rule_that_clears_another_links_key_makes_its_assignments_too(app):
    app.remote(ORDERS, "orders")
    app.link("orders", "user_id")
    app.link("orders", "buyer_id")
    app.rule("orders", "user_id", "detach", "buyer_id = NULL")
    app.rule("orders", "buyer_id", "detach", "street = NULL")
    app.blocked("has yet to read")

    app.rule("orders", "user_id", "detach", "buyer_id = NULL, street = NULL")
    app.erase()
    assert app.table("orders", "id, buyer_id, street") == [(1, None, None), (2, 2, "a")]


def test_objects_go_with_foreign_rows_and_users_code_cannot_hide_them(app):
    app.remote(EVENTS, "events")
    app.link("events", "user_id")
    app.call("register_participant", "files", "subject")
    with ObjectStore() as store:
        store.objects = {"of ann", "of bob"}
        add_store(app.db, "files", store.add_to(app.db), bucket="files", keys_from="events.body")
        app.setup(
            "CREATE FUNCTION tidy(text) RETURNS void LANGUAGE sql AS 'DELETE FROM events WHERE user_id = 1'",
            callback="tidy(text)",
        )
        app.blocked("changes foreign table public.events")

        app.setup()
        erase(app.db, "ann", in_batches=app.mode == "batches").finish()
        assert (store.objects, app.ids("events")) == ({"of bob"}, [2])
