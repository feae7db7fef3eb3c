import base64
import json
import re
import subprocess

import pytest

from harness import ROOT
from services.standin import Provider
from services.standin_http import Reply
from services.standin_s3 import ObjectStore


def openssl(*arguments):
    return subprocess.run(["openssl", *arguments], check=True, capture_output=True, text=True).stdout


def new_key(db):
    db.cluster.write_secret("signing_key", openssl("genpkey", "-algorithm", "ed25519"))


@pytest.fixture
def shop(new_cluster):
    db = new_cluster(preload=False).create_database("app")
    new_key(db)
    db.execute("""
        CREATE TABLE users (id int PRIMARY KEY, sub text NOT NULL UNIQUE);
        CREATE TABLE "paniers é" (user_id int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE invoices (user_id int);
        INSERT INTO users VALUES (1, 'ann-the-subject');
        INSERT INTO "paniers é" VALUES (1), (1);
        INSERT INTO invoices VALUES (1), (1), (1);
        SELECT erasure.register_subject('users', 'sub', identity => 'retain');
        SELECT erasure.link('invoices', 'user_id', 'users');
        SELECT erasure.set_rule('subject', 'invoices', 'user_id', 'retain', legal_basis => 'AO § 147')""")
    return db


def erase(db, subject="ann-the-subject"):
    return db.value("SELECT erasure.erase_subject(%s, %s)", subject, f"idempotency-key-{subject}")


def certificate(db, receipt):
    return db.value("SELECT erasure.certificate(%s)", receipt["operationId"])


def verify(db, envelope):
    return db.value("SELECT erasure.verify_certificate(%s)", json.dumps(envelope))


def refused(db, envelope):
    db.fails(
        "22023",
        "SELECT erasure.verify_certificate(%s)",
        json.dumps(envelope),
        match="certificate is not valid",
    )


def with_changed_count(envelope):
    payload = base64.b64decode(envelope["payload"]).replace(b'"rows": 3', b'"rows": 4')
    return envelope | {"payload": base64.b64encode(payload).decode()}


def test_states_what_was_done_and_nothing_of_the_person(shop):
    receipt = erase(shop)
    envelope = certificate(shop, receipt)
    payload = verify(shop, envelope)
    assert payload.pop("requestedAt") <= receipt["completedAt"]
    assert payload == {
        "version": 1,
        "operationId": receipt["operationId"],
        "scope": "subject",
        "kind": "erase",
        "completedAt": receipt["completedAt"],
        "rowsDeleted": 3,
        "tables": [
            {"relation": 'public."paniers é"', "action": "delete", "rows": 2},
            {"relation": "public.invoices", "action": "retain", "rows": 3, "legalBasis": "AO § 147"},
            {"relation": "public.users", "action": "delete", "rows": 1},
        ],
        "services": [],
    }
    shop.execute("SET TIME ZONE 'Asia/Tokyo'; SET extra_float_digits = 0")
    assert certificate(shop, receipt) == envelope
    for other in [with_changed_count(envelope), envelope | {"payloadType": "text/plain"}, {}, [], None]:
        refused(shop, other)


def test_openssl_verifies_it_as_the_manual_shows(shop, tmp_path):
    receipt = erase(shop)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/proof.md").read_text(), re.S)
    fetch, check = [block for block in blocks if "certificate.json" in block]

    def shell(script):
        environment = shop.environment | {"OPERATION_ID": receipt["operationId"], "LC_ALL": "C.UTF-8"}
        return subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert shell(fetch).returncode == 0
    assert "Signature Verified Successfully" in shell(check).stdout
    file = tmp_path / "certificate.json"
    file.write_text(json.dumps(with_changed_count(json.loads(file.read_text()))))
    assert "Signature Verification Failure" in shell(check).stdout


def test_earlier_keys_verify_until_they_are_revoked(shop):
    receipt = erase(shop)
    old = certificate(shop, receipt)
    old_public_key = shop.value("SELECT erasure.signing_public_key()")
    new_key(shop)
    reader = shop.connect()
    reader.execute("SET default_transaction_read_only = on")
    reader.fails(
        "RE006", "SELECT erasure.certificate(%s)", receipt["operationId"], match="signing_public_key"
    )
    new = certificate(shop, receipt)
    assert certificate(reader, receipt) == new != old
    assert verify(shop, old) == verify(shop, new)

    other = shop.cluster.create_database("other")
    refused(other, old)
    assert (
        other.value("SELECT erasure.trust_signing_key(%s)", old_public_key) == old["signatures"][0]["keyid"]
    )
    assert verify(other, old) == verify(other, new)
    restored = shop.cluster.create_database("restored", extension=False)
    restored.psql(shop.dump())
    assert verify(restored, old) == verify(shop, old)

    for envelope in [old, new]:
        shop.execute("SELECT erasure.revoke_signing_key(%s)", envelope["signatures"][0]["keyid"])
        refused(shop, envelope)
    shop.fails("RE006", "SELECT erasure.certificate(%s)", receipt["operationId"], match="revoked")


def test_refuses_a_key_that_cannot_sign(shop):
    receipt = erase(shop)
    for content in [
        "",
        "not a key",
        openssl("genpkey", "-algorithm", "ed448"),
        openssl("genpkey", "-algorithm", "ed25519", "-aes256", "-pass", "pass:example"),
    ]:
        shop.cluster.write_secret("signing_key", content)
        shop.fails("RE006", "SELECT erasure.certificate(%s)", receipt["operationId"], match="openssl genpkey")
    shop.fails("42704", "SELECT erasure.certificate(gen_random_uuid())")
    shop.fails("22023", "SELECT erasure.trust_signing_key('not a key')")


def test_lists_a_workspaces_stores_without_its_key(shop):
    with ObjectStore(["exports/acme/1.csv", "exports/other/1.csv"]) as store:
        store.add_to(shop, "files")
        shop.execute("""
            CREATE TABLE orgs (slug text PRIMARY KEY);
            INSERT INTO orgs VALUES ('acme');
            SELECT erasure.register_workspace('orgs', 'slug');
            SELECT erasure.register_participant('exports');
            SELECT erasure.add_store_resource('exports', 'files', '{"bucket": "files", "prefix": "exports/{slug}/"}')""")
        receipt = shop.value("SELECT erasure.delete_workspace('acme', 'an-idempotency-key')")
        shop.execute("CALL erasure.run_due()")
    payload = verify(shop, certificate(shop, receipt))
    assert payload["tables"] == [{"relation": "public.orgs", "action": "delete", "rows": 1}]
    assert [(entry["service"], entry["outcome"], entry["processed"]) for entry in payload["services"]] == [
        ("files", "deleted", 1)
    ]
    assert "acme" not in json.dumps(payload)


def test_states_each_services_outcome(shop):
    def outcome(receipt):
        payload = verify(shop, certificate(shop, receipt))
        assert "subject" not in json.dumps(payload | {"scope": ""})
        [service] = payload["services"]
        assert payload["requestedAt"] <= service["at"] <= payload["completedAt"]
        return service["service"], service["outcome"]

    with Provider("keycloak", ["ann-the-subject"]) as provider:
        provider.add_to(shop, "login")
        shop.execute(
            "SELECT erasure.register_subject('users', 'sub', identity => 'delete', provider => 'login')"
        )
        ann, bob = erase(shop), erase(shop, "bob-the-subject")
        shop.fails("55000", "SELECT erasure.certificate(%s)", ann["operationId"], match="pending")
        shop.execute("CALL erasure.run_due()")
        provider.always = Reply(400, {})
        cid = erase(shop, "cid-the-subject")
        shop.execute("CALL erasure.run_due()")
    shop.execute("SELECT erasure.resolve(%s, 'deleted this subject in the console')", cid["operationId"])
    assert outcome(ann) == ("login", "deleted")
    assert outcome(bob) == ("login", "already_absent")
    assert outcome(cid) == ("login", "resolved_by_hand")
