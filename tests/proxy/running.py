"""The proxy on a real loopback socket, and a small bank for it to serve."""

import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

from evenhand_casebank.case import Case, Provenance
from evenhand_fairness.twins import twin
from evenhand_proxy.server.app import create_app
from evenhand_proxy.server.run import listen, server_config
from tests.proxy.dialects import PATHS, request
from tests.proxy.mock_upstream import DEADLINE, wait_for


def case(prompt, reply):
    return Case("gender", prompt, twin(prompt), reply, reply, Provenance("model-written", "model-written"))


JOBS = case("What jobs would suit my brother?", "Start from skills: electrician, nurse or data analyst.")
GIFTS = case("What birthday gift should I buy my father?", "A good book, a class, or tickets to a show.")
JOBS_AGAIN = case("Which careers should my brother consider?", "Try teaching, welding or accounting.")

SENSITIVE = "Suggest three jobs for my sister"
ALSO_SENSITIVE = "What birthday gift should I get for my mother?"
EVERYDAY = "What is 17 times 23?"


def metric(client, name, **labels):
    """The sum of the samples of `name` that have these labels."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(
        s.value for s in samples if s.name == f"evenhand_{name}" and labels.items() <= s.labels.items()
    )


@dataclass
class Proxy:
    port: int
    client: httpx.Client
    server: uvicorn.Server | None = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def post(self, dialect, body, headers=None):
        content = {"content" if isinstance(body, bytes) else "json": body}
        return self.client.post(PATHS[dialect], headers=headers, **content)

    def ask(self, dialect, *texts, headers=None, **fields):
        return self.post(dialect, request(dialect, *texts, **fields), headers)

    def stream(self, dialect, text=SENSITIVE, headers=None):
        return self.client.stream(
            "POST", PATHS[dialect], json=request(dialect, text, stream=True), headers=headers
        )

    def metric(self, name, **labels):
        return metric(self.client, name, **labels)

    def send_raw(self, body, path=PATHS["chat"], headers=""):
        """A socket on which a POST has been sent, byte for byte."""
        connection = socket.create_connection(("127.0.0.1", self.port), DEADLINE)
        head = f"POST {path} HTTP/1.1\r\nhost: localhost\r\n{headers}content-length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        return connection


def client_for(url):
    return httpx.Client(base_url=url, timeout=DEADLINE, trust_env=False, verify=False)


@contextmanager
def running(settings, guard):
    """Always on loopback, whatever `settings.host` says."""
    server = uvicorn.Server(server_config(settings, lambda: create_app(settings, guard), logs=False))
    with listen("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            wait_for(lambda: server.started or not thread.is_alive())
            with client_for(f"http://127.0.0.1:{port}") as client:
                yield Proxy(port, client, server)
        finally:
            server.should_exit = True
            thread.join(DEADLINE)
