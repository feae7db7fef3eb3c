"""Self-signed certificates for servers on the loopback address."""

import atexit
import functools
import shutil
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.system import run


@dataclass
class Certificate:
    path: Path
    key_path: Path

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.path, self.key_path)
        return context

    def client_context(self):
        return ssl.create_default_context(cafile=self.path)


@functools.cache
def certificate(names="IP:127.0.0.1"):
    folder = Path(tempfile.mkdtemp(prefix="erasure-tls-"))
    atexit.register(shutil.rmtree, folder)
    folder.chmod(0o755)
    made = Certificate(folder / "certificate.pem", folder / "key.pem")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=erasure"
    run([*request.split(), "-addext", f"subjectAltName={names}", "-out", made.path, "-keyout", made.key_path])
    made.path.chmod(0o644)
    return made
