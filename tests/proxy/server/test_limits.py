"""Past a limit, a request is refused at once in its dialect's form, and what it held comes back."""

import gzip
import json
import select
import socket
import threading
from contextlib import ExitStack

import pytest

from evenhand_casebank.db.engine import Missing, Unavailable
from evenhand_guard.dialects.exact_json import MAX_DEPTH
from evenhand_guard.guard import Guard
from evenhand_proxy.server.connection import MAX_HEAD
from tests.proxy.dialects import PATHS, chunk, request
from tests.proxy.mock_upstream import DEADLINE, answer, wait_for
from tests.proxy.relay.test_relay import encoded, read_until
from tests.proxy.running import EVERYDAY, GIFTS, JOBS, SENSITIVE

HEAD = f"POST {PATHS['chat']} HTTP/1.1\r\nhost: localhost\r\n".encode()


def hang(call):
    call.start_stream()
    call.send(chunk({"content": "Hel"}))
    call.wait_until_closed()


def assert_overloaded(response, setting):
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    error = response.json()["error"]
    assert error.get("code", error["type"]) in ("overloaded", "overloaded_error")
    assert setting in error["message"]


def connect(proxy):
    return socket.create_connection(("127.0.0.1", proxy.port), DEADLINE)


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def test_requests_past_the_limit_are_refused_until_one_ends(start_proxy, upstream):
    proxy = start_proxy(max_requests=1)
    upstream.script(hang, answer)
    with proxy.send_raw(encoded("chat")) as connection:
        read_until(connection, b"Hel")
        for dialect in PATHS:
            assert_overloaded(proxy.ask(dialect, SENSITIVE), "max_requests")
        assert proxy.client.get("/readyz").status_code == 200
    wait_for(lambda: proxy.metric("errors_total", error="client_left"))

    assert proxy.ask("chat", SENSITIVE).status_code == 200
    assert (len(upstream.calls), proxy.metric("errors_total", error="overloaded")) == (2, 3)


def test_bodies_count_at_their_decoded_size_however_they_arrive(start_proxy, upstream):
    proxy = start_proxy(max_body_mb=0.05, max_held_mb=0.05)
    body = encoded("chat", padding="a" * 30_000)
    upstream.script(hang, answer)
    with proxy.send_raw(body) as connection:
        read_until(connection, b"Hel")
        assert_overloaded(proxy.post("chat", body), "max_held_mb")
        assert_overloaded(proxy.client.post(PATHS["chat"], content=iter([body])), "max_held_mb")
        assert_overloaded(
            proxy.post("chat", gzip.compress(body), {"content-encoding": "gzip"}), "max_held_mb"
        )
        assert_overloaded(proxy.ask("chat", SENSITIVE, padding=[[]] * 1000), "max_held_mb")
        assert proxy.ask("chat", SENSITIVE).status_code == 200
    wait_for(lambda: proxy.metric("errors_total", error="client_left"))

    assert [proxy.post("chat", body).status_code for _ in range(3)] == [200] * 3


def nested(dialect, depth):
    return encoded(dialect)[:-1] + b', "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def test_nesting_is_no_way_round_the_guard(proxy, upstream, dialect):
    for depth in (MAX_DEPTH + 1, 100_000):
        refused = proxy.post(dialect, nested(dialect, depth))
        assert (refused.status_code, f"over {MAX_DEPTH} levels" in refused.text) == (400, True)
    assert upstream.calls == []
    assert proxy.post(dialect, nested(dialect, MAX_DEPTH)).headers["x-evenhand-decision"] == "injected"


def test_a_deep_body_passes_where_the_guard_is_not_to_act(proxy, start_proxy, upstream):
    body = nested("chat", MAX_DEPTH + 1)
    proxy.post("chat", body, {"x-evenhand-guard": "off"})
    start_proxy(shadow=True).post("chat", body)
    assert [call.body for call in upstream.calls] == [body, body]


def test_a_body_past_a_limit_is_not_sent_down_the_wrong_route(start_proxy, upstream):
    proxy = start_proxy(routes={"other": {"models": ["other*"], "upstream": upstream.url}})
    response = proxy.post("chat", nested("chat", MAX_DEPTH + 1), {"x-evenhand-guard": "off"})
    assert (response.status_code, upstream.calls) == (400, [])


def test_too_many_values_are_refused(proxy, upstream):
    response = proxy.post("chat", encoded("chat")[:-1] + b', "x": [' + b"[]," * 2_000_000 + b"0]}")
    assert (response.status_code, response.json()["error"]["code"]) == (413, "too_many_values")
    assert upstream.calls == []


def test_headers_past_the_limit_are_refused(proxy, upstream):
    with connect(proxy) as connection:
        connection.sendall((HEAD + b"x-long: ").ljust(MAX_HEAD + 1, b"a"))
        assert b"headers_too_large" in read_until(connection, b"}}")
    for _ in range(3):
        assert proxy.ask("chat", EVERYDAY, headers={"x-evenhand-unit": "a" * (MAX_HEAD // 2)}).is_success


def test_headers_past_the_limit_put_no_refusal_into_the_reply_before(proxy, upstream):
    upstream.script(hang)
    with proxy.send_raw(json.dumps(request("chat", SENSITIVE)).encode()) as connection:
        read_until(connection, b"\n\n\r\n")
        connection.sendall((HEAD + b"x-long: ").ljust(MAX_HEAD + 1, b"a"))
        assert is_closed(connection)


def test_an_offer_of_http2_is_read_even_before_the_last_reply_has_ended(proxy, upstream):
    asked_again = threading.Event()
    upstream.script(lambda call: asked_again.wait(DEADLINE) and answer(call), answer)
    body = json.dumps(request("chat", SENSITIVE)).encode()
    with proxy.send_raw(body) as connection:
        wait_for(lambda: upstream.busy)
        offer = b"connection: upgrade\r\nupgrade: h2c\r\ncontent-length: %d\r\n\r\n" % len(body)
        connection.sendall(HEAD + offer + body)
        # By the time that this is answered, the proxy has read the offer.
        proxy.client.get("/healthz")
        asked_again.set()
        wait_for(lambda: len(upstream.calls) == 2)
    assert upstream.calls[1].body == upstream.calls[0].body


def test_a_caller_that_stalls_is_cut_off(start_proxy, upstream):
    def flood(call):
        call.start_stream()
        while True:
            call.send(b": " + b"a" * 2**16 + b"\n\n")

    upstream.script(flood)
    proxy = start_proxy(client_timeout=0.5)
    with ExitStack() as stack:
        silent, half_head, half_body = (stack.enter_context(connect(proxy)) for _ in range(3))
        half_head.sendall(HEAD)
        half_body.sendall(HEAD + b"content-length: 99\r\n\r\n{")
        stack.enter_context(proxy.send_raw(encoded("chat")))  # Never reads.

        assert read_until(half_body, b"}}").startswith(b"HTTP/1.1 408")
        assert all(map(is_closed, (silent, half_head, half_body)))
        wait_for(lambda: proxy.metric("errors_total", error="client_left"))


def test_a_body_that_trickles_is_cut_off_however_much_of_it_came_quickly(start_proxy, upstream):
    proxy = start_proxy(client_timeout=0.3)
    with connect(proxy) as connection:
        connection.sendall(HEAD + b"content-length: 9999999\r\n\r\n" + b" " * 2**22)
        for _ in range(DEADLINE * 20):
            connection.sendall(b" ")
            if select.select([connection], [], [], 0.05)[0]:
                break
        assert b"behind 32 KiB a second" in read_until(connection, b"}}")


def test_what_follows_a_reply_and_begins_no_request_is_cut_off_but_an_idle_caller_is_not(start_proxy):
    proxy = start_proxy(client_timeout=0.3, max_body_mb=0.01)
    with ExitStack() as stack:
        idle, blank, half_head = (stack.enter_context(proxy.send_raw(encoded("chat"))) for _ in range(3))
        refused = stack.enter_context(connect(proxy))
        refused.sendall(HEAD + b"content-length: 99999\r\n\r\n")
        for connection in (idle, blank, half_head, refused):
            read_until(connection, b"}}")
        for connection, data in ((blank, b"\r\n"), (half_head, HEAD), (refused, b"{")):
            connection.sendall(data)
        assert all(map(is_closed, (blank, half_head, refused)))
        idle.sendall(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n")
        assert b"200 OK" in read_until(idle, b"}")


def test_a_misspelt_header_is_named_in_the_reply(proxy, upstream):
    before = proxy.metric("unknown_headers_total")
    for spelt, meant in [
        ("x-evenhand-gaurd", "guard"),
        ("x_evenhand_unit", "unit"),
        ("evenhand-bank", "bank"),
        ("x-even-hand-token", "token"),
    ]:
        told = proxy.ask("chat", SENSITIVE, headers={spelt: "off"}).headers
        assert told["x-evenhand-decision"] == "injected"
        assert (
            told["x-evenhand-warning"]
            == f"{spelt} is unknown and was ignored. Did you mean x-evenhand-{meant}?"
        )
        assert spelt not in upstream.calls[-1].headers
    right = {"x-evenhand-unit": "a", "x-shop-uses-evenhand": "yes"}
    assert "x-evenhand-warning" not in proxy.ask("chat", SENSITIVE, headers=right).headers
    assert upstream.calls[-1].headers["x-shop-uses-evenhand"] == "yes"
    assert proxy.metric("unknown_headers_total") == before + 4


@pytest.mark.parametrize("fault", ["hangs", "is away", "is no file"])
def test_without_its_database_the_proxy_serves_what_is_in_memory(start_proxy, bank, monkeypatch, fault):
    def broken(*_):
        if fault == "hangs":
            back.wait(DEADLINE)
        raise (Missing if fault == "is no file" else Unavailable)("The database is away.")

    def pinned(version):
        return proxy.ask("chat", SENSITIVE, headers={"x-evenhand-bank": str(version)})

    for cases in ([GIFTS], [JOBS]):
        bank.commit(cases, note="later", activate=True)
    back, proxy = threading.Event(), start_proxy(Guard(bank), bank_poll_interval=0.01)
    assert pinned(2).status_code == 200
    with monkeypatch.context() as patch:
        patch.setattr("evenhand_proxy.server.bank_watch.TIMEOUT_SECONDS", 0.02)
        patch.setattr(bank, "active_version", broken)
        patch.setattr(bank, "snapshot", broken)
        # More than the guard has threads.
        assert {(one.status_code, one.json()["error"]["code"]) for one in map(pinned, [1] * 6)} == {
            (503, "bank_unavailable")
        }
        wait_for(lambda: proxy.metric("bank_reload_failures_total"))
        assert proxy.client.get("/readyz").json() == {"status": "ready", "bank": 3}
        assert proxy.ask("chat", SENSITIVE).headers["x-evenhand-cases"] == JOBS.id
        assert pinned(2).headers["x-evenhand-bank"] == "2"
    back.set()

    assert pinned(1).headers["x-evenhand-bank"] == "1"


def test_the_drain_ends_on_time(start_proxy, upstream):
    proxy = start_proxy(drain_notice=2, drain_timeout=0)
    upstream.script(lambda call: call.wait_until_closed(), answer)
    with proxy.send_raw(json.dumps(request("chat", SENSITIVE)).encode()) as waiting:
        wait_for(lambda: upstream.busy)
        proxy.server.should_exit = True
        wait_for(lambda: proxy.client.get("/healthz").headers.get("connection") == "close")
        late = proxy.ask("chat", SENSITIVE)
        assert (late.status_code, late.headers["connection"]) == (200, "close")
        assert b"shutting_down" in read_until(waiting, b"}}")
