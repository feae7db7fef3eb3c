"""How long lint takes on a large schema, sampling included."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import Database

from ..datasets import HERE, run_script
from ..results import Measurement, Result, at_most
from ..trials import OURS, Case, Run, register_users

SCRIPTS = ["many_tables.sql", "fill_many_tables.sql"]


@dataclass(frozen=True)
class FilledTables:
    """sql/many_tables.sql, with 13 columns and 100 rows in each table."""

    tables: int

    def sources(self) -> list[Path]:
        return [HERE / "sql" / script for script in SCRIPTS]

    def load(self, database: Database) -> None:
        for script in SCRIPTS:
            run_script(database, script, tables=self.tables)


def lint(run: Run) -> Iterator[Result]:
    samples = []
    with run.server.trial(register_users) as database:
        database.execute("CREATE TABLE mail AS SELECT email AS addressee FROM users")
        for _ in run.turns([OURS], rounds=5):
            database.close()
            with run.meter(database, OURS) as sample:
                findings = database.column("SELECT finding FROM erasure.lint()")
            assert findings == ["missing_link public.mail (addressee)"], findings
            samples.append(sample)
    ours = Measurement.of(OURS, samples)
    yield Result(
        f"A session's first lint, with {run.server.dataset.tables:,} tables",
        ours.value,
        at_most(2, "s"),
        [ours],
    )


CASES = [Case("lint", lambda size: FilledTables(max(size.of(1000), 40)), lint)]
