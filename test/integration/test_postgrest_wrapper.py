"""examples/postgrest, called with the role and the settings that PostgREST gives each request."""

import json

import pytest

from harness import ROOT, raises

KEY = "postgrest-request-0001"


@pytest.fixture
def api(new_cluster):
    db = new_cluster().create_database()
    db.execute((ROOT / "examples/demo/schema.sql").read_text())
    db.execute("SELECT erasure.register_subject('users', 'sub', 'retain')")
    db.execute("CREATE ROLE anon; CREATE ROLE authenticated")
    db.execute((ROOT / "examples/postgrest/erase_me.sql").read_text())
    return db


def request(db, subject, path, query, *arguments):
    with db.connection.transaction():
        db.execute(
            "SELECT set_config('role', %s, true), set_config('request.jwt.claims', %s, true),"
            " set_config('request.path', %s, true)",
            "authenticated" if subject else "anon",
            json.dumps({"sub": subject} if subject else {}),
            path,
        )
        db.execute("SELECT public.reject_erased()")
        return db.value(query, *arguments), db.value("SELECT current_setting('response.status', true)")


def test_a_caller_erases_only_themselves(api):
    with raises("42501"):
        request(api, "user_alice", "/", "SELECT erasure.erase_subject('user_bob', %s)", KEY)
    with raises("42501"):
        request(api, None, "/rpc/erase_me", "SELECT erase_me(%s)", KEY)

    receipt, status = request(api, "user_alice", "/rpc/erase_me", "SELECT erase_me(%s)", KEY)

    assert (receipt["status"], status) == ("completed", "200")
    assert api.column("SELECT sub FROM users") == ["user_bob"]


def test_an_erased_caller_keeps_only_status_and_replay(api):
    receipt, _ = request(api, "user_alice", "/rpc/erase_me", "SELECT erase_me(%s)", KEY)
    status = ("/rpc/my_erasure", "SELECT my_erasure(%s)", receipt["operationId"])

    assert request(api, "user_alice", "/rpc/erase_me", "SELECT erase_me(%s)", KEY)[0] == receipt
    assert request(api, "user_alice", *status)[0] == receipt
    assert request(api, "user_bob", *status)[0] is None
    with raises("PT401", "profile_erased"):
        request(api, "user_alice", "/posts", "SELECT 1")
    assert request(api, None, "/posts", "SELECT 1")[0] == 1
