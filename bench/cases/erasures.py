"""erase_subject, from five rows to a million."""

from collections.abc import Iterator

from harness import Database

from ..datasets import SIZES, Size, Tracker
from ..results import Result, at_most, race
from ..server import Setup
from ..trials import KEY, OURS, Case, Contender, Run, compete, pgbench, register_users, statement

erase_user = statement("SELECT erasure.erase_subject('user_1', %s)", KEY)
delete_user = statement("DELETE FROM users WHERE sub = 'user_1'")


def large(run: Run) -> Iterator[Result]:
    contenders = [
        Contender(OURS, erase_user, [register_users]),
        Contender("CASCADE", delete_user),
        Contender("hand-ordered SQL", statement("CALL erase_by_hand('user_1')")),
    ]
    yield race(f"Erase a subject with {run.size.of(1_000_000):,} rows", compete(run, contenders, rounds=3), 3)


# Planned on an empty table, the application's look-up would scan it as it grows.
add_app_receipts = statement("""
    INSERT INTO app_receipts SELECT gen_random_uuid(), sha256(int8send(n)), sha256(int8send(-n)), '{}'
    FROM generate_series(1, 20000) n;
    ANALYZE app_receipts""")
add_our_receipts = statement(
    "SELECT count(erasure.erase_subject('gone' || n, %s || n)) FROM generate_series(1, 20000) n", KEY
)


def one_after_another(run: Run, title: str, count: int, after: int) -> Result:
    # baselines.sql gives the application as many earlier fences.
    setup = [register_users, add_our_receipts]
    contenders = [
        Contender(OURS, lambda database: pgbench(database, "erase_subject", count, n=after), setup),
        Contender(
            "the application's SQL",
            lambda database: pgbench(database, "erase_from_the_app", count, n=after),
            [add_app_receipts],
        ),
    ]
    return race(
        title, compete(run, contenders, rounds=3, unit="µs"), 2, f"{count:,} erasures through pgbench"
    )


def ordinary(run: Run) -> Iterator[Result]:
    yield one_after_another(run, "Erase an ordinary subject (about 350 rows)", run.size.of(2000), after=0)


def with_small_accounts(size: Size) -> Tracker:
    return Tracker.sized(SIZES["tenth"], small_accounts=size.of(5000))


def five_rows(run: Run) -> Iterator[Result]:
    yield one_after_another(run, "Erase a subject with five rows", run.size.of(5000), after=100_000)


def unindexed(run: Run) -> Iterator[Result]:
    drop_index = statement("DROP INDEX reactions_comment_id_idx")
    scans: dict[str, int] = {}

    def contender(label: str, work: Setup, *setup: Setup) -> Contender:
        def count_scans(database: Database) -> None:
            with database.connection.transaction():
                work(database)
                scans[label] = database.value("SELECT pg_stat_get_xact_numscans('reactions'::regclass)")

        return Contender(label, count_scans, [drop_index, *setup])

    contenders = [contender(OURS, erase_user, register_users), contender("CASCADE", delete_user)]
    yield race("Erase an ordinary subject across an unindexed key", compete(run, contenders, rounds=1), 8)
    note = f"CASCADE makes {scans['CASCADE']}; the comments are reached by two keys"
    yield Result("Scans of the table with the unindexed key", scans[OURS], at_most(2, "scans"), note=note)


CASES = [
    Case("erase", lambda size: Tracker.sized(size, prolific=True), large),
    Case("erase-ordinary", Tracker.sized, ordinary),
    Case("erase-five-rows", with_small_accounts, five_rows),
    Case("erase-unindexed", Tracker.sized, unindexed),
]
