"""What the fence costs the requests that pass it."""

import functools
import statistics
from collections.abc import Callable, Iterator

from harness import Database

from ..datasets import SIZES, Fenced, Size, Tracker, add_fences
from ..meter import Sample
from ..results import Measurement, Result, at_least, at_most
from ..trials import OURS, Case, Run, pgbench_mixed, register_users, statement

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
    rows: int,
    write: Callable[[Database], None],
) -> list[Measurement]:
    """`write` gets a session whose `visits` is the contender's."""
    samples: dict[str, list[Sample]] = {label: [] for label in SCHEMAS}
    for label in run.turns(list(SCHEMAS), rounds=5):
        database.execute(f"ALTER DATABASE app SET search_path = {SCHEMAS[label]}, public")
        database.close()
        # The first row loads the guard's plans.
        database.execute("INSERT INTO visits VALUES (0, 'user_0'); TRUNCATE visits")
        with run.meter(database, label) as sample:
            write(database)
        samples[label].append(sample)
        assert database.count("visits") == rows
        database.execute("TRUNCATE visits")
    return [Measurement.of(label, values) for label, values in samples.items()]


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
            ours, peer, plain = measurements = write_visits(run, database, rows, write)
            share = 100 * (ours.value - plain.value) / (peer.value - plain.value)
            yield Result(
                f"Time that a guard adds to {work}", share, at_most(25, "% of PL/pgSQL's"), measurements, note
            )


def share_of_rate(
    run: Run, database: Database, title: str, scripts: dict[str, str], count: int, **variables: object
) -> Result:
    rounds = []
    for number, _ in enumerate(run.turns([OURS], rounds=5)):
        with run.meter(database, OURS):
            first = number * count * len(scripts)
            rounds.append(pgbench_mixed(database, list(scripts.values()), count, n=first, **variables))
    measurements = [
        Measurement.of(label, list(map(Sample, values)), "µs")
        for label, values in zip(scripts, zip(*rounds, strict=True), strict=True)
    ]
    share = statistics.median(100 * peer / ours for ours, peer in rounds)
    return Result(title, share, at_least(90, "% of the rate"), measurements)


def single_row(run: Run) -> Iterator[Result]:
    title = "A guarded single-row INSERT, asynchronous commit"
    scripts = {OURS: "insert_guarded", "unguarded": "insert_unguarded"}
    asynchronous = statement("ALTER DATABASE app SET synchronous_commit = off")
    with run.server.trial(add_tables, asynchronous) as database:
        count, users = run.size.of(20_000), run.server.dataset.users
        yield share_of_rate(run, database, title, scripts, count, users=users)


def reject_fenced_subject(run: Run) -> Iterator[Result]:
    title = f"reject_fenced_subject with {run.server.dataset.fences:,} fences"
    scripts = {OURS: "reject_fenced_subject", "SELECT 1": "select_one"}
    with run.server.trial() as database:
        database.fails("RE001", "SELECT erasure.reject_fenced_subject('gone')")
        yield share_of_rate(run, database, title, scripts, run.size.of(50_000))


CASES = [
    Case("guard-bulk", with_users, bulk),
    Case("guard-single-row", with_users, single_row),
    Case("guard-reject", lambda size: Fenced(size.of(10_000_000)), reject_fenced_subject),
]
