"""Published schemas of real products. Hand-written SQL, rolled back, says what must be left."""

import pytest

from schemas import contents, dangling_keys, difference, fill, load, read_tables
from schemas.app import call
from schemas.erasing import Blocked, advance, erase, start, stops


def after(db, script):
    with db.connection.transaction(force_rollback=True):
        db.execute(script)
        return contents(db)


def erase_in(db, mode, key):
    if mode == "whole":
        erase(db, key)
    else:
        assert advance(db, start(db, "subject", key))


modes = pytest.mark.parametrize("mode", ["whole", "batches"])


@pytest.fixture
def pagila(plain_db, shared):
    load(plain_db, shared, "pagila")
    return plain_db


@modes
def test_pagila_customer_is_erased(pagila, mode):
    keyless = "payment_p2022_07"
    assert pagila.count("pg_constraint WHERE contype = 'f' AND conrelid = %s::regclass", keyless) == 0
    assert pagila.count(f"{keyless} WHERE customer_id = 7") > 0
    expected = after(
        pagila,
        """DELETE FROM payment WHERE customer_id = 7 OR rental_id IN (SELECT rental_id FROM rental WHERE customer_id = 7);
           DELETE FROM rental WHERE customer_id = 7;
           DELETE FROM customer WHERE customer_id = 7""",
    )
    call(pagila, "register_subject", "customer", "customer_id", "retain")
    with pytest.raises(Blocked, match="rental"):
        erase(pagila, "7")

    call(pagila, "register_subject", "customer", "customer_id", "retain", undecided="delete")
    erase_in(pagila, mode, "7")

    assert difference(expected, contents(pagila)) == {}
    pagila.fails("RE001", "INSERT INTO payment VALUES (DEFAULT, 7, 1, 1, 1, '2022-07-15')")


@modes
def test_pagila_customer_is_anonymized_and_their_payments_retained(pagila, mode):
    blank = "first_name = '', last_name = '', email = NULL, address_id = 1"
    pagila.execute("ALTER TABLE customer DISABLE TRIGGER last_updated")
    shared_address = "address_id IN (SELECT address_id FROM staff UNION SELECT address_id FROM store)"
    shares = pagila.value(f"SELECT min(customer_id) FROM customer WHERE {shared_address}")
    lives_alone = pagila.value(f"SELECT min(customer_id) FROM customer WHERE NOT {shared_address}")
    address = pagila.value("SELECT address_id FROM customer WHERE customer_id = %s", lives_alone)
    expected = after(
        pagila,
        f"""UPDATE customer SET {blank} WHERE customer_id IN ({lives_alone}, {shares});
            DELETE FROM address WHERE address_id = {address}""",
    )
    call(pagila, "register_subject", "customer", "customer_id", "retain")
    call(pagila, "set_rule", "subject", "customer", None, "anonymize", blank)
    call(pagila, "set_rule", "subject", "customer", "address_id", "delete_orphaned_parent")
    for table in ["rental", "payment"]:
        call(pagila, "set_rule", "subject", table, "customer_id", "retain", legal_basis="Tax records")

    erase_in(pagila, mode, str(lives_alone))
    erase_in(pagila, mode, str(shares))

    assert difference(expected, contents(pagila)) == {}
    pagila.fails("RE001", "UPDATE customer SET first_name = 'Back' WHERE customer_id = %s", lives_alone)
    pagila.execute("UPDATE rental SET return_date = now() WHERE customer_id = %s", lives_alone)


@modes
def test_hexpm_user_is_erased_and_the_audit_log_blanked(plain_db, shared, mode):
    db = plain_db
    load(db, shared, "hexpm")
    fill(db, "users", owners=5, rows=30, mixing=20)
    blank = "user_data = NULL, key_data = NULL, remote_ip = NULL, user_agent = NULL, params = '{}'"
    assert db.count("audit_logs WHERE user_id = 2 AND user_data IS NOT NULL") > 0
    # DELETE alone fails here: several SET NULL keys meet on rows that this transaction has written.
    expected = after(
        db,
        f"""UPDATE audit_logs SET {blank}, user_id = NULL WHERE user_id = 2;
            DELETE FROM keys WHERE user_id = 2;
            DELETE FROM oauth_tokens WHERE user_id = 2;
            DELETE FROM users WHERE id = 2""",
    )
    call(db, "register_subject", "users", "username", "retain")
    call(db, "set_rule", "subject", "audit_logs", "user_id", "detach", blank)

    erase_in(db, mode, db.value("SELECT username FROM users WHERE id = 2"))

    assert difference(expected, contents(db)) == {}


def test_lago_organization_is_purged(plain_db, shared):
    db = plain_db
    load(db, shared, "lago")
    fill(db, "organizations", owners=3, rows=12)
    doomed = db.value("SELECT id::text FROM organizations ORDER BY id LIMIT 1")
    tables = read_tables(db)
    own = [name for name, table in tables.items() if "organization_id" in table.columns]
    # The other tables belong to an organization through their parents, if at all.
    below = [(table, key) for table in tables.values() if table.name not in own for key in table.references]
    script = [
        "SET LOCAL session_replication_role = replica",
        f"DELETE FROM organizations WHERE id = '{doomed}'",
        *(f"DELETE FROM {name} WHERE organization_id = '{doomed}'" for name in own),
        *(f"DELETE FROM {table.name} c WHERE {key.dangles()}" for table, key in below * 3),
    ]
    expected = after(db, ";".join(script))
    assert len(difference(expected, contents(db))) > 120
    call(db, "register_workspace", "organizations", "id", undecided="delete")
    call(db, "link_by_name", "organization_id", "organizations")
    planned = db.value("SELECT sum(rows) FROM erasure.plan('workspace', %s) WHERE action = 'delete'", doomed)

    operation = start(db, "workspace", doomed)
    for _ in stops(db, operation, 150):
        assert dangling_keys(db, tables) == []

    assert difference(expected, contents(db)) == {}
    assert db.value("SELECT rows_deleted FROM erasure.operations") == planned
