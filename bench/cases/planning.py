"""What a large schema costs an erasure that reaches little of it."""

import itertools
from collections.abc import Iterator

from harness import Database

from ..datasets import ManyTables
from ..meter import Sample
from ..results import Measurement, Result, at_most
from ..trials import KEY, OURS, Case, Run, register_users

CALLS = 400


def large_schema(run: Run) -> Iterator[Result]:
    tables = run.server.dataset.tables
    schema = f"{tables:,} tables and {2 * tables:,} keys"
    with run.server.trial(register_users) as large:
        small = run.server.cluster.database("reached")
        small.execute("CREATE EXTENSION erasure")
        register_users(small)

        numbers = itertools.count(1)

        def erase_next(database: Database) -> None:
            number = next(numbers)
            database.execute("SELECT erasure.erase_subject(%s, %s)", f"user_{number}", f"{KEY}-{number}")

        first_calls = []
        for _ in run.turns([OURS], rounds=5):
            large.close()
            with run.meter(large, "first call") as sample:
                erase_next(large)
            first_calls.append(sample)
        erase_next(small)

        later: dict[str, list[Sample]] = {OURS: [], "only the 20 tables reached": []}
        for label, database in run.turns(list(zip(later, [large, small], strict=True)), rounds=5):
            with run.meter(database, label, only=database.pid) as sample:
                for _ in range(CALLS):
                    erase_next(database)
            sample.value *= 1e6 / CALLS
            later[label].append(sample)
        assert large.count("t1") == large.count("users") < 5000 - CALLS

    first = Measurement.of(OURS, first_calls)
    yield Result(f"A session's first erasure, with {schema}", first.value * 1000, at_most(100, "ms"), [first])
    ours, peer = measurements = [Measurement.of(label, values, "µs") for label, values in later.items()]
    yield Result(
        "Its later erasures", ours.value / peer.value, at_most(1.25, "× a small schema's time"), measurements
    )


CASES = [Case("large-schema", lambda size: ManyTables(max(size.of(1000), 40)), large_schema)]
