"""A server that starts each trial from the same bytes on disk, with warm caches and a fresh checkpoint."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Cluster, Database, Installation, give_to_server

from .datasets import Dataset, cache_name

# The harness's own defaults suit tests, so they are set back here. All else is as initdb leaves it.
SETTINGS = {
    "fsync": "on",
    "jit": "on",
    "max_prepared_transactions": 0,
    "max_worker_processes": 8,
    "shared_buffers": "4GB",
    "max_wal_size": "16GB",
    "checkpoint_timeout": "30min",
}
LOADING_SETTINGS = {
    "fsync": "off",
    "jit": "off",
    "shared_buffers": "256MB",
    "wal_level": "minimal",
    "max_wal_senders": 0,
    "autovacuum": "off",
    "work_mem": "256MB",
    "maintenance_work_mem": "512MB",
    "max_parallel_maintenance_workers": 0,
    "shared_preload_libraries": "",
}
HASH_KEY = "a benchmark key of thirty-two bytes"
WAL_SEGMENT_BYTES = 16 << 20
WAL_SEGMENTS_PER_LOG = 256

Setup = Callable[[Database], object]


class Server:
    """Keeps a data set in the cache twice: as it was built, and as a working copy that is mended from that."""

    def __init__(self, installation: Installation, cache: Path, dataset: Dataset) -> None:
        self.dataset = dataset
        self.folder = cache / cache_name(dataset, installation.major)
        self.built = self.folder / "built"
        self.cluster = Cluster(installation, SETTINGS)
        self.cluster.write_secret("hash_key", HASH_KEY)
        self._configuration = (self.cluster.data / "postgresql.conf").read_text()

    @contextlib.contextmanager
    def reserved(self) -> Iterator["Server"]:
        """Builds the data set unless it is cached, and keeps other runs away from it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (give_to_server(self.folder) / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                if not self.built.exists():
                    self._build()
                self.cluster.data = self.folder / "working"
                yield self
            finally:
                self.cluster.destroy()

    def _build(self) -> None:
        self.cluster.configure(LOADING_SETTINGS)
        self.dataset.load(self.cluster.start().create_database("app", extension=False))
        self.cluster.stop()
        self.cluster.installation.run("pg_resetwal", self.cluster.data)
        copy_changes(self.cluster.data, self.folder / "building")
        (self.folder / "building").rename(self.built)

    def restore(self) -> None:
        working = self.cluster.data
        spare = self.folder / "spare_wal"
        spare.mkdir(exist_ok=True)
        for segment in working.glob("pg_wal/0*"):
            segment.rename(spare / segment.name)
        copy_changes(self.built, working)
        data_bytes = sum(file.stat().st_size for file in self.built.glob("base/*/*"))
        recycle_wal(working / "pg_wal", spare, segments=8 + data_bytes // WAL_SEGMENT_BYTES)
        (working / "postgresql.conf").write_text(self._configuration)

    @contextlib.contextmanager
    def trial(self, *setup: Setup, extension: bool = True) -> Iterator[Database]:
        """Without `extension` the library is not even loaded. The session that is handed out is a new one."""
        self.restore()
        if not extension:
            self.cluster.configure({"shared_preload_libraries": ""})
        database = self.cluster.start().database("app")
        try:
            if extension:
                database.execute("CREATE EXTENSION IF NOT EXISTS erasure")
            for step in setup:
                step(database)
            warm(database)
            database.execute("CHECKPOINT")
            database.close()
            os.sync()
            yield database
            self.cluster.assert_no_crash()
        finally:
            # The changed pages stay unwritten, which leaves little to restore.
            self.cluster.stop("immediate")


def warm(database: Database) -> None:
    database.execute("""
        CREATE EXTENSION IF NOT EXISTS pg_prewarm;
        SELECT count(pg_prewarm(oid)) FROM pg_class WHERE relkind IN ('r', 'i', 't') AND relpersistence = 'p'""")
    # A running server's recycled segments are in the system's cache too.
    for segment in database.cluster.data.glob("pg_wal/0*"):
        segment.read_bytes()


def copy_changes(source: Path, target: Path) -> None:
    """Makes target a copy of source, leaving alone the files whose size and time agree."""
    target.mkdir(mode=0o700, exist_ok=True)
    give_to_server(target)
    wanted = {entry.name: entry for entry in os.scandir(source)}
    present = {entry.name: entry for entry in os.scandir(target)}
    for name in present.keys() - wanted.keys():
        (shutil.rmtree if present[name].is_dir() else os.unlink)(present[name])

    def stamp(entry: os.DirEntry[str]) -> tuple[int, int]:
        return entry.stat().st_size, entry.stat().st_mtime_ns

    for name, entry in wanted.items():
        if entry.is_dir():
            copy_changes(source / name, target / name)
        elif name not in present or stamp(present[name]) != stamp(entry):
            give_to_server(shutil.copy2(entry, target / name))


def recycle_wal(folder: Path, spare: Path, segments: int) -> None:
    """Lays out the coming segments, as a running server's checkpoints do, so that no trial has to make them."""
    last = max(file.name for file in folder.glob("0*"))
    position = int(last[8:16], 16) * WAL_SEGMENTS_PER_LOG + int(last[16:], 16)
    unused = list(spare.iterdir())
    for number in range(position + 1, position + 1 + max(segments, len(unused))):
        segment = folder / "{}{:08X}{:08X}".format(last[:8], *divmod(number, WAL_SEGMENTS_PER_LOG))
        if unused:
            unused.pop().rename(segment)
        else:
            segment.write_bytes(bytes(WAL_SEGMENT_BYTES))
            give_to_server(segment)
