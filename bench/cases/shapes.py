"""A large purge and a large erasure on other schemas and layouts, each beside CASCADE."""

import functools
from collections.abc import Iterator

from harness import Database

from ..datasets import Lago, Size, Tracker, run_script
from ..results import Record, Records, Result, at_most, race
from ..trials import KEY, OURS, Case, Contender, Run, compete, register_users, register_workspaces, statement
from .erasures import delete_user, erase_user
from .purges import Purge

SHAPES: dict[str, tuple[str, dict[str, object]]] = {
    "interleaved": ("Interleaved rows", {}),
    "clustered": ("Clustered rows", {"clustered": True}),
    "dominant": ("80% of all rows", {"dominant": True}),
    "uuid": ("UUID keys", {"key_type": "uuid"}),
    "text": ("Text keys", {"key_type": "text"}),
    "partitioned": ("Partitioned tables", {"partitioned": True}),
    "wide": ("Wide and toasted rows", {"wide": True}),
    "triggers": ("User triggers", {"triggers": True}),
    "counter": ("A counter-cache trigger", {"triggers": True, "counter": True}),
    "stale": ("Stale statistics", {"stale": True}),
}


def beside(run: Run, title: str, ours: Contender, peer: Contender) -> Iterator[Result]:
    result = race(title, compete(run, [ours, peer], rounds=3 if run.size.factor < 1 else 1), 1)
    if isinstance(ours.work, Purge):
        result.note = f"longest transaction {ours.work.longest * 1000:.0f} ms"
    yield result


def purge(title: str, run: Run) -> Iterator[Result]:
    ours = Purge(lambda database: database.value("SELECT id::text FROM workspaces WHERE name = 'w1'"))
    peer = Contender("CASCADE", statement("DELETE FROM workspaces WHERE name = 'w1'"))
    return beside(run, title, Contender(OURS, ours, [register_workspaces]), peer)


def purge_beside_children_first(run: Run) -> Iterator[Result]:
    """CASCADE deletes a parent first, so its counter trigger finds nothing to update."""
    peer = Contender("hand-ordered SQL", statement("CALL purge_by_hand(1)"))
    title = "The same, beside hand-ordered SQL"
    return beside(run, title, Contender(OURS, Purge(), [register_workspaces]), peer)


def erase(title: str, run: Run) -> Iterator[Result]:
    return beside(
        run, title, Contender(OURS, erase_user, [register_users]), Contender("CASCADE", delete_user)
    )


ORGANIZATION = "SELECT id FROM organizations ORDER BY id LIMIT 1"
LAGO_CASCADE = Contender(
    "CASCADE",
    statement(f"DELETE FROM organizations WHERE id = ({ORGANIZATION})"),
    [lambda database: run_script(database, "cascade_every_key.sql")],
)


def purge_lago(run: Run) -> Iterator[Result]:
    def organization(database: Database) -> str:
        return str(database.value(ORGANIZATION))

    register = statement("SELECT erasure.register_workspace('organizations', 'id', undecided => 'delete')")
    return beside(run, "Lago", Contender(OURS, Purge(organization), [register]), LAGO_CASCADE)


def erase_lago(run: Run) -> Iterator[Result]:
    register = statement(
        "SELECT erasure.register_subject('organizations', 'id', 'retain', undecided => 'delete')"
    )
    work = statement(f"SELECT erasure.erase_subject(({ORGANIZATION}), '{KEY}')")
    return beside(run, "Lago", Contender(OURS, work, [register]), LAGO_CASCADE)


def growth(records: Records) -> Records:
    """What follows from having run the dominant shape at two sizes."""
    derived = {}
    for work in ("purge", "erase"):
        small, large = (records.get((f"{work}/dominant", size)) for size in ("full", "tenfold"))
        if small and large:
            before, after = (record.results[0].measurements[0] for record in (small, large))
            memory_note = f"{before.memory_bytes / 1e6:.0f} MB at a million"
            results = [
                Result(
                    f"Time to {work} ten million rows",
                    after.value / before.value,
                    at_most(12, "× that of a million"),
                ),
                Result(
                    f"Memory to {work} ten million rows",
                    after.memory_bytes / 1e6,
                    at_most(100, "MB"),
                    note=memory_note,
                ),
            ]
            derived[f"{work}-growth", "full"] = Record(f"{work}-growth", "full", large.machine, results)
    return derived


def lago(size: Size) -> Lago:
    return Lago(size.of(1_000_000))


CASES = [
    Case(
        f"{work.__name__}/{name}",
        functools.partial(Tracker.sized, prolific=True, **shape),
        functools.partial(work, title),
    )
    for name, (title, shape) in SHAPES.items()
    for work in (purge, erase)
]
_counter = next(case for case in CASES if case.name == "purge/counter")
CASES.insert(
    CASES.index(_counter) + 1, Case("purge/counter-by-hand", _counter.dataset, purge_beside_children_first)
)
if Lago.is_available():
    CASES += [Case("purge/lago", lago, purge_lago), Case("erase/lago", lago, erase_lago)]
