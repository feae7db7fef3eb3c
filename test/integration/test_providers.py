"""Only a provider's own proof completes a job. Every kind runs against a stand-in over TLS."""

import socket
from urllib.parse import quote

import pytest

from harness import raises
from services.app import App
from services.standin import IDENTITY_KINDS, Provider, Reply

ANN = "user_ann"


@pytest.fixture(params=IDENTITY_KINDS)
def provider(request):
    with Provider(request.param) as started:
        start = {"cognito": "user-", "auth0": "auth0|"}.get(request.param, "user_")
        started.sub = lambda name: f"{start}{name}"
        yield started


def test_deletes_the_account_and_no_other(db, provider):
    ann, bob = provider.sub("ann"), provider.sub("bob")
    provider.accounts = {ann, bob}
    app = App(db).with_users(provider.add_to(db))
    assert app.probe(provider.kind)["ok"]

    app.expect(app.erase(ann), "completed")
    app.expect(app.erase(provider.sub("never-existed")), "completed")
    assert provider.accounts == {bob}
    assert provider.grants <= 2, "one token for the probe, and one for the worker"


def test_nothing_but_proof_completes(db, provider):
    app = App(db).with_users(provider.add_to(db), max_attempts=1)
    with Provider(provider.kind) as elsewhere:
        replies = [
            Reply(404),
            Reply(404, {"message": "Not Found"}),
            Reply(404, "<html>Not Found</html>"),
            Reply(307, "", {"location": elsewhere.url}),
            Reply(200, "<html>Sign in</html>", {"content-type": "text/html"}),
            Reply(200, '{"deleted": true'),
            Reply(200, "[" * 500_000),
            Reply(200, {"deleted": True, "padding": "x" * 2_000_000}),
            Reply(200, "", {"content-length": 100, "connection": "close"}),
            Reply(502, "<html>Bad Gateway</html>"),
        ]
        for number, provider.always in enumerate(replies):
            assert app.settle(app.erase(provider.sub(number))).startswith("failed"), number
        assert not elsewhere.connections
    assert len(provider.requests) == len(replies)


def test_a_wrong_base_path_or_secret_never_completes(db, provider):
    app = App(db).with_users(provider.add_to(db, url=f"{provider.url}/wrong"))
    assert not app.probe(provider.kind)["ok"]
    operation = app.erase(provider.sub("ann"))
    app.expect(operation, "failed", "404")

    db.cluster.write_secret(provider.secret_name(db), "whsec_" + "A" * 32)
    provider.add_to(db, write_secret=False)
    app.expect(app.retry(operation), "failed")

    provider.add_to(db)
    app.expect(app.retry(operation), "completed")


def test_ids_reach_their_own_path_or_are_refused(db, provider):
    app = App(db).with_users(provider.add_to(db))
    awkward = ["auth0|1", "b?x=1", "b#", "b ", "%62", "b;x", "%2e%2e", "ünï", 'b" or sub = "b', "b\r\nx: y"]
    escaping = ["a/../b", "..", ".", "b/", "a\\..\\b"]
    provider.accounts = {"b", *awkward, *escaping}

    for subject in awkward + escaping:
        provider.requests.clear()
        operation = app.erase(subject)
        if provider.kind == "cognito" or (subject in escaping and provider.kind != "webhook"):
            app.expect(operation, "failed", "subject_unsafe")
            assert not provider.requests
            continue
        app.expect(operation, "completed")
        assert subject not in provider.accounts
        if provider.kind != "webhook":
            assert {request.target.rpartition("/")[2] for request in provider.requests} == {
                quote(subject, safe="")
            }
    assert "b" in provider.accounts


def test_a_subject_is_sent_as_utf8_whatever_the_database_holds(new_db):
    db = new_db(options="ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    with Provider("scim", ["rené"]) as provider:
        app = App(db).with_users(provider.add_to(db))
        app.expect(app.erase("rené"), "completed")
        assert not provider.accounts


def test_replies_and_secrets_stay_out_of_the_log(db, provider):
    subject = provider.sub("only-here")
    app = App(db).with_users(provider.add_to(db))
    provider.always = Reply(
        400, {"error": subject, "code": subject, "__type": subject, "message": provider.secret}
    )
    verdict = app.settle(app.erase(subject))
    assert verdict.startswith("failed")
    for text in (verdict, db.cluster.log()):
        assert subject not in text and provider.secret not in text


@pytest.mark.parametrize(("names", "trust"), [("IP:127.0.0.1", {"ca_file": None}), ("DNS:other.test", {})])
def test_an_untrusted_certificate_is_refused(db, names, trust):
    with Provider("clerk", [ANN], names=names) as provider:
        app = App(db).with_users(provider.add_to(db, **trust))
        app.expect(app.erase(ANN), "failed", "tls_untrusted")
        assert not provider.requests


def test_plain_http_is_refused(db):
    with Provider("clerk") as provider, raises("22023", "allow_local_http"):
        provider.add_to(db, url=provider.url.replace("https", "http"))


def test_proxy_variables_are_ignored(new_cluster, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy, Provider("clerk", [ANN]) as provider:
        for name in ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        db = new_cluster().create_database()
        app = App(db).with_users(provider.add_to(db))
        app.expect(app.erase(ANN), "completed")
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_calls_share_a_token_and_connections_within_the_limit(db):
    subjects = [f"user_{number}" for number in range(60)]
    with Provider("keycloak", subjects) as provider:
        provider.delay = 0.02
        App(db).with_users(provider.add_to(db, max_concurrency=4))
        db.execute("SELECT erasure.erase_subject(s, md5(s)) FROM unnest(%s::text[]) s", subjects)
        db.wait_for("SELECT bool_and(status = 'completed') FROM erasure.operations")
        assert not provider.accounts
        assert provider.grants == 1
        assert 1 < provider.most_at_once <= 4
        assert len(provider.connections) <= 4


def test_a_known_account_exposes_the_wrong_tenant(db, provider):
    if provider.kind == "webhook":
        with raises("22023", "unknown setting"):
            provider.add_to(db, known_account="canary")
        return
    app = App(db).with_users(provider.add_to(db, known_account=provider.sub("canary")))
    operation = app.erase(provider.sub("ann"))
    app.expect(operation, "failed", "known_account_missing")
    provider.accounts.add(provider.sub("canary"))
    app.expect(app.retry(operation), "completed")
