import pytest

from schemas.app import App
from services.standin import Provider
from services.standin_s3 import ObjectStore

# The extension's tables start empty, so emptying them makes it new again.
EMPTY_THE_DATABASE = """
    SET client_min_messages = error;
    SET session_replication_role = replica;
    DO $$ DECLARE statement text; BEGIN
        FOR statement IN
            SELECT format('DROP SCHEMA IF EXISTS %I CASCADE', nspname) FROM pg_namespace
            WHERE nspname !~ '^(pg_|information_schema$|erasure$)'
            UNION ALL
            SELECT format('DELETE FROM %s', oid::regclass) FROM pg_class
            WHERE relnamespace = 'erasure'::regnamespace AND relkind = 'r'
        LOOP EXECUTE statement; END LOOP;
    END $$;
    CREATE SCHEMA public;
    GRANT USAGE ON SCHEMA public TO PUBLIC;
"""

# A closed session's backend lives on for a moment, with its locks and temporary tables.
OTHERS_HAVE_LEFT = """
    SELECT count(pg_terminate_backend(pid)) = 0 FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
"""


@pytest.fixture(scope="module")
def reused_db(plain_cluster):
    database = plain_cluster.create_database()
    yield database
    plain_cluster.drop_database(database)


@pytest.fixture
def emptied_db(reused_db):
    """As plain_db, for modules with many short tests: emptying a database is quicker than making one."""
    server = reused_db.cluster
    log_start = len(server.log())
    yield reused_db
    reused_db.close()
    print(server.log()[log_start:][-6000:])
    server.assert_no_crash(log_start)
    with reused_db:
        reused_db.wait_for(OTHERS_HAVE_LEFT)
        reused_db.execute(EMPTY_THE_DATABASE)
        for role in reused_db.column(
            "SELECT rolname FROM pg_roles WHERE rolname LIKE %s", f"%\\_{reused_db.name}"
        ):
            reused_db.execute(f'DROP OWNED BY "{role}" CASCADE; DROP ROLE "{role}"')


@pytest.fixture
def app(request, emptied_db):
    return App(emptied_db, getattr(request, "param", "whole"))


@pytest.fixture
def store():
    with ObjectStore() as running:
        yield running


@pytest.fixture
def provider():
    with Provider("clerk") as started:
        yield started
