"""Dumps, copies and updates lose nothing, and a copy calls nobody until it is told to."""

import os
import re

import pytest

from harness import ROOT, wait_until
from support import lived_in

RELEASES = ROOT / "test/release/fixtures"
RELEASE_HASH_KEY = "the-key-of-the-release-fixtures-0123456789"
FIXTURE_SERVICE = (
    '{"url": "https://127.0.0.1:1", "realm": "app", "client_id": "eraser", "secret": "keycloak"}'
)


@pytest.fixture
def provider():
    with lived_in.identity_provider() as server:
        yield server


@pytest.fixture
def original(new_cluster, provider):
    db = new_cluster().create_database("app")
    lived_in.populate(db, provider)
    return db


@pytest.fixture
def elsewhere(new_cluster):
    return new_cluster(initdb=True).create_database("app", extension=False)


def assert_waits_for_adoption(copy, provider):
    provider.wait_until_hung_up()
    provider.always = None
    calls = len(provider.requests)
    pending = lived_in.erase(copy, "pending")["operationId"]

    def is_blocked():
        copy.execute("CALL erasure.run_due()")
        return copy.value("SELECT blocked_reason FROM erasure.operations WHERE operation_id = %s", pending)

    wait_until(is_blocked)
    assert lived_in.erase(copy, "pending")["status"] == "pending"
    assert (len(provider.requests), "pending" in provider.accounts) == (calls, True)
    copy.execute("SELECT erasure.adopt_services()")


@pytest.mark.parametrize(
    "options", [["--jobs=4"], ["--single-transaction"], None], ids=["parallel", "one-transaction", "plain"]
)
def test_dump_and_restore(original, elsewhere, provider, tmp_path, options):
    before = lived_in.stored_state(original)
    original.dump("-f", tmp_path / "dump", *(["--format=directory"] if options else []))
    original.cluster.stop()
    elsewhere.cluster.copy_secrets(original.cluster)

    if options:
        elsewhere.client("pg_restore", "--exit-on-error", "-d", "app", *options, tmp_path / "dump")
    else:
        elsewhere.psql((tmp_path / "dump").read_text())

    assert lived_in.stored_state(elsewhere) == before
    assert_waits_for_adoption(elsewhere, provider)
    lived_in.assert_carries_on(elsewhere, provider)


def test_no_foreign_key_constrains_the_order_of_a_parallel_restore(db):
    assert db.column("SELECT conname FROM pg_constraint WHERE contype = 'f'") == []


def test_template_copy(original, provider):
    original.close()
    copy = original.cluster.create_database("copy", extension=False, options="TEMPLATE app")
    original.cluster.drop_database(original)

    assert_waits_for_adoption(copy, provider)
    lived_in.assert_carries_on(copy, provider)


def test_restore_without_the_key_lets_nobody_back_in(original, elsewhere):
    elsewhere.psql(original.dump())
    elsewhere.fails("RE006", "INSERT INTO users VALUES (9, 'completed')")
    elsewhere.fails("RE006", "SELECT erasure.is_fenced('completed')")


def test_schema_only_copy_needs_no_key(original, elsewhere):
    (elsewhere.cluster.secrets_dir / "hash_key").unlink()
    elsewhere.psql(original.dump("--schema-only"))

    elsewhere.execute("INSERT INTO users VALUES (1, 'completed'); INSERT INTO events VALUES ('completed', 5)")
    elsewhere.fails("RE006", "SELECT erasure.erase_subject('completed', %s)", lived_in.key("completed"))


def test_reset_state_makes_a_staging_copy_usable_with_its_own_key(original, elsewhere, provider):
    elsewhere.psql(original.dump())
    original.cluster.stop()
    provider.wait_until_hung_up()
    calls = len(provider.requests)

    elsewhere.execute("SELECT erasure.reset_state('app')")

    assert elsewhere.count("erasure.jobs") == 0
    elsewhere.execute("INSERT INTO users VALUES (9, 'completed')")
    receipt = lived_in.erase(elsewhere, "later")
    elsewhere.fails("RE001", "INSERT INTO events VALUES ('later', 5)")
    elsewhere.wait_for(
        "SELECT blocked_reason FROM erasure.operations WHERE operation_id = %s", receipt["operationId"]
    )
    assert len(provider.requests) == calls


def test_every_table_is_dumped_or_says_why_not(db):
    undumped = db.column("""
        SELECT relname FROM pg_class, pg_extension
        WHERE extname = 'erasure' AND relnamespace = extnamespace AND relkind IN ('r', 'p', 'S')
          AND pg_class.oid <> ALL (extconfig) ORDER BY 1""")
    # Both describe the original database, which a restored copy is not.
    assert undumped == ["cron_schedules", "service_homes"]


def test_this_version_has_a_fixture(db, new_cluster, provider):
    """With ACCEPT=1, writes it."""
    fixture = RELEASES / (db.value("SELECT extversion FROM pg_extension WHERE extname = 'erasure'") + ".sql")
    if os.environ.get("ACCEPT"):
        cluster = new_cluster()
        cluster.write_secret("hash_key", RELEASE_HASH_KEY)
        source = cluster.create_database("app")
        lived_in.populate(source, provider)
        source.execute("SELECT erasure.add_service('keycloak', 'keycloak', %s)", FIXTURE_SERVICE)
        dump = re.sub(r"^(--|\\(un)?restrict |$).*\n", "", source.dump("--no-owner"), flags=re.M)
        fixture.write_text(dump.replace("CREATE SCHEMA erasure;\n", ""))
    assert fixture.exists()


@pytest.mark.parametrize("version", sorted(path.stem for path in RELEASES.glob("*.sql")))
def test_a_released_version_updates(db, new_cluster, provider, version):
    cluster = new_cluster()
    cluster.write_secret("hash_key", RELEASE_HASH_KEY)
    old = cluster.create_database("app", extension=False)
    old.execute("CREATE EXTENSION erasure VERSION %s", version)
    old.psql((RELEASES / f"{version}.sql").read_text())

    old.execute("ALTER EXTENSION erasure UPDATE")

    members = """SELECT pg_describe_object(classid, objid, 0) FROM pg_depend, pg_extension
                 WHERE deptype = 'e' AND refobjid = pg_extension.oid AND extname = 'erasure' ORDER BY 1"""
    assert old.column(members) == db.column(members)
    provider.add_to(old)
    old.execute("SELECT erasure.adopt_services()")
    lived_in.assert_carries_on(old, provider)
