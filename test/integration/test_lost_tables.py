"""Rows take their objects along also when users' code removes them a table at a time."""

import pytest

from support.lifecycle import delete, erase
from support.stores import by_keys, set_up

UPLOADS = """
CREATE SCHEMA one;
CREATE TABLE uploads (workspace_id bigint REFERENCES workspaces ON DELETE CASCADE, path text)
  PARTITION BY LIST (workspace_id);
CREATE TABLE one.uploads PARTITION OF uploads FOR VALUES IN (1) PARTITION BY HASH (path);
CREATE TABLE one.leaf (path text, workspace_id bigint);
ALTER TABLE one.uploads ATTACH PARTITION one.leaf FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE others PARTITION OF uploads DEFAULT;
CREATE INDEX ON uploads (path);
INSERT INTO uploads VALUES (1, 'own'), (1, 'shared'), (1, NULL), (10, 'shared'), (10, 'theirs');
"""


@pytest.fixture
def app(plain_db, store):
    set_up(plain_db, store).execute(UPLOADS)
    store.objects = {"own", "shared", "theirs"}
    return plain_db


def add_purge_function(db, body):
    db.execute(f"""
        CREATE OR REPLACE FUNCTION tidy(key text, operation text, batch_size int) RETURNS text
          LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN 'done'; END $$;
        SELECT erasure.register_participant('tracker', purge => 'tidy(text, text, int)')""")


@pytest.mark.parametrize(
    ("source", "statement"),
    [
        ("path", "TRUNCATE one.leaf"),
        ("lower(uploads.path)", "TRUNCATE one.uploads"),
        ("ARRAY[path]", "DROP TABLE one.leaf"),
        ("path", "DROP TABLE one.uploads"),
        ("path", "DROP SCHEMA one CASCADE"),
        ("path", "DROP TABLE one.uploads; CREATE TABLE fresh PARTITION OF uploads FOR VALUES IN (1)"),
        (
            "path",
            "SET constraint_exclusion = on; ALTER TABLE one.uploads DETACH PARTITION one.leaf; DROP TABLE one.leaf",
        ),
        ("path", "ALTER TABLE uploads DETACH PARTITION one.uploads; DROP TABLE one.uploads"),
        (
            "path",
            """ALTER TABLE uploads DETACH PARTITION one.uploads; DELETE FROM one.uploads;
               ALTER TABLE uploads ATTACH PARTITION one.uploads FOR VALUES IN (1)""",
        ),
    ],
)
def test_a_purge_function_takes_the_objects_of_a_partition(app, store, source, statement):
    by_keys(app, source=f"uploads.{source}")
    add_purge_function(app, statement)
    assert delete(app, 1).finish().line("keys_from")["processed"] == 1
    assert store.objects == {"shared", "theirs"}


def test_a_dropped_partition_gives_up_toasted_keys_and_more_than_a_chunk(app, store):
    by_keys(app, source="uploads.left(path, 4)")
    app.execute("""
        DROP INDEX uploads_path_idx;
        ALTER TABLE one.leaf ALTER path SET STORAGE EXTERNAL;
        INSERT INTO uploads SELECT 1, 'many' FROM generate_series(1, 5001);
        INSERT INTO uploads VALUES (1, 'long' || repeat('x', 10000))""")
    store.objects = {"many", "long", "thei"}
    add_purge_function(app, "DROP TABLE one.leaf")
    delete(app, 1).finish()
    assert store.objects == {"thei"}


def test_a_truncation_that_is_rolled_back_takes_no_object(app, store):
    by_keys(app, source="uploads.path")
    add_purge_function(
        app,
        """TRUNCATE one.leaf;
           BEGIN ALTER TABLE uploads DETACH PARTITION others; TRUNCATE others; RAISE 'undo';
           EXCEPTION WHEN raise_exception THEN NULL; END""",
    )
    delete(app, 1).finish()
    assert store.objects == {"shared", "theirs"}


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("ALTER TABLE uploads DETACH PARTITION others", "public.others"),
        (
            """ALTER TABLE one.leaf DISABLE TRIGGER USER; DELETE FROM one.leaf;
               ALTER TABLE one.leaf ENABLE TRIGGER USER""",
            "guard trigger",
        ),
    ],
)
def test_a_function_that_would_hide_keys_is_blocked_until_it_is_mended(app, store, statement, reason):
    by_keys(app, source="uploads.path")
    add_purge_function(app, statement)
    operation = delete(app, 1)
    operation.run_until(lambda: operation["blocked_reason"] or operation.status != "pending")
    assert reason in operation["blocked_reason"]
    assert app.count("uploads") == 5 and len(store.objects) == 3
    add_purge_function(app, "NULL")
    operation.finish()
    assert store.objects == {"shared", "theirs"}


@pytest.mark.parametrize(
    "set_off",
    [
        """CREATE FUNCTION goodbye(text) RETURNS void LANGUAGE sql AS 'TRUNCATE one.leaf';
           SELECT erasure.register_subject('users', 'sub', 'retain', callback => 'goodbye(text)')""",
        """CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DROP TABLE one.leaf; RETURN NULL; END';
           CREATE TRIGGER tidy AFTER DELETE ON users FOR EACH ROW EXECUTE FUNCTION tidy()""",
    ],
    ids=["callback", "trigger"],
)
def test_an_erasure_takes_the_objects_of_a_partition(app, store, set_off):
    by_keys(app, source="uploads.path")
    app.execute(set_off)
    erase(app, "sub_ann").finish()
    assert store.objects == {"shared", "theirs"}


def test_a_truncation_that_cascades_takes_the_objects_below(app, store):
    by_keys(app)
    app.execute("INSERT INTO files (issue_id, object_key) VALUES (1, 'own')")
    add_purge_function(app, "TRUNCATE projects CASCADE")
    delete(app, 1).finish()
    assert store.objects == {"shared", "theirs"}
