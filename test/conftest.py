import contextlib
import os
import signal

import pytest

from harness import ROOT, Cluster, Installation

# A developer's PGHOSTADDR or PGSERVICE would lead the tests to a server that is not ours.
for variable in [name for name in os.environ if name.startswith("PG") and name != "PG_CONFIG"]:
    del os.environ[variable]


def pytest_collection_modifyitems(items):
    """The first test of an outside server or a client also waits for it to start or to compile."""
    for item in items:
        if item.path.parent.name == "services":
            item.add_marker(pytest.mark.timeout(900))


@pytest.fixture(scope="session")
def installation():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Installation() as staged:
        yield staged


@pytest.fixture(scope="session")
def cluster(installation):
    """The preloaded server that tests share. A test that changes or stops a server uses new_cluster."""
    return Cluster(installation).start()


@contextlib.contextmanager
def databases_in(server):
    log_start = len(server.log())
    made = []

    def make(**options):
        made.append(server.create_database(**options))
        return made[-1]

    yield make
    print(server.log()[log_start:][-6000:])
    for database in made:
        server.drop_database(database)
    server.assert_no_crash(log_start)


@pytest.fixture
def new_db(cluster):
    """Makes databases in the shared server: new_db(extension=False, options="ENCODING ...")."""
    with databases_in(cluster) as make:
        yield make


@pytest.fixture
def db(new_db):
    """A new database with the extension, served by the background worker."""
    return new_db()


@pytest.fixture(scope="session")
def plain_cluster(installation):
    """A shared server that does not preload the library."""
    return Cluster(installation, preload=False).start()


@pytest.fixture
def plain_db(plain_cluster):
    """A new database with the extension and no worker: jobs move only on CALL erasure.run_due()."""
    with databases_in(plain_cluster) as make:
        yield make()


@pytest.fixture
def new_cluster(installation):
    """Starts private servers, with the arguments of Cluster. They and their standbys end with the test."""
    made = []

    def make(settings=None, **options):
        if options.get("cron") and not installation.has_extension("pg_cron"):
            pytest.skip(f"pg_cron is not installed for PostgreSQL {installation.major}")
        made.append(Cluster(installation, settings, **options))
        return made[-1].start()

    yield make
    for server in made:
        made.extend(server.standbys)
    try:
        for server in made:
            print(server.log()[-6000:])
            server.assert_no_crash()
    finally:
        for server in made:
            server.destroy()


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's schemas, beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "schemas").is_dir():
        pytest.skip(f"third-party schemas are not in {folder}")
    return folder
