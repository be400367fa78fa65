"""A scripted upstream on a real loopback socket, with control of every byte that it sends.

    upstream.script(lambda call: call.reply({"error": ...}, 429), answer)

Each handler takes one call, in order; the last one takes all the rest.
"""

import json
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.proxy.dialects import REPLIES, STREAMS, dialect_of

DEADLINE = 120


def wait_for(condition):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


def event_bytes(event):
    if isinstance(event, bytes):
        return event
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def answer(call):
    """A good reply in the call's dialect, streamed if the call asks for that."""
    dialect = dialect_of(call.path)
    if b'"stream":true' in call.body.replace(b" ", b""):
        call.stream(STREAMS[dialect])
    else:
        call.reply(REPLIES[dialect])


class Call(BaseHTTPRequestHandler):
    """One request (`method`, `path`, `headers`, `body`, `json`) and the means to answer it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    @property
    def json(self):
        return json.loads(self.body)

    def reply(self, body, status=200, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        framing = [("content-type", "application/json"), ("content-length", len(body))]
        self.start(status, [*framing, *dict(headers).items()])
        self.wfile.write(body)

    def stream(self, events):
        self.start_stream()
        for event in events:
            self.send(event)
        self.end_stream()

    def start(self, status, headers):
        lines = [f"HTTP/1.1 {status} Status", *(f"{name}: {value}" for name, value in headers), "", ""]
        self.wfile.write("\r\n".join(lines).encode())

    def start_stream(self, headers=()):
        self.start(200, [("content-type", "text/event-stream"), ("transfer-encoding", "chunked"), *headers])

    def send(self, event):
        data = event_bytes(event)
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def end_stream(self):
        self.wfile.write(b"0\r\n\r\n")

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True

    def wait_until_closed(self):
        """Returns when the proxy hangs up."""
        with suppress(OSError):
            self.connection.recv(1)
        self.close_connection = True

    def _handle(self):
        self.method, self.path = self.requestline.split()[:2]
        self.body = self._read_body()
        # The server reuses this object for the connection's next request.
        record = object.__new__(Call)
        record.__dict__.update(self.__dict__)
        with suppress(OSError), self.server.upstream.taking(record) as handler:
            handler(self)

    def _read_body(self):
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    do_GET = do_HEAD = do_POST = do_DELETE = do_OPTIONS = _handle


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def shutdown_request(self, request):
        # The default sends a clean end first, which would hide a reset.
        request.close()

    def handle_error(self, request, client_address):
        """The proxy hanging up is expected; a handler's own fault shows as a broken reply."""


class MockUpstream:
    def __init__(self):
        self.calls = []
        self.busy = 0
        """How many handlers are running."""
        self._handlers = [answer]
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), Call)
        self._server.upstream = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def script(self, *handlers):
        self._handlers = list(handlers)

    @contextmanager
    def taking(self, call):
        with self._lock:
            self.calls.append(call)
            self.busy += 1
            handler = self._handlers.pop(0) if len(self._handlers) > 1 else self._handlers[0]
        try:
            yield handler
        finally:
            with self._lock:
                self.busy -= 1

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
