"""Purging a prefix from MinIO, beside rclone."""

import json
import os
import subprocess
from collections.abc import Iterator

from harness import Database
from services.servers import Minio, downloads

from ..datasets import tiny_tracker
from ..meter import Sample, cpu_seconds
from ..results import Measurement, Result, at_most, race
from ..trials import OURS, Case, Run, await_completion, delete_workspace, register_workspaces

BUCKET = "files"
NEIGHBOUR = "exports/10/kept"


def fill(minio: Minio, count: int) -> None:
    """Uploads one object and copies it within MinIO's folder, which is many times quicker than uploading all."""
    minio.create_bucket(BUCKET)
    minio.put(BUCKET, [NEIGHBOUR])
    bucket = minio.directory / "data" / BUCKET
    stored = (bucket / NEIGHBOUR / "xl.meta").read_bytes()
    for number in range(count):
        folder = bucket / f"exports/1/{number // 1000}/{number}"
        folder.mkdir(parents=True)
        (folder / "xl.meta").write_bytes(stored)
    minio.s3("HEAD", f"{BUCKET}/exports/1/0/0")
    os.sync()


def by_the_worker(run: Run, minio: Minio) -> Sample:
    def register(database: Database) -> None:
        # The workspace has no other rows, so the objects are all that is timed.
        database.execute("DELETE FROM projects; DELETE FROM events")
        register_workspaces(database)
        target = json.dumps({"bucket": BUCKET, "prefix": "exports/{id}/"})
        database.execute("SELECT erasure.register_participant('exports')")
        database.execute(
            "SELECT erasure.add_store_resource('exports', %s, %s)", minio.add_to(database), target
        )

    with run.server.trial(register) as database, run.meter(database, OURS) as sample:
        await_completion(database, delete_workspace(database, 1), interval=0.05)
    return sample


def by_rclone(run: Run, minio: Minio) -> Sample:
    command = f"""delete :s3:{BUCKET}/exports/1/ --config /dev/null --fast-list --checkers 32 --transfers 32
        --s3-provider Minio --s3-endpoint {minio.url} --s3-access-key-id tests --s3-no-check-bucket"""
    environment = {"RCLONE_S3_SECRET_ACCESS_KEY": minio.secret}
    with (
        run.server.trial(extension=False) as database,
        subprocess.Popen([downloads() / "conda/bin/rclone", *command.split()], env=environment) as rclone,
        run.meter(database, "rclone", rclone.pid) as sample,
    ):
        assert rclone.wait() == 0
    return sample


def prefix(run: Run) -> Iterator[Result]:
    count = run.size.of(100_000)
    ways = {
        OURS: (by_the_worker, count),
        "rclone delete": (by_rclone, count),
        "a tenth": (by_the_worker, count // 10),
    }
    samples: dict[str, list[Sample]] = {label: [] for label in ways}
    server_seconds = {}
    for label in run.turns(list(ways), rounds=1):
        delete, objects = ways[label]
        with Minio() as minio:
            fill(minio, objects)
            before = cpu_seconds(minio.process.pid)
            samples[label].append(delete(run, minio))
            server_seconds[label] = cpu_seconds(minio.process.pid) - before
            assert minio.keys(BUCKET) == [NEIGHBOUR], f"{label} left other objects"

    ours, peer, tenth = [Measurement.of(label, values) for label, values in samples.items()]
    note = f"MinIO itself used {server_seconds[OURS]:.0f} s of CPU, and {server_seconds[peer.label]:.0f} s for rclone"
    yield race(f"Purge {count:,} objects from MinIO", [ours, peer], 2, note)
    note = f"{tenth.memory_bytes / 1e6:.1f} MB, then {ours.memory_bytes / 1e6:.1f} MB"
    growth = ours.memory_bytes / tenth.memory_bytes
    yield Result("The worker's memory for them", growth, at_most(1.5, "× that for a tenth"), note=note)


CASES = [Case("objects", tiny_tracker, prefix)]
