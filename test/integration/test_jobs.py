"""An account's deletion: completion, retries, failure, blocks and the calls that wait for it."""

import itertools
import json
import threading

import pytest
from psycopg.types.json import Jsonb

from harness import wait_until
from services.standin import HANG, Provider, Reply
from support.jobs import Accounts, complete, health, new_key, operation, reach, set_for_database, stop_workers

SUBJECT = "user_2abcSECRET"


def outcomes(db, operation_id):
    return db.value("SELECT outcomes FROM erasure.receipts WHERE operation_id = %s", operation_id)


def test_completion_leaves_the_subject_in_no_table_and_no_log(db, provider):
    set_for_database(db, retry_delay="10ms")
    provider.script(Reply(500, f"no luck with {SUBJECT}"))
    erased = Accounts(db, provider).erase(SUBJECT)

    assert complete(db, erased)["attempts"] == 2
    assert provider.accounts == set()
    assert db.count("erasure.jobs") == 0
    assert [(item["service"], item["outcome"]) for item in outcomes(db, erased)] == [("clerk", "deleted")]
    assert SUBJECT not in db.dump()
    assert SUBJECT not in db.cluster.log()
    assert f"{erased} will be retried: http_500" in db.cluster.log()


def test_an_account_that_was_gone_is_recorded_as_that(db, provider):
    Accounts(db, provider)
    erased = db.value("SELECT erasure.erase_subject(%s, %s)", SUBJECT, new_key())["operationId"]
    assert db.value("SELECT erasure.wait_for(%s)", erased)["status"] == "completed"
    assert outcomes(db, erased)[0]["outcome"] == "already_absent"


def test_nothing_is_called_before_the_commit_or_after_a_rollback(db, provider):
    accounts = Accounts(db, provider)
    session = db.connect()
    session.execute("BEGIN")
    undone = accounts.erase("undone", session)
    assert session.value("SELECT erasure.wait_for(%s)", undone)["status"] == "pending"
    assert "not_committed" in session.notices[-1]
    complete(db, accounts.erase("first"))
    session.execute("ROLLBACK")
    complete(db, accounts.erase("second"))
    assert provider.accounts == {"undone"}


def test_a_job_that_commits_after_later_ones_is_found(db, provider):
    accounts = Accounts(db, provider)
    session = db.connect()
    session.execute("BEGIN")
    late = accounts.erase("late", session)
    complete(db, accounts.erase("prompt"))
    session.execute("COMMIT")
    assert db.value("SELECT erasure.wait_for(%s)", late)["status"] == "completed"


def test_an_operation_completes_with_its_last_job(db, provider):
    provider.add_to(db)
    db.execute("""
        CREATE TABLE users (id int PRIMARY KEY);
        CREATE TABLE logins (uid text PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
        INSERT INTO users VALUES (1);
        INSERT INTO logins VALUES ('one', 1), ('two', 1), ('three', 1);
        SELECT erasure.register_subject('users', 'id', 'delete', 'clerk', subject_from => 'logins.uid')""")
    provider.accounts.update({"one", "two", "three"})
    provider.always = lambda request: Reply(403) if request.path.endswith("two") else None
    erased = db.value("SELECT erasure.erase_subject('one', %s)", new_key())["operationId"]
    db.wait_for("SELECT array_agg(status) = '{failed}' FROM erasure.jobs")
    assert operation(db, erased)["status"] == "failed"

    provider.always = None
    db.execute("SELECT erasure.retry(%s)", erased)
    complete(db, erased)
    assert (provider.accounts, len(outcomes(db, erased))) == (set(), 3)
    assert db.count("erasure.find_operations('subject', 'three')") == 1


def test_retries_back_off_with_jitter_up_to_a_ceiling(plain_db, provider):
    db = plain_db
    db.execute("SET erasure.retry_delay = '1h'; SET erasure.max_retry_delay = '4h'")
    provider.always = Reply(503)
    Accounts(db, provider).erase_many(30)
    for full_wait in [1, 2, 4, 4]:
        db.execute("CALL erasure.run_due()")
        waits = db.column("SELECT extract(epoch FROM run_at - now())::float / 3600 FROM erasure.jobs")
        assert all(full_wait / 2 - 0.05 < wait <= full_wait for wait in waits)
        assert max(waits) - min(waits) > full_wait / 8
        db.execute("UPDATE erasure.jobs SET run_at = now()")
    assert len(provider.requests) == 30 * 4


@pytest.mark.parametrize(("status", "attempts"), [(429, 0), (503, 1)])
def test_a_wait_header_is_honoured(plain_db, provider, status, attempts):
    provider.always = Reply(status, headers={"retry-after": 600})
    erased = Accounts(plain_db, provider).erase(SUBJECT)
    plain_db.execute("CALL erasure.run_due()")
    assert plain_db.value("SELECT run_at > now() + '9 min' FROM erasure.jobs")
    assert operation(plain_db, erased)["attempts"] == attempts


def test_throttling_alone_never_fails_a_job(db, provider):
    provider.script(*[Reply(429, headers={"retry-after": 1})] * 2)
    complete(db, Accounts(db, provider, max_attempts=1).erase(SUBJECT))
    assert len(provider.requests) == 3


def test_max_per_second_and_max_concurrency_hold(plain_db, provider):
    provider.delay = 0.02
    Accounts(plain_db, provider, max_per_second=40, max_concurrency=2).erase_many(60)
    start = plain_db.value("SELECT clock_timestamp()")
    plain_db.execute("CALL erasure.run_due()")
    assert provider.accounts == set()
    assert (plain_db.value("SELECT clock_timestamp()") - start).total_seconds() > 58 / 40
    assert provider.most_at_once <= 2


def test_a_hanging_provider_starves_no_other(db, provider):
    provider.always = HANG
    accounts = Accounts(db, provider, timeout_ms=120000)
    accounts.erase_many(200)
    wait_until(lambda: len(provider.requests) == 32)
    with Provider("workos", {SUBJECT}) as other:
        db.execute("SELECT erasure.register_subject('users', 'sub', 'delete', %s)", other.add_to(db))
        complete(db, accounts.erase(SUBJECT))
        assert other.accounts == set()


@pytest.mark.parametrize(
    ("reply", "error", "attempts"),
    [(Reply(403), "http_403", 1), (Reply(502), "http_502", 3), (HANG, "timeout", 3)],
)
def test_a_failed_operation_keeps_its_job_and_its_fence(db, provider, reply, error, attempts):
    set_for_database(db, retry_delay="10ms")
    provider.always = reply
    erased = Accounts(db, provider, max_attempts=3, timeout_ms=300 if reply is HANG else 10000).erase(SUBJECT)

    failed = reach(db, erased, "status = 'failed'")
    assert (failed["last_error"].split(":")[0], failed["attempts"]) == (error, attempts)
    assert db.value("SELECT erasure.is_fenced(%s)", SUBJECT)
    assert db.value("SELECT erasure.status(%s, %s)", SUBJECT, erased)["status"] == "failed"
    assert (health(db)["failed"], health(db)["oldest_pending"]) == (1, None)
    db.fails("55000", "DELETE FROM erasure.jobs", match="cannot be deleted")
    assert f"{erased} failed: {error}" in db.cluster.log()


def test_a_last_attempt_that_outlives_its_lease_fails(db, provider):
    provider.always = HANG
    erased = Accounts(db, provider, max_attempts=1, timeout_ms=120000).erase(SUBJECT)
    wait_until(lambda: provider.requests)
    stop_workers(db)
    assert reach(db, erased, "status = 'failed'")["last_error"].startswith("lease_expired")
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    "how", ["SELECT erasure.retry('{}')", "UPDATE erasure.jobs SET status = 'pending', attempts = 0"]
)
def test_an_admin_retries_a_failed_job(db, provider, how):
    provider.script(Reply(401))
    provider.always = Reply(401)
    erased = Accounts(db, provider).erase(SUBJECT)
    reach(db, erased, "status = 'failed'")
    provider.always = None

    role = db.create_role("operator")
    db.execute("SELECT erasure.grant_access(%s, 'admin')", role)
    admin = db.connect(role)
    admin.execute("BEGIN")
    admin.execute(how.format(erased))
    assert admin.value("SELECT status FROM erasure.operations") == "pending"
    admin.execute("COMMIT")
    assert db.value("SELECT erasure.wait_for(%s)", erased)["status"] == "completed"


def test_resolve_is_recorded_as_done_by_hand(db, provider):
    provider.always = Reply(403)
    erased = Accounts(db, provider).erase(SUBJECT)
    reach(db, erased, "status = 'failed'")
    db.fails("22023", "SELECT erasure.resolve(%s, %s)", erased, f"removed {SUBJECT.upper()}", match="subject")
    db.fails("22023", "SELECT erasure.resolve(%s, ' ')", erased)

    reason = 'ticket "4711", in the dashboard'
    receipt = db.value("SELECT erasure.resolve(%s, %s)", erased, reason)
    assert receipt["status"] == "completed"
    assert [(item["outcome"], item["reason"]) for item in outcomes(db, erased)] == [
        ("resolved_by_hand", reason)
    ]
    db.fails("55000", "SELECT erasure.resolve(%s, 'again')", erased)
    assert db.value("SELECT erasure.retry(%s)", erased) == receipt


def test_a_missing_secret_blocks_until_it_appears(db, provider):
    erased = Accounts(db, provider, max_attempts=1, write_secret=False).erase(SUBJECT)
    blocked = reach(db, erased, "blocked_reason LIKE 'secret_missing%%'")
    assert (blocked["status"], blocked["attempts"], health(db)["blocked"]) == ("pending", 0, 1)
    db.cluster.write_secret(provider.secret_name(db), provider.secret + "\n")
    complete(db, erased)


def test_wait_for_returns_after_the_first_attempt_with_a_warning(db, provider):
    set_for_database(db, retry_delay="1h")
    provider.always = Reply(503)
    erased = Accounts(db, provider).erase(SUBJECT)
    receipt = db.value("SELECT erasure.wait_for(%s, '1 h')", erased)
    assert receipt == {"status": "pending", "operationId": erased}
    assert db.notices[-1] == f"WARNING: erasure operation {erased} is still pending: http_503"
    assert db.value("SELECT erasure.http_status(%s)", json.dumps(receipt)) == 202


def test_wait_for_sees_the_completion_from_an_old_snapshot(plain_db, provider):
    erased = Accounts(plain_db, provider).erase(SUBJECT)
    waiter = plain_db.connect()
    waiter.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1")
    receipt = waiter.background("SELECT erasure.wait_for(%s)", erased)
    plain_db.execute("CALL erasure.run_due()")
    assert receipt.result()["status"] == "completed"


@pytest.mark.parametrize("database", ["db", "plain_db"])
def test_erase_and_wait(request, provider, database):
    db = request.getfixturevalue(database)
    accounts = Accounts(db, provider)
    accounts.sign_up(SUBJECT, "other")
    role = db.create_role("backend")
    db.execute("SELECT erasure.grant_access(%s, 'app')", role)
    backend = db.connect(role)
    call = "CALL erasure.erase_subject_and_wait(%s, %s)"

    key = new_key()
    receipt = backend.value(call, SUBJECT, key)
    assert (receipt["status"], provider.accounts) == ("completed", {"other"})
    assert backend.value(call, SUBJECT, key) == receipt

    backend.execute("BEGIN")
    backend.fails("2D000", call, "other", new_key(), match="transaction block")
    backend.execute("ROLLBACK")

    db.execute(
        "SELECT erasure.register_subject('users', 'sub', 'delete', 'clerk', inline_timeout => '200 ms')"
    )
    provider.always = HANG
    receipt = backend.value(call, "other", new_key())
    assert receipt["status"] == "pending"
    assert backend.notices[-1].endswith(f"{receipt['operationId']} is still pending: timeout")


def test_erase_and_wait_runs_no_other_operation(plain_db, provider):
    accounts = Accounts(plain_db, provider)
    accounts.erase("earlier")
    accounts.sign_up(SUBJECT)
    plain_db.execute("CALL erasure.erase_subject_and_wait(%s, %s)", SUBJECT, new_key())
    assert provider.accounts == {"earlier"}


def test_a_subject_reaches_the_provider_as_utf8(new_db):
    db = new_db(options="ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with Provider("webhook") as hook:
        complete(db, Accounts(db, hook).erase("zoë"))
        assert hook.accounts == set()


def test_the_worker_and_run_due_never_hold_the_same_job(db, provider):
    provider.delay = 0.005
    all_hold_jobs = threading.Event()
    provider.always = lambda _: None if all_hold_jobs.wait(120) else HANG
    subjects = Accounts(db, provider, max_concurrency=4, timeout_ms=120000).erase_many(1200)
    runs = [db.connect().background("CALL erasure.run_due('4 min')") for _ in range(2)]
    db.wait_for("SELECT count(DISTINCT leased_by) = 3 FROM erasure.jobs")
    all_hold_jobs.set()
    db.wait_for("SELECT count(*) = 0 FROM erasure.jobs")
    for run in runs:
        run.result()
    assert sorted(request.path.rpartition("/")[2] for request in provider.requests) == subjects
    assert db.count("erasure.receipts WHERE status = 'completed' AND attempts = 1") == len(subjects)


def test_status_hides_what_is_not_the_subjects_own(db, provider):
    accounts = Accounts(db, provider)
    erased = {subject: accounts.erase(subject) for subject in ["ann", "bob"]}
    for subject, owner in itertools.product(erased, repeat=2):
        receipt = db.value("SELECT erasure.status(%s, %s)", subject, erased[owner])
        assert (receipt is not None) == (subject == owner)


def test_add_service_adopts_only_a_new_address_in_a_copy(plain_db, provider):
    Accounts(plain_db, provider).erase("ann")
    copy = plain_db.cluster.create_database(extension=False)
    try:
        copy.psql(plain_db.dump(), "--single-transaction", "-f", "-")
        url = copy.value("SELECT config ->> 'url' FROM erasure.services")
        for change, adopted in [({}, False), ({"url": "https://127.0.0.1:1"}, True), ({"url": url}, False)]:
            copy.execute(
                "SELECT erasure.add_service(name, kind, config || %s) FROM erasure.services", Jsonb(change)
            )
            assert copy.value("SELECT adopted FROM erasure.services") == adopted
        copy.execute("CALL erasure.run_due()")
        assert provider.accounts == {"ann"}

        copy.execute("SELECT erasure.adopt_services()")
        copy.execute("SELECT erasure.add_service(name, kind, config) FROM erasure.services")
        copy.execute("CALL erasure.run_due()")
        assert provider.accounts == set()
    finally:
        plain_db.cluster.drop_database(copy)
