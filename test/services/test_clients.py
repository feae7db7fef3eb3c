"""The programs in examples/, through PgBouncer in transaction mode."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from harness import ROOT, UNPRIVILEGED, free_port, wait_until
from harness.system import run
from services.standin import Provider
from services.standin_http import Reply

EXAMPLES = ROOT / "examples"
RETRY = ROOT / "scripts/retry"
JWT_SECRET = "a-secret-that-only-these-tests-use"
KEY = "client-request-0001"


@pytest.fixture(scope="module")
def python():
    return Path(run([ROOT / "scripts/toolbox", "clients"]).strip()) / "python/bin/python"


@contextlib.contextmanager
def listening(command, port, **options):
    def is_up():
        assert process.poll() is None, f"{command[0]} ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(is_up)
            yield
        finally:
            process.kill()


@pytest.fixture
def bouncer(db):
    """Gives the environment in which a role reaches db. Successive transactions get different backends."""
    folder, port = db.cluster.installation.new_directory("pgbouncer-"), free_port()
    password = uuid.uuid4().hex
    (folder / "users").write_text(f'"postgres" "{password}"\n"app_{db.name}" "{password}"\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n{db.name} = host={db.cluster.host} port={db.cluster.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = md5\nauth_file = users\npool_mode = transaction\nmin_pool_size = 2\n"
        "server_round_robin = 1\nserver_reset_query_always = 1\nignore_startup_parameters = extra_float_digits\n"
    )
    address = {"PGHOST": "127.0.0.1", "PGPORT": str(port), "PGDATABASE": db.name, "PGPASSWORD": password}
    with listening(["/usr/sbin/pgbouncer", "pgbouncer.ini"], port, cwd=folder, **UNPRIVILEGED):
        yield lambda role: os.environ | address | {"PGUSER": role}


@pytest.fixture
def provider():
    with Provider("keycloak", ["user_alice", "user_bob"]) as server:
        yield server


@pytest.fixture
def forum(db, provider, bouncer):
    """The environment of the forum's unprivileged backend."""
    db.execute((EXAMPLES / "demo/schema.sql").read_text())
    db.execute("SELECT erasure.register_subject('users', 'sub', 'delete', %s, '2 min')", provider.add_to(db))
    role = db.create_role("app")
    db.execute(
        f"GRANT SELECT, INSERT, UPDATE ON users TO {role}; SELECT erasure.grant_access('{role}', 'app')"
    )
    return bouncer(role)


def python_client(folder, python):
    return [python, "erase.py"]


def node_client(folder, python):
    run([RETRY, "npm", "install", "--no-audit", "--no-fund"], cwd=folder)
    return ["node", "erase.mjs"]


def go_client(folder, python):
    run([RETRY, "go", "mod", "download"], cwd=folder)
    return ["go", "run", "."]


def java_client(folder, python):
    return ["java", "-cp", "/usr/share/java/postgresql.jar", "Erase.java"]


CLIENTS = {"python": python_client, "node": node_client, "go": go_client, "java": java_client}


@pytest.mark.parametrize("language", CLIENTS)
def test_client_erases_and_is_then_refused(db, forum, provider, python, tmp_path, language):
    folder = shutil.copytree(EXAMPLES / "clients" / language, tmp_path / language)
    command = CLIENTS[language](folder, python)

    receipt, refusal = run([*command, "user_alice", KEY], cwd=folder, env=forum).splitlines()

    assert "completed" in receipt
    assert db.value("SELECT operation_id::text FROM erasure.operations") in receipt
    assert refusal == "profile_erased"
    assert db.column("SELECT sub FROM users") == ["user_bob"]
    assert provider.accounts == {"user_bob"}


@pytest.fixture
def backend(forum, python):
    """Calls the HTTP example as a subject, and returns the status, the body and Location."""
    port = free_port()
    tokens = {}

    def call(subject, method, path, key=None, body=None):
        if subject not in tokens:
            claims = {"sub": subject, "exp": int(time.time()) + 600}
            tokens[subject] = run([python, "-c", f"import jwt; print(jwt.encode({claims}, {JWT_SECRET!r}))"])
        headers = {"Authorization": f"Bearer {tokens[subject].strip()}", "Content-Type": "application/json"}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request(
                method, path, body and json.dumps(body), headers | ({"Idempotency-Key": key} if key else {})
            )
            reply = connection.getresponse()
            content = reply.read()
        is_json = reply.headers.get_content_type() == "application/json"
        return reply.status, json.loads(content) if is_json else content, reply.headers["Location"]

    command = [python, "-B", "-m", "flask", "run", "--host=127.0.0.1", f"--port={port}"]
    with listening(command, port, cwd=EXAMPLES / "http_backend", env=forum | {"JWT_SECRET": JWT_SECRET}):
        yield call


def test_backend_erases_and_keeps_only_status_and_replay_open(backend):
    assert backend("user_alice", "GET", "/me")[:2] == (200, {"name": "Alice"})
    for key in [None, "short"]:
        assert backend("user_alice", "DELETE", "/me", key)[:2] == (
            400,
            {"error": "erasure_idempotency_key_invalid"},
        )

    status, receipt, location = backend("user_alice", "DELETE", "/me", KEY)
    assert (status, receipt["status"], location) == (200, "completed", None)

    erased = (401, {"error": "profile_erased"})
    assert backend("user_alice", "GET", "/me")[:2] == erased
    assert backend("user_alice", "PUT", "/me", body={"name": "Alice"})[:2] == erased
    assert backend("user_alice", "DELETE", "/me", "client-request-0002")[:2] == erased
    assert backend("user_alice", "DELETE", "/me", KEY)[:2] == (200, receipt)
    path = f"/me/erasures/{receipt['operationId']}"
    assert backend("user_alice", "GET", path)[:2] == (200, receipt)

    foreign = backend("user_bob", "GET", path)
    assert foreign[0] == 404
    assert foreign == backend("user_bob", "GET", f"/me/erasures/{uuid.uuid4()}")
    assert backend("user_bob", "DELETE", "/me", KEY)[:2] == (409, {"error": "erasure_idempotency_conflict"})
    assert backend("user_bob", "PUT", "/me", body={"name": "Robert"})[:2] == (200, {"name": "Robert"})


def test_backend_answers_202_while_the_provider_is_down(backend, provider):
    provider.always = Reply(503)
    status, receipt, location = backend("user_alice", "DELETE", "/me", KEY)
    assert (status, receipt["status"], location) == (202, "pending", f"/me/erasures/{receipt['operationId']}")
    assert backend("user_alice", "GET", "/me")[0] == 401

    provider.always = None
    wait_until(lambda: backend("user_alice", "GET", location)[1]["status"] == "completed", 120)
    assert provider.accounts == {"user_bob"}


def test_django_migrates_and_runs_its_tests(db, bouncer, python):
    def django(environment, *arguments):
        return run(
            [python, "-B", "-m", "django", *arguments, "--settings=settings"],
            cwd=EXAMPLES / "django",
            env=environment,
        )

    django(bouncer("postgres"), "migrate")
    django(bouncer("postgres"), "makemigrations", "--check")
    db.execute("SELECT erasure.erase_subject('alice', %s)", KEY)

    # The runner creates and drops a database, which a pooler's idle connections would prevent.
    assert "Found 3 test(s)" in django(db.environment, "test", "--noinput")
    assert db.count("pg_database WHERE datname = %s", f"test_{db.name}") == 0
