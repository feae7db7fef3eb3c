"""Identity providers that answer as their documentation and recorded traffic say."""

import base64
import hmac
import json
import time
from urllib.parse import parse_qsl, unquote

from . import aws
from .standin_http import HANG, Reply, StandIn

__all__ = ["HANG", "IDENTITY_KINDS", "Provider", "Reply"]

SCIM = "urn:ietf:params:scim:api:messages:2.0:"
NOT_FOUND = Reply(404, {"message": "Not Found"})

OWN_SETTINGS = {
    "keycloak": {"realm": "app", "client_id": "eraser"},
    "clerk": {},
    "auth0": {"client_id": "eraser"},
    "workos": {},
    "supabase": {},
    "cognito": {"user_pool_id": "us-east-1_pool", "access_key_id": "AKIDTEST"},
    "scim": {},
    "webhook": {},
}
IDENTITY_KINDS = list(OWN_SETTINGS)

USERS = {
    "keycloak": "/admin/realms/app/users",
    "clerk": "/v1/users",
    "auth0": "/api/v2/users",
    "workos": "/user_management/users",
    "supabase": "/admin/users",
    "scim": "/Users",
}

PROBES = {
    "keycloak": ("/count", 1),
    "clerk": ("/count", {"object": "total_count", "total_count": 1}),
    "workos": ("?limit=1", {"data": []}),
    "scim": ("?count=1", {"schemas": [SCIM + "ListResponse"]}),
}


def missing(kind, user):
    clerk = {"code": "resource_not_found", "long_message": f"No user was found with id {user}"}
    return {
        "keycloak": {"error": "User not found"},
        "clerk": {"errors": [clerk]},
        "auth0": {"statusCode": 404, "errorCode": "inexistent_user"},
        "workos": {"message": f"User not found: '{user}'.", "code": "entity_not_found", "entity_id": user},
        "supabase": {"code": 404, "error_code": "user_not_found"},
        "scim": {"schemas": [SCIM + "Error"], "status": "404", "detail": f"Resource {user} not found"},
    }[kind]


class Provider(StandIn):
    """accounts is the set of live subjects, tokens the valid tokens, and events what a webhook received."""

    def __init__(self, kind, accounts=(), **options):
        self.kind = kind
        self.own_settings = OWN_SETTINGS[kind]
        self.accounts = set(accounts)
        self.tokens = set()
        self.grants = 0
        self.events = []
        if kind == "webhook":
            self.secret = "whsec_" + base64.b64encode(b"thirty-two bytes for the webhook").decode()
        super().__init__(**options)

    def grant(self, request):
        form = dict(parse_qsl(request.body.decode(errors="replace")))
        if (self.kind, request.path) == ("keycloak", "/realms/app/protocol/openid-connect/token"):
            basic = base64.b64encode(f"eraser:{self.secret}".encode()).decode()
            valid = request.headers.get("authorization") == f"Basic {basic}"
        elif (self.kind, request.path) == ("auth0", "/oauth/token"):
            valid = (form.get("client_secret"), form.get("audience")) == (self.secret, f"{self.url}/api/v2/")
        else:
            return None
        if not valid or form.get("grant_type") != "client_credentials":
            return Reply(401, {"error": "invalid_client"})
        self.grants += 1
        self.tokens.add(f"token-{self.grants}")
        return Reply(200, {"access_token": f"token-{self.grants}", "token_type": "Bearer", "expires_in": 300})

    def answer(self, request):
        return {"cognito": self._cognito, "webhook": self._webhook}.get(self.kind, self._rest)(request)

    def _rest(self, request):
        users = USERS[self.kind]
        if not request.path.startswith(users):
            return NOT_FOUND
        accepted = self.tokens if self.kind in ("keycloak", "auth0") else {self.secret}
        if request.headers.get("authorization", "").removeprefix("Bearer ") not in accepted:
            return Reply(401, {"message": "Unauthorized"})
        rest = request.target.removeprefix(users)
        if self.kind in PROBES and (request.method, rest) == ("GET", PROBES[self.kind][0]):
            return Reply(200, PROBES[self.kind][1])
        if rest.count("/") != 1:
            return NOT_FOUND

        user = unquote(rest[1:])
        if user not in self.accounts and (self.kind, request.method) != ("auth0", "DELETE"):
            return Reply(404, missing(self.kind, user))
        if request.method == "GET":
            return Reply(200, {"user_id" if self.kind == "auth0" else "id": user})
        self.accounts.discard(user)
        bodies = {"clerk": {"object": "user", "id": user, "deleted": True}, "workos": "", "supabase": {}}
        return Reply(200, bodies[self.kind]) if self.kind in bodies else Reply(204)

    def _cognito(self, request):
        """Every account is federated: its user name is not its sub."""
        if request.path != "/":
            return NOT_FOUND
        if not aws.is_signed(request, self.secret, "cognito-idp"):
            return Reply(400, {"__type": "InvalidSignatureException"})
        action, body = request.headers["x-amz-target"].partition(".")[2], json.loads(request.body)
        if action == "ListUsers":
            subs = self.accounts & set(body.get("Filter", "").split('"'))
            users = [{"Username": f"Google_{s}", "Attributes": [{"Name": "sub", "Value": s}]} for s in subs]
            return Reply(200, {"Users": users})
        user = body["Username"].partition("Google_")[2]
        if action != "AdminDeleteUser" or user not in self.accounts:
            return Reply(400, {"__type": "UserNotFoundException"})
        self.accounts.remove(user)
        return Reply(200)

    def _webhook(self, request):
        if request.path != "/":
            return NOT_FOUND
        name, timestamp = request.headers["webhook-id"], request.headers["webhook-timestamp"]
        key = base64.b64decode(self.secret.removeprefix("whsec_"))
        mac = base64.b64encode(hmac.digest(key, f"{name}.{timestamp}.".encode() + request.body, "sha256"))
        if (
            request.headers["webhook-signature"] != f"v1,{mac.decode()}"
            or abs(time.time() - int(timestamp)) > 300
        ):
            return Reply(401)
        self.events.append(json.loads(request.body))
        if self.events[-1]["type"] == "identity.account.delete":
            self.accounts.discard(self.events[-1]["data"]["subject"])
        return Reply(204)
