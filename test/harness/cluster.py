"""One throwaway server."""

import itertools
import os
import re
import secrets
import shutil
import signal

import psycopg

from .database import Database
from .system import UNPRIVILEGED, free_port, give_to_server, run, wait_until

DEFAULT_SETTINGS = {
    "fsync": "off",
    # It would take locks and change plans at a moment that no test chose.
    "autovacuum": "off",
    "shared_buffers": "64MB",
    "max_prepared_transactions": 10,
    "max_worker_processes": 16,
    "timezone": "UTC",
    "jit": "off",
}

# For `make test-sanitized`. The server frees nothing at exit, so leaks are not reported.
SERVER_ENVIRONMENT = {}
if "ERASURE_SERVER_PRELOAD" in os.environ:
    SERVER_ENVIRONMENT = {
        "LD_PRELOAD": os.environ["ERASURE_SERVER_PRELOAD"],
        "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }

CRASH = re.compile(r"\(PID (\d+)\) was terminated by signal|TRAP: |PANIC: |Sanitizer|runtime error: ")


class Cluster:
    """Listens on a private socket, and on 127.0.0.1 too with tcp=True. The superuser is postgres.

    cron=True preloads pg_cron for the database named "app". Clusters are copies of one template, and
    so share a system identifier, unless initdb=True.
    """

    def __init__(
        self, installation, settings=None, *, preload=True, cron=False, tcp=False, initdb=False, primary=None
    ):
        self.installation = installation
        self.directory = installation.new_directory("cluster-")
        self.data = self.directory / "data"
        self.secrets_dir = self.directory / "secrets"
        self.host = str(self.directory)
        self.port = free_port()
        self.standbys = []
        self._databases = []
        self._numbers = itertools.count(1)
        self._killed = set()
        installation.clusters.append(self)

        if primary:
            source = primary.dsn("postgres")
            installation.run("pg_basebackup", "-d", source, "-D", self.data, "-R", "-c", "fast", "--no-sync")
        elif initdb:
            installation.initdb(self.data)
        else:
            run(["cp", "-a", installation.template, self.data], cwd="/", **UNPRIVILEGED)

        self.secrets_dir.mkdir(mode=0o700)
        give_to_server(self.secrets_dir)
        if primary:
            self.copy_secrets(primary)
        else:
            self.write_secret("hash_key", secrets.token_hex(32))
            self.write_secret("signing_key", run(["openssl", "genpkey", "-algorithm", "ed25519"]))

        libraries = ["erasure"] * preload + ["pg_cron"] * cron
        own = {
            "listen_addresses": "127.0.0.1" if tcp else "",
            "unix_socket_directories": self.host,
            "port": self.port,
            "erasure.secrets_dir": self.secrets_dir,
        }
        if not primary:
            own = DEFAULT_SETTINGS | {"shared_preload_libraries": ",".join(libraries)} | own
        if cron:
            own |= {"cron.database_name": "app", "cron.host": self.host}
        self.configure(own | (settings or {}))

    def configure(self, settings):
        """Takes effect at the next start or reload."""
        with (self.data / "postgresql.conf").open("a") as file:
            for name, value in settings.items():
                quoted = str(value).replace("'", "''")
                file.write(f"{name} = '{quoted}'\n")

    def write_secret(self, name, content):
        """By a rename, so that a worker never reads half of it."""
        draft = self.directory / "secret"
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.chmod(0o600)
        return give_to_server(draft).replace(self.secrets_dir / name)

    def copy_secrets(self, other):
        for file in other.secrets_dir.iterdir():
            self.write_secret(file.name, file.read_bytes())

    def _pg_ctl(self, *arguments):
        self.installation.run(
            "pg_ctl", "-D", self.data, "-w", "-t", "120", *arguments, env=SERVER_ENVIRONMENT
        )

    def start(self):
        try:
            self._pg_ctl("-l", self.directory / "server.log", "start")
        except RuntimeError as error:
            raise RuntimeError(f"{error}\n{self.log()[-4000:]}") from None
        return self

    def stop(self, mode="fast"):
        self._disconnect()
        if (self.data / "postmaster.pid").exists():
            self._pg_ctl("-m", mode, "stop")

    def restart(self, mode="fast"):
        """mode="immediate" loses the server's memory, as a crash does."""
        self.stop(mode)
        self.start()

    def reload(self):
        self._pg_ctl("reload")

    def promote(self):
        self._pg_ctl("promote")

    def crash(self, pid):
        """Kills one of this server's processes, and waits for the end of crash recovery."""
        parent = int(run(["ps", "-o", "ppid=", "-p", pid]))
        assert parent == self.pid, f"process {pid} does not belong to this cluster"
        ready = "database system is ready to accept"
        starts = self.log().count(ready)
        self._killed.add(str(pid))
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: self.log().count(ready) > starts, message="recovery ends")
        self._disconnect()

    def standby(self, settings=None):
        """A started streaming replica with the same secrets."""
        self.standbys.append(Cluster(self.installation, settings, primary=self))
        return self.standbys[-1].start()

    def wait_for_replay(self, standby):
        position = self.database("postgres").value("SELECT pg_current_wal_lsn()::text")
        standby.database("postgres").wait_for("SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", position)

    @property
    def pid(self):
        return int((self.data / "postmaster.pid").read_text().split()[0])

    def log(self):
        path = self.directory / "server.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def assert_no_crash(self, since=0):
        """Fails if a process died other than by crash()."""
        log = self.log()[since:]
        for found in CRASH.finditer(log):
            assert found[1] in self._killed, (
                f"the server crashed:\n{log[max(0, found.start() - 1500) :][:6000]}"
            )

    def dsn(self, database, user="postgres"):
        return f"host={self.host} port={self.port} dbname={database} user={user}"

    def database(self, name):
        """A handle on a database that exists."""
        for database in self._databases:
            if database.name == name:
                return database
        self._databases.append(Database(self, name))
        return self._databases[-1]

    def create_database(self, name=None, *, extension=True, options=""):
        database = self.database(name or f"test_{next(self._numbers)}")
        self._administer(f'CREATE DATABASE "{database.name}" {options}')
        if extension:
            database.execute("CREATE EXTENSION erasure")
        return database

    def drop_database(self, database):
        database.close()
        self._databases.remove(database)
        self._administer(f'DROP DATABASE IF EXISTS "{database.name}" WITH (FORCE)')

    def _administer(self, statement):
        def connect():
            try:
                return psycopg.connect(self.dsn("postgres"), autocommit=True)
            except psycopg.OperationalError:
                return None

        with wait_until(connect, message="the server accepts connections") as connection:
            connection.execute(statement)

    def _disconnect(self):
        for database in self._databases:
            database.close()

    def destroy(self):
        if self in self.installation.clusters:
            self.installation.clusters.remove(self)
            self.stop("immediate")
            shutil.rmtree(self.directory)
