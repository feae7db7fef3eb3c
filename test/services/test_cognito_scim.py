"""Against other people's implementations of Cognito's API and of SCIM."""

from .app import App
from .servers import Moto, Scim


def test_cognito(db):
    with Moto() as moto:
        pool = moto.cognito("CreateUserPool", PoolName="app")["UserPool"]["Id"]
        ann, _ = (
            moto.cognito("AdminCreateUser", UserPoolId=pool, Username=name)["User"] for name in ("ann", "bob")
        )
        sub = next(attribute["Value"] for attribute in ann["Attributes"] if attribute["Name"] == "sub")

        app = App(db).with_users(moto.add_to(db, access_key_id="tests", user_pool_id="us-east-1_wrong"))
        operation = app.erase(sub)
        app.expect(operation, "failed", "user_pool_not_found")

        moto.add_to(db, access_key_id="tests", user_pool_id=pool)
        app.expect(app.retry(operation), "completed")
        app.expect(app.erase("00000000-0000-4000-8000-000000000000"), "completed")
        app.expect(app.erase("bob"), "failed", "absence_unproven")
        assert [user["Username"] for user in moto.cognito("ListUsers", UserPoolId=pool)["Users"]] == ["bob"]


def test_scim(db):
    with Scim() as scim:
        schemas = ["urn:ietf:params:scim:schemas:core:2.0:User"]
        ann, bob = (
            scim.call("POST", "/v2/Users", {"schemas": schemas, "userName": n})["id"] for n in ("ann", "bob")
        )

        app = App(db).with_users(scim.add_to(db, url=f"{scim.url}/v3"))
        operation = app.erase(ann)
        app.expect(operation, "failed")

        scim.add_to(db)
        app.expect(app.retry(operation), "completed")
        app.expect(app.erase("never-existed"), "completed")
        assert [user["id"] for user in scim.call("GET", "/v2/Users")["Resources"]] == [bob]
