"""Real servers, each on a free port of the loopback address with its data in a temporary folder."""

import base64
import functools
import hashlib
import http.client
import json
import os
import shutil
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree import ElementTree

from harness import UNPRIVILEGED, free_port, give_to_server, wait_until
from harness.system import run

from . import aws
from .certificates import certificate
from .service import Service

QUICK_JVM = "-Xms256m -Xmx768m -XX:TieredStopAtLevel=1"


@functools.cache
def downloads():
    return Path(run([Path(__file__).with_name("fetch.sh")]).strip())


class Server(Service):
    """Subclasses give launch(), and a path that answers 200 once the server is ready."""

    headers = {}

    def __init__(self):
        self.port = free_port()
        self.url = f"{'https' if self.certificate else 'http'}://127.0.0.1:{self.port}"
        self.directory = Path(tempfile.mkdtemp(prefix=f"erasure-{self.kind}-"))
        self.process = None
        try:
            self.launch()
            wait_until(self._is_ready, 600, f"{self.kind} starts")
        except BaseException:
            self.stop()
            raise

    def settings(self, **changes):
        """A server that has just started can take longer than the default timeout to answer."""
        return super().settings(**{"timeout_ms": 120000} | changes)

    def spawn(self, command, environment=(), **options):
        variables = {"PATH": os.defpath, "HOME": self.directory, "JAVA_HOME": downloads() / "conda/lib/jvm"}
        with (self.directory / "log").open("w") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                env=variables | dict(environment),
                cwd=self.directory,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )

    def _is_ready(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()[-4000:]
        try:
            return self.send("GET", self.ready_path, headers=self.headers)[0] == 200
        except (OSError, http.client.HTTPException):
            return False

    def send(self, method, target, body=b"", headers=()):
        if self.certificate:
            connection = http.client.HTTPSConnection(
                "127.0.0.1", self.port, context=self.certificate.client_context()
            )
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port)
        try:
            connection.request(method, target, body, dict(headers))
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def call(self, method, target, body=None, headers=()):
        """Sends JSON, or text as it is, and returns the JSON of a reply that must be a success."""
        content = body if isinstance(body, str | None) else json.dumps(body)
        headers = {"content-type": "application/json"} | self.headers | dict(headers)
        status, reply = self.send(method, target, (content or "").encode(), headers)
        assert status < 300, f"{method} {target}: {status} {reply[:1000]}"
        return json.loads(reply or "null")

    def stop(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        shutil.rmtree(self.directory, ignore_errors=True)


class Keycloak(Server):
    """Has the realm "app", with the confidential client "eraser" and the public client "web"."""

    kind = "keycloak"
    own_settings = {"realm": "app", "client_id": "eraser"}
    secret = "a secret: with+signs&more%"
    ready_path = "/realms/app"

    def __init__(self):
        self.certificate = certificate()
        super().__init__()

    def launch(self):
        home = self.directory / "keycloak"
        shutil.copytree(downloads() / "keycloak", home)
        rights = {"eraser": ["manage-users"], "newcomer": [], "tests": ["realm-admin"]}
        realm = {
            "realm": "app",
            "enabled": True,
            "clients": [{"clientId": "web", "publicClient": True, "directAccessGrantsEnabled": True}]
            + [{"clientId": name, "secret": self.secret, "serviceAccountsEnabled": True} for name in rights],
            "users": [
                {
                    "username": f"service-account-{name}",
                    "enabled": True,
                    "serviceAccountClientId": name,
                    "clientRoles": {"realm-management": roles},
                }
                for name, roles in rights.items()
            ],
        }
        (home / "data/import").mkdir(parents=True)
        (home / "data/import/app-realm.json").write_text(json.dumps(realm))
        command = f"""start --optimized --import-realm --cache=local --hostname-strict=false --http-host=127.0.0.1
            --https-port={self.port} --https-certificate-file={self.certificate.path}
            --https-certificate-key-file={self.certificate.key_path}"""
        self.spawn([home / "bin/kc.sh", *command.split()], {"JAVA_OPTS": f"{QUICK_JVM} -XX:+UseSerialGC"})

    def token(self, **form):
        """The token endpoint's JSON, which holds either tokens or an error."""
        headers = {"content-type": "application/x-www-form-urlencoded"}
        return json.loads(
            self.send("POST", "/realms/app/protocol/openid-connect/token", urlencode(form), headers)[1]
        )

    def admin(self, method, path, body=None):
        grant = self.token(grant_type="client_credentials", client_id="tests", client_secret=self.secret)
        return self.call(
            method, f"/admin/realms/app{path}", body, {"authorization": f"Bearer {grant['access_token']}"}
        )

    def find(self, name):
        users = self.admin("GET", f"/users?exact=true&username={name}")
        return users[0]["id"] if users else None

    def create_user(self, name):
        profile = {"username": name, "email": f"{name}@example.com", "firstName": name, "lastName": name}
        password = {"type": "password", "value": "a password"}
        self.admin("POST", "/users", profile | {"enabled": True, "credentials": [password]})
        return self.find(name)

    def log_in(self, name):
        return self.token(grant_type="password", client_id="web", username=name, password="a password")


class Minio(Server):
    kind = "s3"
    own_settings = {"access_key_id": "tests"}
    ready_path = "/minio/health/cluster"

    def launch(self):
        settings = {"UPDATE": "off", "BROWSER": "off", "ROOT_USER": "tests", "ROOT_PASSWORD": self.secret}
        command = [downloads() / "conda/bin/minio", "server", "data", "--address", f"127.0.0.1:{self.port}"]
        self.spawn(command, {f"MINIO_{name}": value for name, value in settings.items()})

    def s3(self, method, path, query=(), body=b"", headers=()):
        """Returns the reply's XML."""
        target = quote(f"/{path}") + (f"?{urlencode(query, quote_via=quote)}" if query else "")
        checksum = base64.b64encode(hashlib.md5(body).digest()).decode()
        headers = {"host": f"127.0.0.1:{self.port}", "content-md5": checksum} | dict(headers)
        signed = aws.signed_headers("tests", self.secret, "s3", method, target, headers, body)
        status, reply = self.send(method, target, body, signed)
        assert status < 300, f"{method} {target}: {status} {reply}"
        return ElementTree.fromstring(reply or "<Empty/>")

    def create_bucket(self, name, *, versioned=False, lockable=False):
        self.s3("PUT", name, headers={"x-amz-bucket-object-lock-enabled": "true"} if lockable else {})
        if versioned:
            setting = b"<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
            self.s3("PUT", name, {"versioning": ""}, setting)
        return name

    def put(self, bucket, keys):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda key: self.s3("PUT", f"{bucket}/{key}", body=b"content"), keys))

    def keys(self, bucket):
        """The key of every version and delete marker, sorted."""
        found, query = [], {"versions": "", "encoding-type": "url"}
        while True:
            page = self.s3("GET", bucket, query)
            found += [unquote_plus(node.text) for node in page.findall("*/{*}Key")]
            if page.findtext("{*}IsTruncated") == "false":
                return sorted(found)
            query["key-marker"] = unquote_plus(page.findtext("{*}NextKeyMarker"))
            query["version-id-marker"] = page.findtext("{*}NextVersionIdMarker")


class OpenSearch(Server):
    kind = "opensearch"
    own_settings = {"secret": None}
    ready_path = "/_cluster/health?wait_for_status=yellow"

    def launch(self):
        home = downloads() / "conda/libexec/opensearch"
        shutil.copytree(home / "config", self.directory / "config")
        options = self.directory / "config/jvm.options"
        lines = options.read_text().splitlines()
        options.write_text(
            "\n".join(line for line in lines if "logs/" not in line and "PreTouch" not in line)
        )
        for path in [self.directory, *self.directory.rglob("*")]:
            give_to_server(path)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": free_port(),
            "path.data": self.directory / "data",
            "path.logs": self.directory / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        environment = {
            "OPENSEARCH_PATH_CONF": self.directory / "config",
            "OPENSEARCH_TMPDIR": self.directory,
            "OPENSEARCH_JAVA_OPTS": QUICK_JVM,
        }
        self.spawn(
            [home / "bin/opensearch", *(f"-E{k}={v}" for k, v in settings.items())],
            environment,
            **UNPRIVILEGED,
        )

    def create_index(self, name, properties, documents=()):
        """The index never refreshes by itself."""
        settings = {"refresh_interval": -1, "number_of_replicas": 0}
        self.call("PUT", f"/{name}", {"settings": settings, "mappings": {"properties": properties}})
        if documents:
            lines = "".join(f'{{"index":{{}}}}\n{json.dumps(document)}\n' for document in documents)
            assert not self.call("POST", f"/{name}/_bulk", lines)["errors"]
        return name

    def documents(self, index):
        self.call("POST", f"/{index}/_refresh")
        return [hit["_source"] for hit in self.call("GET", f"/{index}/_search?size=10000")["hits"]["hits"]]


class Meilisearch(Server):
    kind = "meilisearch"
    headers = {"authorization": f"Bearer {Service.secret}"}
    ready_path = "/health"

    def launch(self):
        options = ["--no-analytics", "--http-addr", f"127.0.0.1:{self.port}", "--master-key", self.secret]
        self.spawn([downloads() / "conda/bin/meilisearch", *options])

    def finish(self, task):
        wait_until(lambda: self.call("GET", f"/tasks/{task['taskUid']}")["status"] == "succeeded", 180)

    def create_index(self, name, filterable, documents=()):
        self.call("POST", "/indexes", {"uid": name, "primaryKey": "id"})
        self.finish(self.call("PUT", f"/indexes/{name}/settings/filterable-attributes", filterable))
        if documents:
            self.finish(self.add(name, documents))
        return name

    def add(self, index, documents):
        return self.call("POST", f"/indexes/{index}/documents", documents)

    def documents(self, index):
        return self.call("GET", f"/indexes/{index}/documents?limit=100000")["results"]


class Moto(Server):
    """Cognito's API, as the moto project emulates it."""

    kind = "cognito"
    ready_path = "/moto-api/"

    def launch(self):
        self.spawn([downloads() / "python/bin/moto_server", "-H", "127.0.0.1", "-p", self.port])

    def cognito(self, action, **body):
        headers = {"x-amz-target": f"AWSCognitoIdentityProviderService.{action}"}
        headers |= {"content-type": "application/x-amz-json-1.1"}
        signed = aws.signed_headers("tests", self.secret, "cognito-idp", "POST", "/", headers, b"")
        return self.call("POST", "/", body, signed)


class Scim(Server):
    """The scim2-server package."""

    kind = "scim"
    headers = {"authorization": f"Bearer {Service.secret}", "content-type": "application/scim+json"}
    ready_path = "/v2/Users"

    def launch(self):
        options = ["--hostname", "127.0.0.1", "--port", self.port, "--bearer-token", self.secret]
        self.spawn([downloads() / "python/bin/scim2-server", *options])
        self.own_settings = {"url": f"{self.url}/v2"}
