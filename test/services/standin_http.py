"""A TLS server on the loopback address that records requests and can be told to misbehave."""

import contextlib
import json
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from harness import wait_until

from .certificates import certificate
from .service import Service


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    time: float = field(default_factory=time.monotonic)

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))


@dataclass
class Reply:
    """A body that is not text is sent as JSON."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


HANG = object()  # a reply that comes only when the server stops


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def serve(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.owner.serve(Request(self.command, self.path, headers, body))
        if reply is HANG:
            self.close_connection = True
            return
        content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in ({"content-length": len(content)} | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def finish_request(self, connection, address):
        # Clients that hang up or refuse the certificate are part of the tests.
        with contextlib.suppress(OSError), self.context.wrap_socket(connection, server_side=True) as secure:
            self.connections.append(secure)
            super().finish_request(secure, address)


class StandIn(Service):
    """Subclasses give answer(request). Token requests are exempt from script, always and delay."""

    def __init__(self, names="IP:127.0.0.1"):
        self.certificate = certificate(names)
        self.requests = []
        self.always = None  # a Reply or HANG, or a function of the request that may return one
        self.delay = 0
        self.most_at_once = 0
        self._at_once = 0
        self._scripted = []
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._server = Server(("127.0.0.1", 0), Handler)
        self._server.owner = self
        self._server.context = self.certificate.server_context()
        self._server.connections = self.connections = []
        self.url = f"https://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def script(self, *replies):
        """The next requests get these replies."""
        self._scripted.extend(replies)

    def grant(self, request):
        """The reply to a token request, or None for any other."""

    def serve(self, request):
        with self._lock:
            if reply := self.grant(request):
                return reply
            # The reply first: a test that sees the request may change the next one.
            reply = self._scripted.pop(0) if self._scripted else self.always
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        reply = reply(request) if callable(reply) else reply
        self._stopped.wait(None if reply is HANG else self.delay)
        with self._lock:
            self._at_once -= 1
            return reply or self.answer(request)

    def wait_until_hung_up(self):
        """After that, no request of a client that has ended is still to be served."""
        wait_until(lambda: all(connection.fileno() < 0 for connection in self.connections))

    def stop(self):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
