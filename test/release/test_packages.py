"""Installed from the package or from a clone, the extension works with the checkout gone."""

import os
import shutil

import pytest

from harness import ROOT, Cluster, Installation
from harness.system import run


def make(checkout, *arguments):
    """As a user would type it, with nothing inherited from the make that runs the tests."""
    inherited = {"MAKEFLAGS", "MFLAGS", "MAKELEVEL", "OPTIMIZE", "ERASURE_BUILD"}
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    run(["make", f"-j{os.cpu_count()}", *arguments], cwd=checkout, env=environment)


@pytest.fixture(scope="module")
def built_clone(tmp_path_factory):
    clone = tmp_path_factory.mktemp("clone")
    run(["git", "clone", "--quiet", ROOT, clone])
    make(clone)
    return clone


def from_source(checkout, target):
    make(checkout, "install", f"DESTDIR={target}")


def from_package(checkout, target):
    make(checkout, "deb")
    (package,) = checkout.glob("build/*.deb")
    depends = run(["dpkg-deb", "--field", package, "Depends"])
    assert all(name in depends for name in ["postgresql-", "libcurl", "libssl", "libpugixml"])
    run(["dpkg", "--dry-run", "--log=/dev/null", "--install", package])
    run(["dpkg-deb", "--extract", package, target])


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("install", [from_source, from_package])
def test_the_installed_extension_erases(built_clone, tmp_path, install):
    hidden = tmp_path / "out-of-reach"
    with Installation(extension=False) as installation:
        install(built_clone, installation.directory)
        shutil.move(built_clone, hidden)
        try:
            db = Cluster(installation).start().create_database()
            db.execute((ROOT / "examples/demo/schema.sql").read_text())
            db.execute("SELECT erasure.register_subject('users', 'sub', 'retain')")
            receipt = db.value("SELECT erasure.erase_subject('user_alice', 'package-request-0001')")
            assert receipt["status"] == "completed"
            assert db.column("SELECT sub FROM users") == ["user_bob"]
            db.fails("RE001", "INSERT INTO users VALUES (1, 'user_alice', 'Alice')")
        finally:
            shutil.move(hidden, built_clone)

        make(built_clone, "uninstall", f"DESTDIR={installation.directory}")
        assert [*installation.pkglibdir.glob("erasure*"), *installation.extension_dir.glob("erasure*")] == []
