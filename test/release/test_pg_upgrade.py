"""pg_upgrade from 15 to 18 keeps everything, and needs no adopt_services()."""

from pathlib import Path

import pytest

from harness import ROOT, Cluster, Installation
from harness.system import run
from support import lived_in


def built_for(major):
    """Both servers come from one source, because 18 may not read the dump of a minor release newer than it."""
    pg_config = Path(run([ROOT / "scripts/toolbox", f"pg{major}"]).strip()) / "bin/pg_config"
    run(["make", "-j2", f"on-{major}", "GOALS=all", "OPTIMIZE=-O0", "VARIANT=-upgrade"], cwd=ROOT)
    return Installation(pg_config, ROOT / f"build/{major}-O0-upgrade")


@pytest.mark.timeout(1800)
def test_pg_upgrade():
    with lived_in.identity_provider() as provider, built_for(15) as oldest, built_for(18) as newest:
        old = Cluster(oldest).start()
        db = old.create_database("app")
        lived_in.populate(db, provider)
        before = lived_in.stored_state(db)
        old.stop()
        provider.always = None
        calls = len(provider.requests)

        new = Cluster(newest)
        new.copy_secrets(old)
        old_side = ["--old-bindir", oldest.bindir, "--old-datadir", old.data]
        try:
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
        finally:
            for log in new.data.glob("pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log"):
                print(log.read_text().partition("pg_restore: error")[2])
        assert len(provider.requests) == calls, "a worker ran during the upgrade"

        provider.always = lived_in.UNAVAILABLE
        upgraded = new.start().database("app")
        assert lived_in.stored_state(upgraded) == before
        lived_in.assert_carries_on(upgraded, provider)
        new.assert_no_crash()
