"""Standbys, promotion and logical subscribers."""

import pytest

from harness import ROOT, wait_until
from support import lived_in

FORUM = (ROOT / "examples/demo/schema.sql").read_text()
KEY = "replication-request-0001"

TENANTS = """
CREATE TABLE workspaces (id int PRIMARY KEY);
CREATE TABLE issues (id int PRIMARY KEY, workspace_id int NOT NULL REFERENCES workspaces ON DELETE CASCADE);
CREATE TABLE replies (id int PRIMARY KEY, issue_id int NOT NULL REFERENCES issues ON DELETE CASCADE);
CREATE INDEX ON issues (workspace_id);
CREATE INDEX ON replies (issue_id);
INSERT INTO workspaces VALUES (1), (2);
INSERT INTO issues SELECT id, 1 + id % 2 FROM generate_series(1, 4000) id;
INSERT INTO replies SELECT id, 1 + id % 4000 FROM generate_series(1, 20000) id;
"""


@pytest.fixture
def primary(new_cluster):
    db = new_cluster({"wal_level": "logical"}).create_database("app")
    db.execute(FORUM)
    db.execute("SELECT erasure.register_subject('users', 'sub', 'retain')")
    return db


def test_a_standby_checks_the_fence(primary):
    standby = primary.cluster.standby().database("app")
    reader = standby.connect()
    reader.execute(
        "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT erasure.reject_fenced_subject('user_alice')"
    )

    receipt = primary.value("SELECT erasure.erase_subject('user_alice', %s)", KEY)
    primary.cluster.wait_for_replay(standby.cluster)

    reader.fails("RE001", "SELECT erasure.reject_fenced_subject('user_alice')")
    assert standby.row("SELECT erasure.is_fenced('user_alice'), erasure.is_fenced('user_bob')") == (
        True,
        False,
    )
    assert standby.value("SELECT erasure.status('user_alice', %s)", receipt["operationId"]) == receipt
    assert standby.row("SELECT failed, blocked FROM erasure.health") == (0, 0)
    standby.fails("25006", "SELECT erasure.erase_subject('user_bob', 'replication-request-0002')")
    standby.fails("25006", "CALL erasure.run_due()")


def test_a_standby_learns_of_a_registration_made_later(new_cluster):
    primary = new_cluster().create_database("app")
    primary.execute(FORUM)
    standby = primary.cluster.standby().database("app")
    assert not standby.value("SELECT erasure.is_fenced('user_alice')")

    primary.execute("SELECT erasure.register_subject('users', 'sub', 'retain')")
    primary.execute("SELECT erasure.erase_subject('user_alice', %s)", KEY)
    primary.cluster.wait_for_replay(standby.cluster)

    assert standby.value("SELECT erasure.is_fenced('user_alice')")


def test_a_standby_without_the_key_says_so(primary):
    standby = primary.cluster.standby().database("app")
    (standby.cluster.secrets_dir / "hash_key").unlink()
    standby.fails("RE006", "SELECT erasure.is_fenced('user_alice')")


def test_a_promoted_standby_carries_on(new_cluster):
    primary = new_cluster().create_database("app")
    with lived_in.identity_provider() as provider:
        lived_in.populate(primary, provider)
        standby = primary.cluster.standby()
        primary.cluster.stop("immediate")
        standby.promote()
        lived_in.assert_carries_on(standby.database("app"), provider)


def test_a_standby_promoted_in_mid_purge_finishes_it(primary):
    primary.execute(TENANTS)
    primary.execute("""
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          IF current_setting('cluster_name') <> 'standby' THEN PERFORM pg_sleep(0.002); END IF;
          RETURN OLD;
        END $$;
        CREATE TRIGGER dawdle BEFORE DELETE ON replies FOR EACH ROW EXECUTE FUNCTION dawdle();
        SELECT erasure.register_workspace('workspaces', 'id')""")
    standby = primary.cluster.standby({"cluster_name": "standby"}).database("app")

    receipt = primary.value("SELECT erasure.delete_workspace('1', %s)", KEY)
    standby.wait_for("SELECT count(*) < 20000 FROM replies")
    primary.cluster.stop("immediate")
    assert standby.count("replies") > 10000
    standby.cluster.promote()

    lived_in.wait_for_status(standby, receipt, "completed")
    assert [standby.count(table) for table in ["workspaces", "issues", "replies"]] == [1, 2000, 10000]
    assert standby.value("SELECT rows_deleted FROM erasure.operations") == 12001
    standby.fails("RE005", "INSERT INTO workspaces VALUES (1)")


def test_a_logical_subscriber_receives_every_change(primary, new_cluster):
    tables = ["users", "posts", "comments", "workspaces", "issues", "replies"]
    primary.execute(TENANTS)
    primary.execute("SELECT erasure.register_workspace('workspaces', 'id')")
    primary.execute(f"CREATE PUBLICATION everything FOR TABLE {', '.join(tables)}")

    # No extension and no foreign keys here, so a row goes only if its own delete arrives.
    subscriber = new_cluster(preload=False).create_database(extension=False)
    subscriber.psql(primary.dump("--section=pre-data", *[f"--table={table}" for table in tables]))
    for table in tables:
        subscriber.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
    subscriber.execute("CREATE SUBSCRIPTION everything CONNECTION %s PUBLICATION everything", primary.dsn)
    subscriber.wait_for("SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel")

    primary.execute("SELECT erasure.erase_subject('user_alice', %s)", KEY)
    receipt = primary.value("SELECT erasure.delete_workspace('1', 'replication-request-0002')")
    lived_in.wait_for_status(primary, receipt, "completed")

    def contents(db):
        return [db.rows(f"SELECT * FROM {table} ORDER BY id") for table in tables]

    expected = contents(primary)
    assert [len(rows) for rows in expected] == [1, 1, 1, 1, 2000, 10000]
    wait_until(lambda: contents(subscriber) == expected)


def test_a_published_table_without_a_replica_identity_stops_the_erasure(primary):
    primary.execute("""
        CREATE TABLE visits (user_id int REFERENCES users ON DELETE CASCADE);
        CREATE INDEX ON visits (user_id);
        INSERT INTO visits VALUES (1);
        CREATE PUBLICATION visits FOR TABLE visits""")
    primary.fails("55000", "SELECT erasure.erase_subject('user_alice', %s)", KEY)
    assert primary.count("erasure.operations") == 0
