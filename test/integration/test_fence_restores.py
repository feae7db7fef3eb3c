"""Dumps, standbys, and the ledger that repeats erasures after a restore."""

import json

import psycopg
import pytest

from support.fence import (
    ERASE,
    TOMBSTONE,
    USERS,
    VISITS,
    WORKSPACES,
    erase,
    guarded_tables,
    is_fenced,
    ledger,
    replay,
    restored,
)

MAIL = """
    CREATE TABLE mail (recipient text);
    SELECT erasure.link('mail', 'recipient', 'users', 'email');
"""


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


@pytest.mark.parametrize("options", [[], ["--disable-triggers"]])
def test_rows_can_be_restored_after_the_schema(db, new_db, options):
    db.execute(USERS + TOMBSTONE)
    erase(db, "sub_ann")
    copy = restored(new_db, db.dump("--schema-only"))
    copy.psql(db.dump("--data-only", *options))
    assert copy.count("users") == 2
    copy.fails("RE001", "SET LOCAL session_replication_role = replica; INSERT INTO posts VALUES (1)")


def test_an_old_dump_of_one_table_does_not_bring_a_subject_back(db):
    db.execute(USERS + VISITS + "INSERT INTO visits VALUES ('sub_ann')")
    rows = db.dump("--data-only", "--table=visits")
    erase(db, "sub_ann")
    db.client("psql", "-X", "-q", input=rows)
    assert db.count("visits") == 0


def test_a_restore_without_the_registering_role_keeps_the_set_up(db, new_db):
    owner = db.create_role("migrator", "SUPERUSER")
    db.connect(owner).execute(f"""{USERS} {VISITS}
        CREATE TABLE notes (user_id int);
        SELECT erasure.link_by_name('user_id', 'users'), erasure.register_participant('notes', 'subject')""")
    db.execute(ERASE, "sub_ann")
    dump = db.dump("--no-owner", "--no-privileges")
    db.execute(f"ALTER ROLE {owner} RENAME TO {owner}_gone")
    try:
        assert db.value("SELECT registered_by::text FROM erasure.registrations") == f"{owner}_gone"
        copy = restored(new_db, dump)
    finally:
        db.execute(f"ALTER ROLE {owner}_gone RENAME TO {owner}")
    for row in ["users VALUES (3, 'sub_ann')", "visits VALUES ('sub_ann')", "notes VALUES (1)"]:
        copy.fails("RE001", f"INSERT INTO {row}")
    copy.fails("RE006", ERASE, "sub_bob", match="role that set it")
    assert copy.count("erasure.participants") == 1


def test_a_restore_without_a_linked_table_keeps_the_other_links(db, new_db):
    db.execute(USERS + VISITS + MAIL + "SELECT erasure.add_retention_policy('old', 'mail', 'false')")
    erase(db, "sub_ann")
    copy = restored(new_db, db.dump("--exclude-table=mail"))
    copy.fails("RE001", "INSERT INTO visits VALUES ('sub_ann')")
    copy.fails("RE006", ERASE, "sub_bob", match="public.mail was dropped")
    assert copy.column("SELECT relation FROM erasure.retention_policies") == ["public.mail"]
    copy.execute("SELECT erasure.drop_stale_rules()")
    erase(copy, "sub_bob")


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
    assert replay(copy, ledger(db)) == {"erased": 2, "fenced": 0, "blocked": []}


def test_an_empty_ledger_draws_a_warning(db):
    replay(db, [])
    assert db.notices[-1] == "WARNING: the ledger has no entries"


def test_an_oversized_ledger_is_refused(db):
    db.fails("54000", "SELECT erasure.replay_ledger(array_fill('{}'::jsonb, ARRAY[1000001]))")


def test_a_replay_deletes_no_account_that_the_erasure_left(plain_db):
    db = plain_db  # no worker, so the service is never called
    db.cluster.write_secret("ledger_token", "t" * 32)
    config = {"url": "http://127.0.0.1:9", "secret": "ledger_token", "allow_local_http": True}
    db.execute("SELECT erasure.add_service('idp', 'clerk', %s)", json.dumps(config))
    db.execute("""
        CREATE TABLE users (sub text PRIMARY KEY, guardian text REFERENCES users);
        INSERT INTO users VALUES ('sub_zed', NULL), ('sub_ann', NULL);
        SELECT erasure.register_subject('users', 'sub', identity => 'delete', provider => 'idp');
        SELECT erasure.set_rule('subject', 'users', 'guardian', 'delete')""")
    with db.connection.transaction(force_rollback=True):
        db.execute("UPDATE users SET guardian = 'sub_zed' WHERE sub = 'sub_ann'")
        operation = db.value(ERASE, "sub_zed")["operationId"]
        entries = ledger(db)

    # The second round replays the ledger of a database that was itself restored.
    for _ in range(2):
        with db.connection.transaction(force_rollback=True):
            assert replay(db, entries)["erased"] == 2
            assert db.column("SELECT key FROM erasure.jobs") == ["sub_zed"]
            assert db.value("SELECT erasure.status('sub_zed', %s)", operation)["status"] == "pending"
            entries = ledger(db)


def test_a_replayed_workspace_deletion_keeps_its_operation_id(db, new_db):
    db.execute(f"""{USERS} {WORKSPACES}
        ALTER TABLE users ADD workspace_id int REFERENCES workspaces;
        UPDATE users SET workspace_id = id;
        SELECT erasure.set_rule('workspace', 'users', 'workspace_id', 'delete')""")
    backup = db.dump()
    operation = db.value("SELECT erasure.delete_workspace('acme', 'idempotency-key-0001')")["operationId"]
    db.wait_for("SELECT erasure.workspace_state('acme') = 'deleted'")
    copy = restored(new_db, backup)
    replay(copy, ledger(db))
    assert (
        copy.value("SELECT scope FROM erasure.operations WHERE operation_id = %s", operation) == "workspace"
    )


def test_a_replay_reports_a_root_whose_key_changed_after_the_backup(db, new_db):
    db.execute(WORKSPACES)
    backup = db.dump()
    rename = "UPDATE workspaces SET slug = 'acme-corp' WHERE id = 1"
    db.execute(rename)
    receipt = db.value("SELECT erasure.delete_workspace('acme-corp', 'idempotency-key-0001')")

    copy = restored(new_db, backup)
    result = replay(copy, ledger(db))
    assert (result["erased"], result["fenced"]) == (0, 0)
    assert [entry["operationId"] for entry in result["blocked"]] == [receipt["operationId"]]
    copy.execute(rename)
    assert replay(copy, ledger(db)) == {"erased": 1, "fenced": 0, "blocked": []}


def test_an_error_in_a_replay_holds_no_row_value(db, new_db):
    db.execute(f"""{USERS}
        CREATE TABLE events AS SELECT 'sub_bob' AS sub, 'bob@example.invalid' AS version;
        SELECT erasure.link('events', 'sub', 'users', 'sub', 'version::int > 0')""")
    copy = restored(new_db, db.dump())
    db.execute("TRUNCATE events")
    erase(db, "sub_ann")
    with pytest.raises(psycopg.Error) as caught:
        replay(copy, ledger(db))
    assert (caught.value.sqlstate, "bob@" in str(caught.value)) == ("RE004", False)
