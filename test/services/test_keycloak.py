"""Against a real Keycloak, over TLS."""

import pytest

from .app import App
from .servers import Keycloak


@pytest.fixture(scope="module")
def keycloak():
    with Keycloak() as server:
        yield server


def test_the_account_and_its_sessions_go(db, keycloak):
    ann, bob = keycloak.create_user("ann"), keycloak.create_user("bob")
    session = keycloak.log_in("ann")
    assert "access_token" in keycloak.log_in("bob")
    web = keycloak.admin("GET", "/clients?clientId=web")[0]["id"]

    def users_with_sessions():
        return {session["userId"] for session in keycloak.admin("GET", f"/clients/{web}/user-sessions")}

    assert users_with_sessions() == {ann, bob}
    app = App(db).with_users(keycloak.add_to(db))
    assert app.probe("keycloak")["ok"]
    app.expect(app.erase(ann), "completed")

    assert (keycloak.find("ann"), keycloak.find("bob")) == (None, bob)
    assert users_with_sessions() == {bob}
    assert keycloak.log_in("ann")["error"] == "invalid_grant"
    refreshed = keycloak.token(
        grant_type="refresh_token", client_id="web", refresh_token=session["refresh_token"]
    )
    assert refreshed["error"] == "invalid_grant"


def test_an_account_that_is_already_gone_completes(db, keycloak):
    subject = keycloak.create_user("cat")
    keycloak.admin("DELETE", f"/users/{subject}")
    app = App(db).with_users(keycloak.add_to(db, known_account=keycloak.create_user("canary")))
    operation = app.erase(subject)
    app.expect(operation, "completed")
    assert "absent" in str(app.inventory(operation))


def test_a_missing_role_fails_and_the_retry_completes_after_repair(db, keycloak):
    app = App(db).with_users(keycloak.add_to(db, client_id="newcomer"))
    assert "manage-users" in str(app.probe("keycloak"))
    operation = app.erase(keycloak.create_user("dan"))
    app.expect(operation, "failed", "http_403")
    assert keycloak.find("dan")

    management = keycloak.admin("GET", "/clients?clientId=realm-management")[0]["id"]
    role = keycloak.admin("GET", f"/clients/{management}/roles/manage-users")
    account = keycloak.find("service-account-newcomer")
    keycloak.admin("POST", f"/users/{account}/role-mappings/clients/{management}", [role])
    app.expect(app.retry(operation), "completed")
    assert not keycloak.find("dan")


def test_a_wrong_realm_or_base_path_never_completes(db, keycloak):
    mistakes = [{"realm": "ap"}, {"realm": "master"}, {"url": f"{keycloak.url}/auth"}, {"ca_file": None}]
    for number, mistake in enumerate(mistakes):
        app = App(db).with_users(keycloak.add_to(db, **mistake))
        assert not app.probe("keycloak")["ok"]
        app.expect(app.erase(keycloak.create_user(f"eve{number}")), "failed")
        assert keycloak.find(f"eve{number}")
