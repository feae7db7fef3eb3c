"""The background processes: many databases, commands that need one to themselves, copies and crashes."""

import random
import re
import threading
import time

import pytest

from harness import wait_until
from services.standin import HANG, Reply
from support.jobs import (
    Accounts,
    complete,
    create_workspaces,
    delete_workspace,
    health,
    reach,
    set_for_database,
    workers,
)
from support.lifecycle import delete


def hang(db, provider):
    provider.always = HANG
    erased = Accounts(db, provider, timeout_ms=120000).erase("user_ann")
    wait_until(lambda: provider.requests)
    provider.always = None
    return erased


def test_more_databases_than_workers_are_all_served(new_cluster, provider):
    cluster = new_cluster({"erasure.max_workers": 1})
    databases = [cluster.create_database() for _ in range(3)]
    operations = [(db, Accounts(db, provider).erase(db.name)) for db in databases]
    create_workspaces(databases[0], 10)
    operations.append((databases[0], delete_workspace(databases[0], 1)))
    for db, erased in operations:
        complete(db, erased)
    assert provider.accounts == set()


def test_an_idle_database_holds_no_worker_and_is_visited_when_a_job_falls_due(db):
    create_workspaces(db, 10, 10)
    db.wait_for("SELECT worker_alive FROM erasure.health")
    later = delete(db, 1, after="1 hour")
    wait_until(lambda: not workers(db))
    due = db.value("SELECT now() + '2 s'")
    soon = delete(db, 2, after="2 s")
    # The poll would come after a minute.
    wait_until(lambda: soon.status == "completed", timeout=45)
    assert soon["completed_at"] >= due
    assert (later.status, db.count("items")) == ("pending", 10)


def test_the_poll_finds_a_prepared_transactions_job(new_cluster, provider):
    db = new_cluster({"erasure.poll_interval": "300ms"}).create_database()
    accounts = Accounts(db, provider)
    session = db.connect()
    session.execute("BEGIN")
    erased = accounts.erase("user_ann", session)
    session.execute("PREPARE TRANSACTION 'erasure'")
    session.execute("COMMIT PREPARED 'erasure'")
    complete(db, erased)


def test_the_extension_is_dropped_and_created_during_a_hanging_call(db, provider):
    hang(db, provider)
    db.execute("SET statement_timeout = '20 s'; DROP EXTENSION erasure CASCADE; DROP TABLE users")
    db.execute("CREATE EXTENSION erasure")
    complete(db, Accounts(db, provider).erase("user_bob"))


@pytest.mark.parametrize(
    "command", ["DROP DATABASE {}", "DROP DATABASE {} WITH (FORCE)", "ALTER DATABASE {0} RENAME TO {0}_2"]
)
def test_an_owner_drops_or_renames_a_database_during_a_hanging_call(cluster, provider, command):
    db = cluster.create_database()
    owner = db.create_role("owner", "CREATEDB")
    db.execute(f"ALTER DATABASE {db.name} OWNER TO {owner}")
    hang(db, provider)
    pid = db.pid
    db.close()
    postgres = cluster.database("postgres")
    postgres.wait_for("SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = %s)", pid)
    with postgres.connect(owner) as session:
        session.execute(command.format(db.name))
        session.execute(f"DROP DATABASE IF EXISTS {db.name}_2")
    assert postgres.count("pg_database WHERE datname = %s", db.name) == 0


def test_a_refused_drop_stops_no_worker(db, provider):
    hang(db, provider)
    before = db.value("SELECT leased_by FROM erasure.jobs")
    with db.cluster.database("postgres").connect(db.create_role("stranger")) as stranger:
        stranger.fails("42501", f"DROP DATABASE {db.name}")
    assert before in workers(db)


def test_a_template_copy_calls_nothing_until_it_is_adopted(db, new_db, provider):
    erased = hang(db, provider)
    db.close()
    copy = new_db(extension=False, options=f"TEMPLATE {db.name}")
    complete(db, erased)
    reach(copy, erased, "blocked_reason LIKE 'service_not_adopted%%'")
    assert copy.value("SELECT erasure.probe('clerk')")["error"] == "service_not_adopted"
    assert len(provider.requests) == 2

    copy.execute("SELECT erasure.adopt_services()")
    complete(copy, erased)


def test_a_restored_copy_shows_its_jobs_as_blocked_at_once(db, new_db, provider):
    erased = hang(db, provider)
    copy = new_db(extension=False)
    copy.psql(db.dump(), "--single-transaction", "-f", "-")
    copy.wait_for("SELECT blocked_reason FROM erasure.operations WHERE operation_id = %s", erased, timeout=30)


@pytest.mark.parametrize("sessions", ["one", "one for each section"])
def test_no_purge_runs_until_a_restore_has_its_foreign_keys(db, new_db, sessions):
    set_for_database(db, purge_in_worker="off")
    create_workspaces(db, 50)
    deleted = delete_workspace(db, 1)
    copy = new_db(extension=False)
    loader = copy.connect()

    def load(script):
        loader.execute(re.sub(r"^\\.*", "", script, flags=re.M))
        copy.execute("CALL erasure.run_due()")
        assert (copy.count("workspaces"), copy.count("items")) == (1, 50)

    load(db.dump("--inserts", "--section=pre-data", "--section=data"))
    if sessions != "one":
        loader.close()
        copy.execute("CALL erasure.run_due()")
    unique_keys, alter, foreign_key = db.dump("--section=post-data").rpartition("ALTER TABLE ONLY")
    assert "FOREIGN KEY" in foreign_key
    load(unique_keys)
    assert "being restored" in copy.notices[-1]
    load(alter + foreign_key)
    loader.close()
    complete(copy, deleted)
    assert copy.count("items") == 0


def test_a_changed_secret_and_a_fast_shutdown_during_a_hanging_call(new_cluster, provider):
    cluster = new_cluster()
    db = cluster.create_database()
    hanging = hang(db, provider)

    provider.secret = "the-next-secret"
    cluster.write_secret(provider.secret_name(db), provider.secret)
    cluster.reload()
    complete(
        db, db.value("SELECT erasure.erase_subject('user_bob', 'idempotency-key-bob') ->> 'operationId'")
    )

    cluster.restart("fast")
    assert complete(db, hanging)["attempts"] == 2


def test_no_account_goes_before_an_asynchronous_commit_is_on_disk(new_cluster, provider):
    cluster = new_cluster({"synchronous_commit": "off", "wal_writer_delay": "10s"})
    db = cluster.create_database()
    hang(db, provider)
    cluster.restart("immediate")
    assert db.value("SELECT erasure.is_fenced('user_ann')")


def test_the_worker_is_the_victim_of_a_deadlock_that_it_closes(new_cluster, provider):
    db = new_cluster({"deadlock_timeout": "4s"}).create_database()
    accounts = Accounts(db, provider)
    gate, migration = db.connect(), db.connect()
    gate.execute("BEGIN; LOCK erasure.service_homes")
    erased = accounts.erase("user_ann")
    db.wait_for(
        "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'erasure accounts'"
        " AND wait_event = 'relation'"
    )
    migration.execute("BEGIN; LOCK erasure.receipts")
    locking = migration.background("LOCK erasure.service_settings")
    db.wait_until_blocked(migration)
    gate.execute("COMMIT")
    locking.result()
    migration.execute("COMMIT")
    complete(db, erased)


def test_a_stopped_launcher_comes_back(new_cluster, provider):
    db = new_cluster().create_database()
    erased = hang(db, provider)
    db.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'erasure launcher'"
    )
    complete(db, erased)
    assert health(db)["worker_alive"]


def test_crashes_and_a_flaky_provider_lose_no_operation(new_cluster, provider):
    chance, providers_chance = random.Random(4), random.Random(5)
    answering = threading.Event()
    cluster = new_cluster({"erasure.retry_delay": "5ms", "erasure.max_retry_delay": "50ms"})
    db = cluster.create_database()
    accounts = Accounts(db, provider, max_attempts=50, max_concurrency=16)
    subjects = [f"user_{number:05}" for number in range(10000)]
    accounts.sign_up(*subjects)

    def flaky(request):
        answering.wait(120)
        roll = providers_chance.random()
        if roll < 0.03:
            provider.answer(request)  # the account goes, and the answer is lost
        return Reply(500) if roll < 0.1 else None

    def assert_receipts_are_true():
        alive = list(provider.accounts)
        query = """SELECT s FROM unnest(%s::text[]) s WHERE erasure.is_fenced(s) AND s NOT IN (SELECT key FROM erasure.jobs)"""
        assert not set(db.column(query, alive)) & provider.accounts
        assert db.value("""SELECT (SELECT count(*) FROM erasure.receipts WHERE status <> 'completed')
                                  = (SELECT count(*) FROM erasure.jobs)""")

    provider.always = flaky
    erase = "SELECT count(erasure.erase_subject(s, 'idempotency-key-' || s)) FROM unnest(%s::text[]) s"
    for start in range(0, len(subjects), 2000):
        answering.clear()  # or the jobs could all end before their worker is found
        db.execute(erase, subjects[start : start + 1500])
        racing = db.connect().background(erase, subjects[start + 1500 : start + 2000])
        victim = db.wait_for("SELECT pid FROM erasure.jobs JOIN pg_stat_activity ON pid = leased_by")
        answering.set()
        time.sleep(chance.uniform(0, 0.3))
        if chance.random() < 0.3:
            cluster.restart("immediate")
        else:
            cluster.crash(victim)
        racing.exception()  # it committed or it did not
        assert_receipts_are_true()
        db.execute(erase, subjects[start + 1500 : start + 2000])

    db.wait_for("SELECT count(*) = 0 FROM erasure.jobs", timeout=120)
    assert db.count("erasure.receipts WHERE status = 'completed'") == len(subjects)
    assert provider.accounts == set()
