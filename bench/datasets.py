"""The databases that cases run on, and their sizes."""

import dataclasses
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import schemas
from harness import ROOT, Database

HERE = Path(__file__).parent
SHARED = ROOT.parent / "shared"


@dataclass(frozen=True)
class Size:
    name: str
    factor: float

    def of(self, full: int) -> int:
        return max(1, round(full * self.factor))


SIZES = {
    size.name: size for size in [Size("tiny", 0.01), Size("tenth", 0.1), Size("full", 1), Size("tenfold", 10)]
}


class Dataset(Protocol):
    """Its repr() names it in the cache."""

    def sources(self) -> list[Path]:
        """The files whose change makes a cached copy useless."""

    def load(self, database: Database) -> None: ...


def cache_name(dataset: Dataset, server_version: int) -> str:
    digest = hashlib.sha256(repr(dataset).encode())
    for file in sorted(dataset.sources()):
        digest.update(file.read_bytes())
    return f"{type(dataset).__name__.lower()}-{server_version}-{digest.hexdigest()[:12]}"


def run_script(database: Database, name: str, **variables: object) -> None:
    database.psql(
        "", *(f"--set={key}={value}" for key, value in variables.items()), "-f", HERE / "sql" / name
    )


KEY_FORMULAS = {"bigint": "n", "uuid": "md5(n::text)::uuid", "text": "'id_' || left(md5(n::text), 21)"}


@dataclass(frozen=True)
class Tracker:
    """sql/tracker.sql. Workspace 1 has ten rows for each of `issues`: a quarter of all, or 80% if dominant."""

    issues: int
    users: int
    key_type: str = "bigint"
    dominant: bool = False
    prolific: bool = False
    clustered: bool = False
    partitioned: bool = False
    wide: bool = False
    triggers: bool = False
    counter: bool = False
    stale: bool = False
    crowd: int = 0
    small_accounts: int = 0

    @classmethod
    def sized(cls, size: Size, **shape: object) -> "Tracker":
        return cls(size.of(100_000), min(size.of(20_000), 20_000), **({"dominant": size.factor > 1} | shape))

    @property
    def all_issues(self) -> int:
        return self.issues * 5 // 4 if self.dominant else self.issues * 4

    def sources(self) -> list[Path]:
        return [*HERE.glob("sql/tracker*.sql"), HERE / "sql/baselines.sql"]

    def load(self, database: Database) -> None:
        owners = (
            [0, 1, 1, 1, 1, 2, 1, 1, 1, 1, 3, 1, 1, 1, 1, 0, 1, 1, 1, 1] if self.dominant else [0, 1, 2, 3]
        )
        variables = dataclasses.asdict(self) | {
            "issues": self.all_issues,
            "key_formula": KEY_FORMULAS[self.key_type],
            "project_owners": "{" + ",".join(map(str, sorted(owners) if self.clustered else owners)) + "}",
            "partitioning": "PARTITION BY HASH (id)" if self.partitioned else "",
        }
        run_script(database, "tracker.sql", **variables)


def tiny_tracker(_: Size) -> Tracker:
    """For cases whose size is not a number of rows."""
    return Tracker.sized(SIZES["tiny"])


@dataclass(frozen=True)
class Lago:
    """Lago's billing schema with two organizations of about `rows` generated rows each."""

    rows: int

    @staticmethod
    def is_available() -> bool:
        return (SHARED / "schemas/lago").is_dir()

    def sources(self) -> list[Path]:
        return [HERE / "sql/index_every_key.sql", SHARED / "schemas/lago/schema.sql"]

    def load(self, database: Database) -> None:
        schemas.load(database, SHARED, "lago")
        schemas.fill(
            database, "organizations", owners=2, rows=self.rows // len(schemas.read_tables(database))
        )
        run_script(database, "index_every_key.sql")
        database.execute("VACUUM FREEZE ANALYZE")


@dataclass(frozen=True)
class ManyTables:
    """sql/many_tables.sql, and beside it a database `reached` with only the tables that an erasure reaches."""

    tables: int

    def sources(self) -> list[Path]:
        return [HERE / "sql/many_tables.sql"]

    def load(self, database: Database) -> None:
        run_script(database, "many_tables.sql", tables=self.tables)
        run_script(database.cluster.create_database("reached", extension=False), "many_tables.sql", tables=20)


@dataclass(frozen=True)
class Fenced:
    """A registered users table, and `fences` subjects that were erased from it."""

    fences: int

    def sources(self) -> list[Path]:
        return list(ROOT.glob("sql/*.sql"))

    def load(self, database: Database) -> None:
        database.execute("""
            CREATE TABLE users (id bigint PRIMARY KEY, sub text NOT NULL UNIQUE);
            CREATE EXTENSION erasure;
            SELECT erasure.register_subject('users', 'sub', identity => 'retain')""")
        add_fences(database, self.fences)
        database.execute("VACUUM FREEZE ANALYZE")


def add_fences(database: Database, count: int) -> None:
    """Erases the subject 'gone', and copies its fence under other hashes."""
    database.execute("SELECT erasure.erase_subject('gone', 'the-first-fence-of-many')")
    database.execute(
        """INSERT INTO erasure.fences (key_hash, operation_id, created_at, key_generation, permanent, scope, kind)
           SELECT sha256(int8send(g)), operation_id, created_at, key_generation, permanent, scope, kind
           FROM erasure.fences, generate_series(2, %s) g ORDER BY 1""",
        count,
    )
