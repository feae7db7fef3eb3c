"""What the fence costs the requests that pass it."""

import functools
from collections.abc import Callable, Iterator

from harness import Database

from ..datasets import SIZES, Fenced, Size, Tracker, add_fences
from ..meter import Sample
from ..results import Measurement, Result, at_least, at_most
from ..trials import OURS, Case, Run, pgbench, register_users

# The PL/pgSQL guard takes a lock for each subject, and the default lock table holds few more than these.
SUBJECTS = 5000
SCHEMAS = {OURS: "guarded", "PL/pgSQL guard": "plpgsql", "unguarded": "unguarded"}


def with_users(_: Size) -> Tracker:
    return Tracker(issues=SIZES["tiny"].of(100_000), users=20_000)


def add_tables(database: Database) -> None:
    for schema in SCHEMAS.values():
        database.execute(f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.visits (LIKE visits INCLUDING ALL)")
    register_users(database)
    add_fences(database, 20_000)
    database.execute("""
        SELECT erasure.link('guarded.visits', 'sub', 'users', 'sub');
        CREATE TRIGGER guard BEFORE INSERT ON plpgsql.visits FOR EACH ROW EXECUTE FUNCTION guard_in_plpgsql()""")
    database.fails("RE001", "INSERT INTO guarded.visits VALUES (0, 'gone')")


def write_visits(
    run: Run,
    database: Database,
    labels: list[str],
    rows: int,
    write: Callable[[Database], float | None],
    unit: str,
) -> list[Measurement]:
    """`write` gets a session whose `visits` is the contender's. One that starts pgbench returns its measure."""
    samples: dict[str, list[Sample]] = {label: [] for label in labels}
    for label in run.turns(labels, rounds=5):
        database.execute(f"ALTER DATABASE app SET search_path = {SCHEMAS[label]}, public")
        database.close()
        # The first row loads the guard's plans.
        database.execute("INSERT INTO visits VALUES (0, 'user_0'); TRUNCATE visits")
        with run.meter(database, label) as sample:
            own_measure = write(database)
        sample.value = own_measure or sample.value
        samples[label].append(sample)
        assert database.count("visits") == rows
        database.execute("TRUNCATE visits")
    return [Measurement.of(label, values, unit) for label, values in samples.items()]


def bulk(run: Run) -> Iterator[Result]:
    rows = max(run.size.of(100_000), SUBJECTS)
    visits = f"SELECT g, 'user_' || g % {SUBJECTS} FROM generate_series({{}}, {{}}) g"
    with run.server.trial(add_tables) as database:
        file = run.server.cluster.directory / "visits.tsv"
        database.execute(f"COPY ({visits.format(1, rows)}) TO '{file}'")

        def insert(database: Database, batch: int = rows) -> None:
            for first in range(1, rows + 1, batch):
                database.execute(f"INSERT INTO visits {visits.format(first, first + batch - 1)}")

        def copy(database: Database) -> None:
            database.execute(f"COPY visits FROM '{file}'")

        for work, write, note in [
            ("a bulk INSERT", insert, f"{rows:,} rows of {SUBJECTS:,} subjects"),
            ("a COPY", copy, f"{rows:,} rows of {SUBJECTS:,} subjects"),
            (
                "INSERTs in which no subject repeats",
                functools.partial(insert, batch=SUBJECTS),
                f"{rows:,} rows, {SUBJECTS:,} a transaction",
            ),
        ]:
            ours, peer, plain = measurements = write_visits(run, database, list(SCHEMAS), rows, write, "s")
            share = 100 * (ours.value - plain.value) / (peer.value - plain.value)
            yield Result(
                f"Time that a guard adds to {work}", share, at_most(25, "% of PL/pgSQL's"), measurements, note
            )


def share_of_rate(title: str, ours: Measurement, peer: Measurement) -> Result:
    return Result(title, 100 * peer.value / ours.value, at_least(90, "% of the rate"), [ours, peer])


def single_row(run: Run) -> Iterator[Result]:
    rows = run.size.of(20_000)
    with run.server.trial(add_tables) as database:
        database.execute("ALTER DATABASE app SET synchronous_commit = off")

        def insert(database: Database) -> float:
            return pgbench(database, "insert_visit", rows, n=0, users=run.server.dataset.users)

        measurements = write_visits(run, database, [OURS, "unguarded"], rows, insert, "µs")
    yield share_of_rate("A guarded single-row INSERT, asynchronous commit", *measurements)


def reject_fenced_subject(run: Run) -> Iterator[Result]:
    scripts = {OURS: "reject_fenced_subject", "SELECT 1": "select_one"}
    samples: dict[str, list[Sample]] = {label: [] for label in scripts}
    with run.server.trial() as database:
        database.fails("RE001", "SELECT erasure.reject_fenced_subject('gone')")
        for label in run.turns(list(scripts), rounds=3):
            with run.meter(database, label) as sample:
                latency = pgbench(database, scripts[label], run.size.of(100_000))
            sample.value = latency
            samples[label].append(sample)
    measurements = [Measurement.of(label, values, "µs") for label, values in samples.items()]
    yield share_of_rate(f"reject_fenced_subject with {run.server.dataset.fences:,} fences", *measurements)


CASES = [
    Case("guard-bulk", with_users, bulk),
    Case("guard-single-row", with_users, single_row),
    Case("guard-reject", lambda size: Fenced(size.of(10_000_000)), reject_fenced_subject),
]
