"""delete_workspace by the worker: its speed, and what it does to everybody else."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Database

from ..datasets import SIZES, Size, Tracker
from ..meter import Sample
from ..results import Measurement, Result, at_least, at_most, race
from ..trials import (
    OURS,
    Case,
    Contender,
    Run,
    await_completion,
    compete,
    delete_workspace,
    pgbench_arguments,
    poll,
    register_workspaces,
    statement,
)

cascade = statement("DELETE FROM workspaces WHERE id = 1")


class Purge:
    """Purges a workspace, and remembers the longest transaction of all its runs."""

    def __init__(self, workspace: Callable[[Database], object] = lambda _: 1) -> None:
        self.workspace = workspace
        self.longest = 0.0

    def __call__(self, database: Database) -> None:
        operation = delete_workspace(database, self.workspace(database))
        self.longest = max(self.longest, await_completion(database, operation))

    def bounded(self, title: str) -> Result:
        assert self.longest > 0, "no transaction of the worker showed in pg_stat_activity"
        return Result(title, self.longest * 1000, at_most(250, "ms"))


def large(run: Run) -> Iterator[Result]:
    purge = Purge()
    contenders = [
        Contender(OURS, purge, [register_workspaces]),
        Contender("CASCADE", cascade),
        Contender("hand-ordered SQL", statement("CALL purge_by_hand(1)")),
        Contender("LIMIT loop", statement("CALL purge_in_a_loop(1)")),
    ]
    yield race(
        f"Purge a workspace with {run.size.of(1_000_000):,} rows", compete(run, contenders, rounds=3), 3
    )
    yield purge.bounded("Longest transaction of that purge")


def with_a_crowded_issue(size: Size) -> Tracker:
    return Tracker.sized(SIZES["tiny"], crowd=size.of(1_000_000))


def skewed(run: Run) -> Iterator[Result]:
    purge = Purge()
    contenders = [Contender(OURS, purge, [register_workspaces]), Contender("CASCADE", cascade)]
    title = f"Purge a workspace where one row has {run.size.of(1_000_000):,} children"
    yield race(title, compete(run, contenders, rounds=1), 1)
    yield purge.bounded("Longest transaction of that purge")


def queued(run: Run) -> Iterator[Result]:
    add_small_workspace = statement("""
        INSERT INTO workspaces VALUES (9, 'small');
        INSERT INTO projects VALUES (-1, 9, 'small');
        INSERT INTO issues SELECT -g, -1, 0, NULL, 'small' FROM generate_series(1, 20) g;
        INSERT INTO comments SELECT -g, -1 - g % 20, 0, 'small' FROM generate_series(1, 80) g""")
    with run.server.trial(add_small_workspace, register_workspaces) as database:
        # Three large ones, so that waiting for their end could not meet the target.
        large_ones = [delete_workspace(database, workspace) for workspace in (1, 2, 3)]
        time.sleep(0.15 * min(run.size.factor, 1))
        with run.meter(database, OURS) as sample:
            await_completion(database, delete_workspace(database, 9))
        running = database.count(
            "erasure.receipts WHERE status = 'pending' AND operation_id = ANY (%s::uuid[])", large_ones
        )
        assert database.count("workspaces WHERE id = 9") == 0
    note = f"{running} of the large ones were still running when it ended"
    yield Result(
        "A small purge queued behind three large ones", sample.value * 1000, at_most(1000, "ms"), note=note
    )


def replica_lag(run: Run) -> Iterator[Result]:
    # The default limit is longer than the whole purge.
    set_limit = statement("ALTER SYSTEM SET erasure.max_replica_lag = '200 ms'")
    with run.server.trial(register_workspaces, set_limit, statement("SELECT pg_reload_conf()")) as database:
        standby = run.server.cluster.standby({"shared_buffers": "128MB", "fsync": "off"})
        try:
            replica = standby.database("postgres")
            replica.execute("SELECT pg_wal_replay_pause()")
            database.execute("UPDATE workspaces SET name = name WHERE id = 0")
            operation = delete_workspace(database, 1)
            progress = "SELECT status, rows_deleted FROM erasure.operations WHERE operation_id = %s"

            def stands_still() -> bool:
                before = database.row(progress, operation)
                time.sleep(1)
                return database.row(progress, operation) == before

            poll(stands_still)
            status, deleted = database.row(progress, operation)
            replica.execute("SELECT pg_wal_replay_resume()")
            await_completion(database, operation)
            total = database.row(progress, operation)[1]
        finally:
            standby.destroy()
    title = "Rows that a purge holds back while a replica's replay stands still"
    note = (
        "with the limit at 200 ms; it finished once replay went on"
        if status == "pending"
        else "it never paused"
    )
    yield Result(title, 100 * (1 - deleted / total), at_least(1, "%"), note=note)


REQUESTS_A_SECOND = 2000


def latencies_around(
    database: Database, issues: int, work: Callable[[Database], None]
) -> tuple[list[int], list[int]]:
    """Another tenant's latencies in microseconds, from when each request was due: before the work, and during it."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["-c", 4, "-R", REQUESTS_A_SECOND, "-T", 3600, "--log", f"--log-prefix={folder}/log"]
        command = ["pgbench", *pgbench_arguments("other_tenant", *options, issues=issues, n=0)]
        with subprocess.Popen(command, env=database.environment, stdout=subprocess.DEVNULL) as traffic:
            try:
                time.sleep(1)  # the sessions fill their caches
                quiet = time.time()
                time.sleep(4)
                start = time.time()
                work(database)
                end = time.time()
                time.sleep(0.3)  # the log is buffered
                assert traffic.poll() is None, "pgbench stopped"
            finally:
                traffic.terminate()
        lines = [line.split() for line in next(Path(folder).iterdir()).read_text().splitlines()[:-1]]
    due = [(int(line[4]) + (int(line[5]) - int(line[2])) / 1e6, int(line[2])) for line in lines]
    return [value for at, value in due if quiet <= at < start], [
        value for at, value in due if start <= at < end
    ]


def neighbours(run: Run) -> Iterator[Result]:
    purge = Contender(OURS, Purge(), [register_workspaces])
    latencies: dict[str, list[int]] = {OURS: [], "no purge": [], "CASCADE": []}
    seconds = []
    for contender in [*run.turns([purge], rounds=3), Contender("CASCADE", cascade)]:
        with run.server.trial(*contender.setup, extension=contender is purge) as database:
            before, during = latencies_around(database, run.server.dataset.all_issues, contender.work)
        latencies[contender.label] += during
        if contender is purge:
            latencies["no purge"] += before
            seconds.append(len(during) / REQUESTS_A_SECOND)
    ours, quiet, peer = [
        Measurement.of(label, [Sample(statistics.quantiles(values, n=100)[-1])], "µs")
        for label, values in latencies.items()
    ]
    title = "p99 of another tenant's requests during a purge"
    note = (
        f"{REQUESTS_A_SECOND:,} requests a second, which slow the purge to {statistics.median(seconds):.1f} s"
    )
    yield Result(title, ours.value / quiet.value, at_most(1.5, "× the quiet p99"), [ours, quiet, peer], note)


CASES = [
    Case("purge", Tracker.sized, large),
    Case("purge-skewed", with_a_crowded_issue, skewed),
    Case("purge-queued", Tracker.sized, queued),
    Case("purge-replica-lag", Tracker.sized, replica_lag),
    Case("purge-neighbours", Tracker.sized, neighbours),
]
