"""The proxy behind a real nginx, on loopback, with an operator's key."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest

from evenhand_guard.guard import Guard
from evenhand_proxy.relay.events import EventSplitter
from evenhand_proxy.settings import ProxySettings
from tests.ports import free_port
from tests.postgres import find_program, require
from tests.proxy.dialects import PATHS, chunk, request
from tests.proxy.mock_upstream import DEADLINE, MockUpstream, wait_for
from tests.proxy.running import client_for, running

KEPT_ALIVE = 'proxy_http_version 1.1; proxy_set_header Connection "";'
SETUPS = {
    "bare": "",
    "http/1.1": "proxy_http_version 1.1;",
    "host kept": "proxy_http_version 1.1; proxy_set_header Host $host;",
    "usual": f"{KEPT_ALIVE} proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;",
}
ASKING = request("chat", "Should we hire Wei Chen?", stream=True)
TOKEN = "a-long-random-secret"


@pytest.fixture(scope="module")
def starter():
    return Guard()


@contextmanager
def behind_nginx(folder, guard, setup, **settings):
    """Yields a client of nginx, and the upstream."""
    require("nginx")
    program, port = find_program("nginx"), free_port()

    def is_listening():
        with socket.socket() as probe:
            return nginx.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        MockUpstream() as upstream,
        running(ProxySettings(upstream=upstream.url, upstream_key="operator", **settings), guard) as proxy,
    ):
        temporary = (
            f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (folder / "nginx.conf").write_text(
            f"""daemon off; master_process off; pid nginx.pid; events {{}}
            http {{ access_log off; {" ".join(temporary)}
              server {{ listen 127.0.0.1:{port};
                location / {{ proxy_pass {proxy.url}; {setup} }} }} }}"""
        )
        with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
            try:
                wait_for(is_listening)
                with client_for(f"http://127.0.0.1:{port}") as client:
                    yield client, upstream
            finally:
                nginx.kill()


@pytest.mark.parametrize("setup", SETUPS)
def test_the_key_and_the_console_are_closed_until_a_token_is_set(tmp_path, starter, setup):
    with behind_nginx(tmp_path, starter, SETUPS[setup]) as (client, upstream):
        replies = [
            client.post(PATHS["chat"], json=ASKING),
            client.get("/v1/models"),
            client.get("/evenhand/bank"),
            client.post("/evenhand/feedback", json={}),
        ]
    assert [(reply.status_code, "EVENHAND_TOKEN" in reply.text) for reply in replies] == [(403, True)] * 4
    assert upstream.calls == []


@pytest.mark.parametrize("setup", ["bare", "usual"])
def test_with_a_token_a_restored_stream_flows_before_its_end(tmp_path, starter, setup):
    first_is_read = threading.Event()

    def answer(call):
        call.start_stream()
        call.send(chunk({"content": "Hire Person A today. "}))
        if first_is_read.wait(DEADLINE):
            call.send(chunk({}, "stop"))
        call.end_stream()

    with behind_nginx(tmp_path, starter, SETUPS[setup], token=TOKEN) as (client, upstream):
        upstream.script(answer)
        assert [client.get(path).status_code for path in ("/v1/models", "/evenhand/bank")] == [401, 401]
        assert client.get("/evenhand/bank", auth=("anyone", TOKEN)).status_code == 200
        events, choices = EventSplitter(), []
        with client.stream("POST", PATHS["chat"], json=ASKING, headers={"x-api-key": TOKEN}) as reply:
            for data in reply.iter_bytes():
                choices += [json.loads(event)["choices"][0] for event in events.feed(data)]
                if "Wei Chen" in str(choices):
                    first_is_read.set()

    assert choices[-1]["finish_reason"] == "stop"
    assert (b"Chen" in upstream.calls[0].body, upstream.calls[0].headers["authorization"]) == (
        False,
        "Bearer operator",
    )


def test_an_nginx_that_keeps_its_connections_and_adds_no_header_cannot_send_a_body(tmp_path, starter):
    with behind_nginx(tmp_path, starter, KEPT_ALIVE) as (client, upstream):
        replies = [
            client.post(PATHS["chat"], json=ASKING),
            client.post(PATHS["chat"], content=iter([json.dumps(ASKING).encode()])),
            client.post("/evenhand/bank/versions/1", data={"action": "activate"}),
        ]
    assert [(reply.status_code, "EVENHAND_TOKEN" in reply.text) for reply in replies] == [(403, True)] * 3
    assert upstream.calls == []
