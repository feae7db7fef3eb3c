"""Dumps, standbys, and the ledger that repeats erasures after a restore."""

import json

import pytest

from support.fence import ERASE, USERS, VISITS, WORKSPACES, erase, guarded_tables, is_fenced

MAIL = """
    CREATE TABLE mail (recipient text);
    SELECT erasure.link('mail', 'recipient', 'users', 'email');
"""


def restored(new_db, dump):
    copy = new_db(extension=False)
    copy.psql(dump)
    return copy


def ledger(db, since=None):
    return db.column("SELECT erasure.export_ledger(%s)", since)


def replay(db, entries):
    return db.value("SELECT erasure.replay_ledger(%s::jsonb[])", [json.dumps(entry) for entry in entries])


def test_a_dump_holds_no_subject(db):
    db.execute(USERS + MAIL)
    erase(db, "sub_ann", "idempotency-key-0001")
    db.execute("SELECT erasure.place_hold('subject', 'sub_held', 'a court order')")
    text = db.dump() + json.dumps(ledger(db))
    assert "sub_bob" in text
    for secret in [
        "sub_ann",
        "ann@",
        "sub_held",
        "idempotency-key",
        (db.cluster.secrets_dir / "hash_key").read_text(),
    ]:
        assert secret not in text
        assert secret.encode().hex() not in text


def test_a_parallel_restore_brings_back_retained_rows_and_guards(db, new_db):
    db.execute(f"""{USERS}
        CREATE TABLE invoices (id int PRIMARY KEY, sub text) PARTITION BY HASH (id);
        CREATE TABLE invoices_0 PARTITION OF invoices FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE invoices_1 PARTITION OF invoices FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO invoices SELECT n, 'sub_ann' FROM generate_series(1, 1000) n;
        SELECT erasure.link('invoices', 'sub', 'users', 'sub');
        SELECT erasure.set_rule('subject', 'invoices', 'sub', 'retain', legal_basis => 'tax')""")
    erase(db, "sub_ann")
    folder = db.cluster.installation.new_directory("dump-") / "archive"
    db.dump("-Fd", "-f", folder)
    copy = new_db(extension=False)
    copy.client("pg_restore", "--exit-on-error", "-j", "3", "-d", copy.name, folder)
    assert copy.count("invoices") == 1000
    assert guarded_tables(copy) == {"users", "invoices_0", "invoices_1"}
    copy.fails("RE001", "INSERT INTO invoices VALUES (0, 'sub_ann')")


def test_a_schema_only_copy_needs_no_key(db, new_db):
    db.execute(USERS + VISITS)
    copy = restored(new_db, db.dump("--schema-only"))
    copy.execute("SET erasure.secrets_dir = '/nonexistent'")
    copy.execute("INSERT INTO visits VALUES ('sub_ann'); SELECT erasure.guard_subject('sub_ann')")
    copy.fails("RE006", ERASE, "sub_ann")


def test_a_standby_checks_fences(new_cluster):
    primary = new_cluster()
    db = primary.create_database()
    db.execute(USERS)
    standby = primary.standby()
    reader = standby.database(db.name)
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    reader.execute(
        "SELECT erasure.guard_subject('sub_ann'), erasure.guard_subject(n) FROM generate_series(1, 300) n"
    )
    erase(db, "sub_ann")
    primary.wait_for_replay(standby)
    assert is_fenced(reader, "sub_ann")
    reader.fails("RE001", "SELECT erasure.guard_subject('sub_ann')")
    reader.execute("ROLLBACK")
    reader.fails("RE001", "SELECT erasure.reject_fenced_subject('sub_ann')")
    reader.fails("25006", ERASE, "sub_bob")


def test_replay_erases_and_fences_again(db, new_db):
    db.execute(USERS + VISITS + MAIL + WORKSPACES)
    db.execute("INSERT INTO visits VALUES ('sub_ann'), ('sub_bob'), ('sub_rootless')")
    backup = db.dump()
    db.execute("INSERT INTO users VALUES (3, 'sub_late', 'late@example.invalid')")
    receipt = erase(db, "sub_ann")
    erase(db, "sub_late")
    erase(db, "sub_rootless")
    db.execute("SELECT erasure.delete_workspace('acme', 'idempotency-key-0001')")

    copy = restored(new_db, backup)
    assert replay(copy, ledger(db) * 2) == {"erased": 3, "fenced": 1, "blocked": []}
    assert copy.column("SELECT sub FROM users UNION ALL SELECT sub FROM visits") == ["sub_bob", "sub_bob"]
    assert copy.value("SELECT erasure.status('sub_ann', %s)", receipt["operationId"])["status"] == "completed"
    for row in [
        "visits VALUES ('sub_ann')",
        "visits VALUES ('sub_late')",
        "mail VALUES ('late@example.invalid')",
    ]:
        copy.fails("RE001", f"INSERT INTO {row}")
    copy.wait_for("SELECT erasure.workspace_state('acme') = 'deleted'")
    assert copy.column("SELECT workspace_id FROM projects") == [2]
    assert replay(copy, ledger(db)) == {"erased": 0, "fenced": 0, "blocked": []}


def test_since_selects_newer_entries(db):
    db.execute(USERS)
    erase(db, "sub_ann")
    since = db.value("SELECT clock_timestamp()")
    receipt = erase(db, "sub_bob")
    assert [entry["operationId"] for entry in ledger(db, since)] == [receipt["operationId"]]


def test_a_blocked_subject_does_not_stop_the_rest(db, new_db):
    db.execute(USERS)
    hold = db.value("SELECT erasure.place_hold('subject', 'sub_ann', 'a court order')")
    backup = db.dump()
    db.execute("SELECT erasure.release_hold(%s)", hold)
    receipt = erase(db, "sub_ann")
    erase(db, "sub_bob")

    copy = restored(new_db, backup)
    result = replay(copy, ledger(db))
    assert (result["erased"], [entry["operationId"] for entry in result["blocked"]]) == (
        1,
        [receipt["operationId"]],
    )
    copy.execute("SELECT erasure.release_hold(%s)", hold)
    assert replay(copy, ledger(db))["erased"] == 1
    assert copy.count("users") == 0


@pytest.mark.parametrize(("backup_at", "address"), [(0, []), (1, []), (2, ["new"])])
def test_replay_honours_a_lifted_fence(db, new_db, backup_at, address):
    db.execute(USERS)
    backups = [db.dump()]
    erase(db, "sub_ann")
    entries = ledger(db)
    backups.append(db.dump())
    db.execute(
        "SELECT erasure.lift_fence('sub_ann', 'came back'); INSERT INTO users VALUES (3, 'sub_ann', 'new')"
    )
    backups.append(db.dump())

    copy = restored(new_db, backups[backup_at])
    replay(copy, entries + ledger(db))
    replay(copy, entries)
    assert copy.column("SELECT email FROM users WHERE sub = 'sub_ann'") == address
    assert not is_fenced(copy, "sub_ann")


def test_a_ledger_under_another_key_is_refused(db, new_db):
    db.execute(USERS)
    backup = db.dump()
    erase(db, "sub_ann")
    db.cluster.write_secret("hash_key_ledger", "k" * 32)
    db.execute("SELECT erasure.rotate_hash_key('hash_key_ledger')")
    erase(db, "sub_bob")

    copy = restored(new_db, backup)
    entries = [json.dumps(entry) for entry in ledger(db)]
    copy.fails("RE006", "SELECT erasure.replay_ledger(%s::jsonb[])", entries, match="rotate_hash_key")
    assert copy.count("users") == 2
    copy.execute("SELECT erasure.rotate_hash_key('hash_key_ledger')")
    assert replay(copy, ledger(db))["erased"] == 2


def test_an_oversized_ledger_is_refused(db):
    db.fails("54000", "SELECT erasure.replay_ledger(array_fill('{}'::jsonb, ARRAY[1000001]))")
