"""Measures a piece of work: its time, its WAL, and the private memory of the server's processes."""

import contextlib
import re
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import Database
from harness.system import run

MEMORY_INTERVAL = 0.025


@dataclass
class Sample:
    """`value` is the time in seconds, unless a case puts its own measure there."""

    value: float = 0
    wal_bytes: int | None = None
    memory_bytes: int | None = None


def private_memory(pid: int) -> int:
    try:
        found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0
    return int(found[1]) * 1024 if found else 0


def cpu_seconds(pid: int) -> float:
    """Of all the process's threads."""
    return (
        sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def server_processes(postmaster: int) -> list[int]:
    return [int(pid) for pid in Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()]


class Meter:
    """With a folder for `profiles`, each measurement also leaves a perf report there."""

    def __init__(self, name: str, profiles: Path | None) -> None:
        self.name = name
        self.profiles = profiles

    @contextlib.contextmanager
    def __call__(
        self, database: Database, label: str, *others: int, only: int | None = None
    ) -> Iterator[Sample]:
        """Memory is the peak of the largest single process, among the server's and the `others`, or of `only`."""
        sample = Sample(memory_bytes=0)
        postmaster = database.cluster.pid
        finished = threading.Event()

        def look() -> None:
            pids = [only] if only else [*server_processes(postmaster), *others]
            sample.memory_bytes = max(sample.memory_bytes, *map(private_memory, pids))

        def watch() -> None:
            while not finished.wait(MEMORY_INTERVAL):
                look()

        position = database.value("SELECT pg_current_wal_insert_lsn()::text")
        watcher = threading.Thread(target=watch)
        with self._profile(label):
            watcher.start()
            start = time.perf_counter()
            try:
                yield sample
                sample.value = time.perf_counter() - start
            finally:
                finished.set()
                watcher.join()
        look()
        sample.wal_bytes = int(database.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", position))

    @contextlib.contextmanager
    def _profile(self, label: str) -> Iterator[None]:
        if self.profiles is None:
            yield
            return
        self.profiles.mkdir(parents=True, exist_ok=True)
        stem = self.profiles / re.sub(r"\W+", "-", f"{self.name} {label}")
        data = stem.with_suffix(".data")
        command = ["perf", "record", "--quiet", "-e", "cpu-clock", "-o", data, "--all-cpus"]
        with subprocess.Popen(command) as perf:
            time.sleep(0.3)  # perf gives no sign that it has attached
            try:
                yield
            finally:
                perf.send_signal(signal.SIGINT)
        report = [
            "perf",
            "report",
            "--stdio",
            "--quiet",
            "--force",
            "--comms=postgres",
            "--percentage=relative",
            "-n",
            "-i",
            data,
            "--percent-limit",
            "0.3",
        ]
        stem.with_suffix(".txt").write_text(
            run([*report, "--sort", "dso"]) + run([*report, "--sort", "dso,symbol"])
        )
        data.unlink()
