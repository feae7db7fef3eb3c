"""The filter in shared memory spares look-ups the index, and never hides a fence."""

import pytest

from support.fence import ERASE, USERS, erase, is_fenced

# The scans that a thousand look-ups of strangers take. One statement, so that nothing resets the counter.
INDEX_SCANS = """
    WITH before AS MATERIALIZED (SELECT pg_stat_get_xact_numscans('erasure.fences_pkey'::regclass) AS scans),
         looked AS MATERIALIZED (
           SELECT scans, count(*) FILTER (WHERE erasure.is_fenced('stranger ' || n)) AS fenced
           FROM before, generate_series(1, 1000) n GROUP BY scans)
    SELECT pg_stat_get_xact_numscans('erasure.fences_pkey'::regclass) - scans + 1000 * fenced FROM looked
"""


def await_filter(db):
    db.wait_for(f"SELECT ({INDEX_SCANS}) < 10")


@pytest.mark.parametrize("fences", [10, 20000], ids=["by a session", "by the worker"])
def test_fences_are_loaded_after_a_restart(new_cluster, fences):
    cluster = new_cluster()
    db = cluster.create_database()
    db.execute(USERS)
    subjects = f"FROM generate_series(1, {fences}) n"
    db.execute(f"SELECT erasure.erase_subject('gone ' || n, 'idempotency-key-' || n) {subjects}")
    cluster.restart("immediate")

    await_filter(db)

    assert db.value(f"SELECT bool_and(erasure.is_fenced('gone ' || n)) {subjects}")


def test_a_fence_that_is_copied_in_past_all_triggers_holds(new_cluster):
    source, target = new_cluster().create_database(), new_cluster()
    target.copy_secrets(source.cluster)
    db = target.create_database()
    for each in (source, db):
        each.execute(USERS)
    erase(source, "sub_ann")
    await_filter(db)

    rows = source.psql("COPY erasure.fences TO STDOUT")
    db.psql(f"SET session_replication_role = replica;\nCOPY erasure.fences FROM STDIN;\n{rows}\\.\n")

    assert is_fenced(db, "sub_ann")


def test_a_prepared_fence_holds_after_a_restart(new_cluster):
    cluster = new_cluster()
    db = cluster.create_database()
    db.execute(USERS)
    db.execute("BEGIN")
    db.execute(ERASE, "sub_ann")
    db.execute("PREPARE TRANSACTION 'erasure'")
    cluster.restart()
    await_filter(db)

    db.execute("COMMIT PREPARED 'erasure'")

    assert is_fenced(db, "sub_ann")


def test_a_table_that_is_emptied_and_rolled_back_is_not_taken_for_loaded(new_cluster):
    cluster = new_cluster()
    db = cluster.create_database()
    db.execute(USERS)
    erase(db, "sub_ann")
    # With no slot for a worker, only this session can load the filter.
    cluster.configure({"max_worker_processes": 0})
    cluster.restart()

    with db.connection.transaction(force_rollback=True):
        db.execute("TRUNCATE erasure.fences")
        assert not is_fenced(db, "sub_ann")

    assert is_fenced(db, "sub_ann")


def test_a_standby_and_its_promotion_see_fences_that_came_by_replay(new_cluster):
    primary = new_cluster()
    db = primary.create_database()
    db.execute(USERS)
    standby = primary.standby()
    replica = standby.database(db.name)
    assert not is_fenced(replica, "sub_ann")
    erase(db, "sub_ann")
    primary.wait_for_replay(standby)
    assert is_fenced(replica, "sub_ann")

    standby.promote()
    await_filter(replica)
    assert is_fenced(replica, "sub_ann")
