"""A table whose partitions live on two other servers, behind postgres_fdw."""

import re

import psycopg
import pytest

from support.lived_in import wait_for_status

KEY = "sharded-request-0001"
COLUMNS = "id int NOT NULL, user_id int, workspace_id int, body text"
ERASE = "SELECT erasure.erase_subject('user_1', %s)"


@pytest.fixture
def shards(new_cluster):
    made = [
        new_cluster({"log_statement": "all"}, preload=False).create_database(extension=False) for _ in "ab"
    ]
    for shard in made:
        shard.execute(f"CREATE TABLE events ({COLUMNS})")
    return made


@pytest.fixture
def hub(db, shards):
    db.execute(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE TABLE users (id int PRIMARY KEY, sub text NOT NULL UNIQUE);
        CREATE TABLE workspaces (id int PRIMARY KEY);
        CREATE TABLE events ({COLUMNS}) PARTITION BY HASH (id)""")
    for number, shard in enumerate(shards):
        db.execute(f"""
            CREATE SERVER shard_{number} FOREIGN DATA WRAPPER postgres_fdw
              OPTIONS (host '{shard.cluster.host}', port '{shard.cluster.port}', dbname '{shard.name}');
            CREATE USER MAPPING FOR postgres SERVER shard_{number} OPTIONS (user 'postgres');
            CREATE FOREIGN TABLE events_{number} PARTITION OF events
              FOR VALUES WITH (MODULUS 2, REMAINDER {number}) SERVER shard_{number} OPTIONS (table_name 'events')""")
    db.execute("""
        INSERT INTO users SELECT id, 'user_' || id FROM generate_series(1, 4) id;
        INSERT INTO workspaces SELECT generate_series(1, 3);
        INSERT INTO events SELECT id, 1 + id % 4, 1 + id % 3, 'text' FROM generate_series(1, 1200) id;
        SELECT erasure.register_subject('users', 'sub', 'retain');
        SELECT erasure.register_workspace('workspaces', 'id');
        SELECT erasure.link('events', 'user_id', 'users');
        SELECT erasure.link('events', 'workspace_id', 'workspaces')""")
    return db


def count(shards, condition):
    return sum(shard.count(f"events WHERE {condition}") for shard in shards)


def assert_keys_were_pushed_down(shards):
    for shard in shards:
        statements = re.findall(r"(?:FROM|UPDATE) public\.events\b.*", shard.cluster.log())
        assert statements
        assert [statement for statement in statements if "WHERE" not in statement] == []


def fail_at_commit(shard):
    shard.execute("""
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
        CREATE CONSTRAINT TRIGGER refuse AFTER DELETE ON events INITIALLY DEFERRED
          FOR EACH ROW EXECUTE FUNCTION refuse()""")
    return lambda: shard.execute("DROP TRIGGER refuse ON events")


def go_down(shard):
    shard.cluster.stop("immediate")
    return shard.cluster.start


def test_rows_in_shards_that_name_a_shared_value_block(hub, shards):
    hub.execute("""ALTER TABLE users ADD nickname text;
                   UPDATE users SET nickname = 'text' WHERE id < 3;
                   SELECT erasure.link('events', 'body', 'users', 'nickname')""")
    hub.fails("RE004", ERASE, KEY, match="holds too")
    assert count(shards, "true") == 1200


def test_erasure_reaches_both_shards(hub, shards):
    assert hub.value(ERASE, KEY)["status"] == "completed"

    assert (count(shards, "user_id = 1"), count(shards, "true")) == (0, 900)
    assert_keys_were_pushed_down(shards)
    hub.fails("RE001", "INSERT INTO events VALUES (1, 1, 1)")
    assert count(shards, "user_id = 1") == 0


def test_rules_apply_on_shards(hub, shards):
    hub.execute("SELECT erasure.set_rule('subject', 'events', 'user_id', 'detach', $$body = 'gone'$$)")
    hub.execute(ERASE, KEY)
    assert (count(shards, "user_id IS NULL AND body = 'gone'"), count(shards, "body = 'text'")) == (300, 900)


def test_purge_reaches_both_shards(hub, shards):
    wait_for_status(hub, hub.value("SELECT erasure.delete_workspace('1', %s)", KEY), "completed")

    assert (count(shards, "workspace_id = 1"), count(shards, "true")) == (0, 800)
    assert_keys_were_pushed_down(shards)
    hub.fails("RE005", "INSERT INTO events VALUES (1, 1, 1)")


@pytest.mark.parametrize("fault", [go_down, fail_at_commit])
def test_a_faulty_shard_yields_no_receipt(hub, shards, fault):
    mend = fault(shards[1])
    with pytest.raises(psycopg.Error):
        hub.execute(ERASE, KEY)
    assert (hub.count("erasure.operations"), hub.count("users")) == (0, 4)

    mend()
    assert hub.value(ERASE, KEY)["status"] == "completed"
    assert (count(shards, "user_id = 1"), count(shards, "true")) == (0, 900)


@pytest.mark.parametrize("fault", [go_down, fail_at_commit])
def test_a_faulty_shard_keeps_a_purge_from_completing(hub, shards, fault):
    mend = fault(shards[1])
    receipt = hub.value("SELECT erasure.delete_workspace('1', %s)", KEY)
    hub.wait_for("SELECT coalesce(last_error, blocked_reason) FROM erasure.operations")
    assert hub.value("SELECT status FROM erasure.operations") != "completed"

    mend()
    hub.execute("SELECT erasure.retry(%s)", receipt["operationId"])
    wait_for_status(hub, receipt, "completed")
    assert (count(shards, "workspace_id = 1"), count(shards, "true")) == (0, 800)


def test_a_writer_that_came_first_loses_its_row(hub, shards):
    writer, eraser = hub.connect(), hub.connect()
    writer.execute("BEGIN; INSERT INTO events VALUES (5000, 1, 1)")
    erasure = eraser.background(ERASE, KEY)
    hub.wait_until_blocked(eraser)
    writer.execute("COMMIT")

    assert erasure.result()["status"] == "completed"
    assert count(shards, "user_id = 1") == 0


def test_an_older_remote_snapshot_hides_no_row(hub, shards):
    """postgres_fdw reads a shard with one snapshot for the whole local transaction."""
    eraser = hub.connect()
    eraser.execute("BEGIN; SELECT count(*) FROM events")
    hub.execute("INSERT INTO events VALUES (5000, 1, 1)")

    try:
        eraser.execute(ERASE, KEY)
        eraser.execute("COMMIT")
    except psycopg.Error as error:
        assert error.sqlstate in ("40001", "25001")
        assert hub.count("erasure.operations") == 0
    else:
        assert count(shards, "user_id = 1") == 0


def test_a_row_that_a_shard_keeps_blocks_the_erasure(hub, shards):
    shards[0].execute("""
        CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
        CREATE TRIGGER keep BEFORE DELETE ON events FOR EACH ROW EXECUTE FUNCTION keep()""")
    hub.fails("RE004", ERASE, KEY)
    assert count(shards, "true") == 1200
