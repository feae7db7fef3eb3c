"""pg_upgrade from the server under test to 18 keeps everything, and needs no adopt_services()."""

from pathlib import Path

import pytest

from harness import ROOT, Cluster, Installation
from harness.system import run
from support import lived_in


@pytest.mark.timeout(1800)
def test_pg_upgrade(installation, new_cluster):
    pg_config = Path(run([ROOT / "scripts/toolbox", "pg18"]).strip()) / "bin/pg_config"
    run(["make", "on-18", "GOALS=all", "OPTIMIZE=-O0"], cwd=ROOT)

    with lived_in.identity_provider() as provider, Installation(pg_config, ROOT / "build/18-O0") as newest:
        old = new_cluster()
        db = old.create_database("app")
        lived_in.populate(db, provider)
        before = lived_in.stored_state(db)
        old.stop()
        provider.always = None
        calls = len(provider.requests)

        new = Cluster(newest)
        new.copy_secrets(old)
        old_side = ["--old-bindir", installation.bindir, "--old-datadir", old.data]
        newest.run(
            "pg_upgrade",
            "--no-sync",
            "-U",
            "postgres",
            *old_side,
            "--new-datadir",
            new.data,
            cwd=new.directory,
        )
        assert len(provider.requests) == calls, "a worker ran during the upgrade"

        provider.always = lived_in.UNAVAILABLE
        upgraded = new.start().database("app")
        assert lived_in.stored_state(upgraded) == before
        lived_in.assert_carries_on(upgraded, provider)
        new.assert_no_crash()
