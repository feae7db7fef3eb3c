"""Secrets and certificates work however an editor saved them, or the message names the cause."""

import pytest

from harness.system import run
from services.app import App
from services.standin import Provider


def saved_on_windows(text):
    return (text.strip().replace("\n", " \r\n") + " \r\n\r\n").encode("utf-8-sig")


@pytest.mark.parametrize(
    ("file", "error"), [("secret", "secret_malformed"), ("ca_file", "ca_file_unreadable")]
)
def test_a_services_files(db, file, error):
    with Provider("keycloak") as provider:
        text = provider.secret if file == "secret" else provider.certificate.path.read_text()

        def probe(name, content):
            path = db.cluster.write_secret(f"{db.name}-{name}", content)
            changes = {"secret": path.name, "write_secret": False} if file == "secret" else {file: str(path)}
            return App(db).probe(provider.add_to(db, **changes))

        assert probe("windows", saved_on_windows(text))["ok"]
        refused = probe("wide", text.encode("utf-16"))
        assert refused["error"] == error and "UTF-8" in refused["detail"]


def test_the_signing_key(db):
    pem = run(["openssl", "genpkey", "-algorithm", "ed25519"])
    db.cluster.write_secret("signing_key", pem)
    public_key = db.value("SELECT erasure.signing_public_key()")
    db.cluster.write_secret("signing_key", pem.encode("utf-16"))
    db.fails("RE006", "SELECT erasure.signing_public_key()", match="UTF-8")
    db.cluster.write_secret("signing_key", saved_on_windows(pem))
    assert db.value("SELECT erasure.signing_public_key()") == public_key
