"""What the cases share: taking turns, comparing the rows that are left, pgbench and waiting."""

import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from harness import Database, Session

from .datasets import HERE, Dataset, Size
from .meter import Meter, Sample
from .results import Measurement, Result
from .server import Server, Setup

OURS = "erasure"
KEY = "a-client-chosen-key-0001"
POLL_INTERVAL = 0.004
PATIENCE = 900

T = TypeVar("T")


@dataclass
class Run:
    """One case at one size."""

    server: Server
    size: Size
    meter: Meter
    rounds: int | None

    def turns(self, contenders: Sequence[T], rounds: int) -> Iterator[T]:
        """Each round goes in the opposite order to the one before."""
        for number in range(self.rounds or rounds):
            yield from reversed(contenders) if number % 2 else contenders


@dataclass(frozen=True)
class Case:
    name: str
    dataset: Callable[[Size], Dataset]
    measure: Callable[[Run], Iterable[Result]]


@dataclass(frozen=True)
class Contender:
    """`work` may return a measure of its own, in place of the time that it took."""

    label: str
    work: Callable[[Database], float | None]
    setup: Sequence[Setup] = ()


def statement(text: str, *arguments: object) -> Callable[[Database], None]:
    def execute(database: Database) -> None:
        database.execute(text, *arguments)

    return execute


register_users = statement("SELECT erasure.register_subject('users', 'sub', identity => 'retain')")
register_workspaces = statement("SELECT erasure.register_workspace('workspaces', 'id')")


def compete(run: Run, contenders: Sequence[Contender], rounds: int, unit: str = "s") -> list[Measurement]:
    """Gives each a fresh copy of the data set in every round, and checks that all leave the same rows."""
    samples: dict[str, list[Sample]] = {contender.label: [] for contender in contenders}
    expected = None
    for contender in run.turns(contenders, rounds):
        with run.server.trial(*contender.setup, extension=contender.label == OURS) as database:
            first_xid = database.value("SELECT pg_current_xact_id()::xid::text")
            with run.meter(database, contender.label) as sample:
                own_measure = contender.work(database)
            sample.value = own_measure or sample.value
            if not samples[contender.label]:
                left = rows_left(database, first_xid)
                expected = expected or left
                differing = [table for table in left if left[table] != expected[table]]
                assert not differing, (
                    f"{contender.label} and {contenders[0].label} left different rows in {differing}"
                )
        samples[contender.label].append(sample)
    return [Measurement.of(label, values, unit) for label, values in samples.items()]


def rows_left(database: Database, first_xid: str) -> dict[str, tuple[int, int]]:
    """Copies are alike byte for byte, so a row's place identifies it, unless it was written since first_xid."""
    tables = database.column(r"""
        SELECT oid::regclass::text FROM pg_class
        WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND relname NOT LIKE 'app\_%'""")
    database.execute("SET jit = off")
    digest = f"CASE WHEN age(xmin) < age('{first_xid}'::xid) THEN hashtext(t::text) ELSE hashtid(ctid) END"
    return {table: database.row(f"SELECT count(*), sum({digest}) FROM ONLY {table} t") for table in tables}


def pgbench_arguments(script: str, *options: object, **variables: object) -> list[str]:
    definitions = [f"--define={name}={value}" for name, value in variables.items()]
    return [
        "-n",
        "-M",
        "prepared",
        "-f",
        f"{HERE}/pgbench/{script}.pgbench",
        *map(str, options),
        *definitions,
    ]


def pgbench(database: Database, script: str, transactions: int, **variables: object) -> float:
    """Microseconds a transaction, for one client."""
    output = database.client("pgbench", *pgbench_arguments(script, "-t", transactions, **variables))
    return 1e6 / float(re.search(r"tps = ([\d.]+)", output)[1])


def pgbench_mixed(
    database: Database, scripts: Sequence[str], transactions: int, **variables: object
) -> list[float]:
    """Mean microseconds of each script. One client draws among them at random, because a round trip's time
    varies more between runs, with the cores that the two processes get, than between the scripts."""
    others = [option for script in scripts[1:] for option in ("-f", f"{HERE}/pgbench/{script}.pgbench")]
    with tempfile.TemporaryDirectory() as folder:
        options = [*others, "-t", transactions * len(scripts), "--log", f"--log-prefix={folder}/log"]
        database.client("pgbench", *pgbench_arguments(scripts[0], *options, **variables))
        lines = [line.split() for line in next(Path(folder).iterdir()).read_text().splitlines()]
    return [
        statistics.fmean(int(line[2]) for line in lines if int(line[3]) == number)
        for number in range(len(scripts))
    ]


def poll(condition: Callable[[], object], interval: float = POLL_INTERVAL) -> None:
    """Looks at a steady rate, so that the end of a measurement is late by one interval at most."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"not done after {PATIENCE} s"
        time.sleep(interval)


def delete_workspace(session: Session, workspace: object) -> str:
    request = "SELECT erasure.delete_workspace(%s::text, %s) ->> 'operationId'"
    return session.value(request, workspace, f"{KEY}-{workspace}")


def await_completion(session: Session, operation: str, interval: float = POLL_INTERVAL) -> float:
    """Returns the greatest age, in seconds, at which a transaction of the extension's workers was seen."""
    ages = [0.0]

    def is_completed() -> bool:
        status, age = session.row(
            """SELECT status, (SELECT extract(epoch FROM clock_timestamp() - min(xact_start))::float8
                               FROM pg_stat_get_activity(NULL) WHERE backend_type LIKE 'erasure%%')
               FROM erasure.receipts WHERE operation_id = %s""",
            operation,
        )
        assert status in ("pending", "completed"), session.dicts("TABLE erasure.operations")
        ages.append(age or 0)
        return status == "completed"

    poll(is_completed, interval)
    return max(ages)
