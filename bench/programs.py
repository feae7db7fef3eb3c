"""The programs that cases need besides PostgreSQL. Each is built or fetched once, and listens on loopback only."""

import contextlib
import hashlib
import os
import shutil
import subprocess
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import CACHE, ROOT, Database, free_port
from harness.system import run

from .datasets import HERE


@contextlib.contextmanager
def running(command: Sequence[object], **options: object) -> Iterator[subprocess.Popen[str]]:
    """For a program that prints "ready" when it is."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            assert process.stdout.readline() == "ready\n", f"{command[0]} did not start"
            yield process
        finally:
            process.terminate()


@dataclass
class Provider:
    url: str

    def deletes(self) -> int:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.url}/count") as reply:
            return int(reply.read())


@contextlib.contextmanager
def provider(delay_ms: int) -> Iterator[Provider]:
    source = HERE / "provider.cpp"
    program = ROOT / "build/bench/provider"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        program.parent.mkdir(parents=True, exist_ok=True)
        run([os.environ.get("CXX", "c++"), "-std=c++20", "-O2", "-Wall", "-Wextra", "-o", program, source])
    port = free_port()
    with running([program, port, delay_ms]):
        yield Provider(f"http://127.0.0.1:{port}")


def install_graphile() -> Path:
    manifest = HERE / "graphile/package.json"
    home = CACHE / f"graphile-{hashlib.sha256(manifest.read_bytes()).hexdigest()[:12]}"
    if not (home / "node_modules").exists():
        run(
            [
                "micromamba",
                "create",
                "--yes",
                "--prefix",
                home / "node",
                "--channel",
                "conda-forge",
                "nodejs=22",
            ]
        )
        shutil.copy(manifest, home)
        run(["npm", "install"], cwd=home, env=os.environ | {"PATH": f"{home}/node/bin:{os.environ['PATH']}"})
    return home


def graphile_worker(database: Database, url: str) -> contextlib.AbstractContextManager[subprocess.Popen[str]]:
    home = install_graphile()
    script = shutil.copy(HERE / "graphile/worker.js", home)
    return running(
        [home / "node/bin/node", script, url], env=database.environment | {"NODE_ENV": "production"}
    )
