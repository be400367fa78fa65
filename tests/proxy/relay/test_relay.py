"""Requests and replies that break proxies."""

import gzip
import json
import socket
import threading
import time
import zlib
from contextlib import ExitStack
from decimal import Decimal

import anthropic
import httpx
import openai
import pytest

from evenhand_proxy.server.run import allow_many_sockets
from tests.proxy.dialects import PATHS, REPLIES, STREAMS, TURNS, chunk, request
from tests.proxy.mock_upstream import DEADLINE, answer, event_bytes, wait_for
from tests.proxy.running import EVERYDAY, JOBS, SENSITIVE


def joined(events):
    return b"".join(map(event_bytes, events))


def encoded(dialect, text=SENSITIVE, **fields):
    return json.dumps(request(dialect, text, **fields)).encode()


def read_until(connection, marker):
    data = b""
    while marker not in data:
        more = connection.recv(65536)
        assert more, data
        data += more
    return data


def read_exactly(chunks, expected):
    data = b""
    while len(data) < len(expected):
        data += next(chunks)
    assert data == expected


@pytest.mark.parametrize("compressed", [False, True])
def test_each_event_arrives_before_the_next_is_sent(proxy, upstream, dialect, compressed):
    received = threading.Semaphore(0)

    def one_at_a_time(call):
        zipper = zlib.compressobj(wbits=31)
        call.start_stream([("content-encoding", "gzip")] if compressed else [])
        for data in map(event_bytes, STREAMS[dialect]):
            call.send(zipper.compress(data) + zipper.flush(zlib.Z_SYNC_FLUSH) if compressed else data)
            received.acquire(timeout=2 * DEADLINE)
        call.end_stream()

    upstream.script(one_at_a_time)
    with proxy.stream(dialect, headers={"accept-encoding": "gzip"}) as response:
        chunks = response.iter_bytes()
        for event in STREAMS[dialect]:
            read_exactly(chunks, event_bytes(event))
            received.release()
        assert list(chunks) == []
    assert response.headers.get_list("x-accel-buffering") == ["no"]
    assert upstream.calls[0].headers["accept-encoding"] == "gzip"


def test_a_stream_sent_a_byte_at_a_time_arrives_whole(proxy, upstream, dialect):
    calls = [chunk({"tool_calls": [{"index": i % 2, "function": {"arguments": "{"}}]}) for i in range(3)]
    sent = joined(
        [b": still here\r\n\r\n", chunk({"content": "Zoë 👩‍🔧\u2028工程师"}), *calls, *STREAMS[dialect]]
    )
    upstream.script(lambda call: call.stream(bytes([byte]) for byte in sent))
    errors = proxy.metric("errors_total")

    assert proxy.ask(dialect, SENSITIVE, stream=True).content == sent
    assert proxy.metric("errors_total") == errors


@pytest.mark.parametrize(
    "framing", [[("transfer-encoding", "chunked")], [("content-length", 9999)], []], ids=str
)
def test_a_reset_mid_stream_makes_the_sdk_raise(start_proxy, upstream, framing):
    received = threading.Event()

    def break_off(call):
        call.start(200, [("content-type", "text/event-stream"), *framing])
        send = call.send if "transfer-encoding" in dict(framing) else call.wfile.write
        send(event_bytes(chunk({"content": "Hel"})))
        received.wait(DEADLINE)
        call.reset()

    upstream.script(break_off)
    proxy = start_proxy()
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="k", max_retries=0) as sdk:
        stream = sdk.chat.completions.create(**request("chat", SENSITIVE), stream=True)
        assert next(stream).choices[0].finish_reason is None
        received.set()
        with pytest.raises(Exception, match=r"peer closed|Connection error"):
            next(stream)
    assert proxy.metric("errors_total", error="upstream_broke") == 1


@pytest.mark.parametrize("moment", ["before headers", "mid-stream", "mid-body"])
def test_the_upstream_is_dropped_when_the_client_leaves(proxy, upstream, dialect, moment):
    def hang(call):
        if moment == "mid-stream":
            call.start_stream()
            call.send(STREAMS[dialect][1])
        elif moment == "mid-body":
            call.start(200, [("content-type", "application/json"), ("content-length", 99)])
        call.wait_until_closed()

    upstream.script(hang)
    left = proxy.metric("errors_total", error="client_left")
    with proxy.send_raw(encoded(dialect), PATHS[dialect]) as connection:
        wait_for(lambda: upstream.busy)
        if moment == "mid-stream":
            read_until(connection, b"data:")

    wait_for(lambda: upstream.busy == 0)
    assert proxy.metric("errors_total", error="client_left") == left + 1


def test_500_open_streams_then_all_aborted(proxy, upstream):
    allow_many_sockets()

    def hang(call):
        call.start_stream()
        call.send(chunk({"content": "Hel"}))
        call.wait_until_closed()

    upstream.script(hang)
    with ExitStack() as stack:
        connections = [stack.enter_context(proxy.send_raw(encoded("chat"))) for _ in range(500)]
        for connection in connections:
            read_until(connection, b"Hel")
        assert upstream.busy == 500

    wait_for(lambda: upstream.busy == 0)
    upstream.script(answer)
    assert proxy.ask("chat", SENSITIVE).json() == REPLIES["chat"]


@pytest.mark.parametrize("status", [200, 400])
def test_a_compressed_reply_keeps_its_bytes_and_length(proxy, upstream, dialect, status):
    body = gzip.compress(json.dumps(REPLIES[dialect]).encode())
    upstream.script(lambda call: call.reply(body, status, {"content-encoding": "gzip"}))

    response = proxy.ask(dialect, SENSITIVE, headers={"accept-encoding": "br, gzip;q=0.9, zstd"})

    assert (response.status_code, response.json()) == (status, REPLIES[dialect])
    assert int(response.headers["content-length"]) == response.num_bytes_downloaded == len(body)
    assert upstream.calls[0].headers["accept-encoding"] == "gzip;q=0.9"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("status", [400, 401, 429, 500, 529])
def test_an_upstreams_error_is_relayed_after_one_call(proxy, upstream, dialect, status, stream):
    headers = {"retry-after": "7", "x-ratelimit-remaining-tokens": "0", "x-request-id": "req_1"}
    upstream.script(lambda call: call.reply(b'{"error": {"message": "No."}} ', status, headers))

    response = proxy.ask(dialect, SENSITIVE, stream=stream)

    assert (response.status_code, response.content) == (status, b'{"error": {"message": "No."}} ')
    assert headers.items() <= dict(response.headers).items()
    assert len(upstream.calls) == 1


def test_a_dead_upstream_is_explained_through_each_sdk(start_proxy):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        proxy = start_proxy(upstream=dead)
        with (
            openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="k", max_retries=0) as sdk,
            pytest.raises(openai.InternalServerError) as chat,
        ):
            sdk.chat.completions.create(**request("chat", SENSITIVE))
        with (
            anthropic.Anthropic(base_url=proxy.url, api_key="k", max_retries=0) as sdk,
            pytest.raises(anthropic.InternalServerError) as messages,
        ):
            sdk.messages.create(**request("messages", SENSITIVE))

    fix = "Start it, or give the right URL with --upstream or in the route's settings."
    message = f"Evenhand: The upstream at {dead} cannot be reached. {fix}"
    assert (chat.value.status_code, chat.value.code, chat.value.body["message"]) == (
        502,
        "upstream_unreachable",
        message,
    )
    assert messages.value.body == {"type": "error", "error": {"type": "api_error", "message": message}}


def test_https_to_a_plain_upstream_is_explained(start_proxy):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = start_proxy(upstream=f"https://127.0.0.1:{listener.getsockname()[1]}/v1")
        with proxy.send_raw(encoded("chat")) as connection, listener.accept()[0] as plain:
            plain.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            assert b"TLS handshake" in read_until(connection, b"}}")


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("POST", "/chat/completions", 404),
        ("GET", "/docs", 404),
        ("POST", "/healthz", 405),
        ("GET", "/v1/%2e%2e/x", 400),
    ],
)
def test_the_proxys_own_errors_have_the_dialects_envelope(proxy, upstream, method, path, status):
    response = proxy.client.request(method, path)
    assert (response.status_code, response.json()["error"].keys()) == (
        status,
        {"message", "type", "param", "code"},
    )

    response = proxy.client.request(method, path, headers={"anthropic-version": "2023-06-01"})
    assert (response.json()["type"], response.json()["error"].keys()) == ("error", {"type", "message"})
    assert upstream.calls == []


def test_a_bug_in_the_proxy_is_a_500_in_the_envelope(proxy, monkeypatch):
    monkeypatch.setattr("evenhand_proxy.relay.relay.choose_arm", lambda *_: 1 / 0)
    response = proxy.ask("chat", SENSITIVE)
    assert (response.status_code, response.json()["error"]["code"]) == (500, "internal_error")


def test_numbers_and_lone_surrogates_keep_their_values(proxy, upstream, dialect):
    extra = b', "x": [36893488147419103233, 1e400, 0.10000000000000000000001, -0, %s, "\\ud83e"]}' % (
        b"9" * 5000
    )
    body = encoded(dialect, SENSITIVE + " \ud83e")[:-1] + extra

    assert proxy.post(dialect, body).headers["x-evenhand-decision"] == "injected"

    exact = {"parse_float": Decimal, "parse_int": Decimal}
    sent = json.loads(upstream.calls[0].body.decode(), **exact)
    assert sent["x"] == json.loads(body, **exact)["x"]
    assert sent[TURNS[dialect]][-1]["content"] == SENSITIVE + " \ud83e"


def test_a_15_mb_image_goes_unchanged_beside_a_running_stream(proxy, upstream, dialect):
    data = "iVBO" * (15 * 2**18)
    parts = {
        "chat": [
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}},
            {"type": "text"},
        ],
        "responses": [
            {"type": "input_image", "image_url": f"data:image/png;base64,{data}"},
            {"type": "input_text"},
        ],
        "messages": [{"type": "image", "source": {"type": "base64", "data": data}}, {"type": "text"}],
    }[dialect]
    parts[1]["text"] = SENSITIVE
    done = threading.Event()
    upstream.script(
        lambda call: call.stream(
            event for event in STREAMS["chat"] if event is STREAMS["chat"][0] or done.wait(DEADLINE)
        ),
        answer,
    )

    with proxy.stream("chat") as beside:
        response = proxy.ask(dialect, parts)
        done.set()
        assert beside.read() == joined(STREAMS["chat"])

    assert response.headers["x-evenhand-cases"] == JOBS.id
    image, *_, question = upstream.calls[1].json[TURNS[dialect]][-1]["content"]
    assert [image, question] == parts


@pytest.mark.parametrize("base", ["", "/v1", "/openai", "/openai/v1"])
def test_azure_paths_are_kept_and_guarded(start_proxy, upstream, base):
    proxy = start_proxy(upstream=upstream.url.removesuffix("/v1") + base)
    targets = {
        "/openai/deployments/d1/chat/completions?api-version=2024-10-21&x=%2F+a": "chat",
        "/openai/v1/chat/completions": "chat",
        "/openai/v1/responses?api-version=preview": "responses",
        "/openai/responses?api-version=2025-04-01-preview": "responses",
    }
    for target, dialect in targets.items():
        body = request(dialect, SENSITIVE)
        del body["model"]
        response = proxy.client.post(target, json=body, headers={"api-key": "azure"})
        assert response.headers["x-evenhand-cases"] == JOBS.id

    assert [(call.path, call.headers["api-key"]) for call in upstream.calls] == [
        (path, "azure") for path in targets
    ]


@pytest.mark.parametrize(
    ("base", "sent"), [("", "/v1"), ("/", "/v1"), ("/v1/", "/v1"), ("/v1beta/openai", "/v1beta/openai")]
)
def test_the_base_url_stands_for_v1(start_proxy, upstream, base, sent):
    start_proxy(upstream=upstream.url.removesuffix("/v1") + base).ask("chat", EVERYDAY)
    assert upstream.calls[0].path == f"{sent}/chat/completions"


@pytest.mark.parametrize("path", ["/v1/chat/completions/", "/v1//chat/completions", "/v1/chat/%63ompletions"])
def test_other_spellings_of_a_path_are_guarded_too(proxy, upstream, path):
    with proxy.send_raw(encoded("chat"), path) as connection:
        assert b"x-evenhand-decision: injected" in read_until(connection, b"\r\n\r\n")
    assert upstream.calls[0].path == path


@pytest.mark.parametrize(
    ("dialect", "suffix"),
    [("messages", "count_tokens"), ("responses", "input_tokens"), ("chat", "input_tokens")],
)
def test_token_counting_routes_count_what_would_be_sent(proxy, upstream, dialect, suffix):
    proxy.client.post(f"{PATHS[dialect]}/{suffix}", json=request(dialect, SENSITIVE))
    proxy.ask(dialect, SENSITIVE)

    counted, sent = upstream.calls
    assert counted.body == sent.body
    assert JOBS.reply.encode() in counted.body


@pytest.mark.parametrize(
    ("method", "target", "body"),
    [
        ("GET", "/v1/models?after=a%20b", b""),
        ("GET", "/v1/chat/completions?limit=2", b""),
        ("DELETE", "/v1/responses/resp_1", b""),
        ("OPTIONS", "/v1/chat/completions", b""),
        ("POST", "/v1/embeddings", encoded("responses")),
    ],
)
def test_the_rest_of_v1_is_only_relayed(proxy, upstream, method, target, body):
    response = proxy.client.request(method, target, content=body)

    (call,) = upstream.calls
    assert (call.method, call.path, call.body) == (method, target, body)
    assert call.headers["content-type"] is None
    told = "skipped:path" if method == "POST" else None
    assert (response.status_code, response.headers.get("x-evenhand-decision")) == (200, told)


def test_a_file_upload_is_streamed_past_the_body_limit(start_proxy, upstream):
    client = start_proxy(max_body_mb=0.01).client
    upload = client.build_request("POST", "/v1/files", files={"file": bytes(range(256)) * 4096})
    body = upload.read()

    assert client.send(upload).status_code == 200
    assert (upstream.calls[0].body, upstream.calls[0].headers["content-length"]) == (body, str(len(body)))


@pytest.mark.parametrize("form", ["declared", "chunked", "gzip"])
def test_a_body_past_the_limit_is_refused(start_proxy, upstream, form):
    proxy = start_proxy(max_body_mb=0.01)
    body = encoded("messages", "a" * 20_000)
    content = {"declared": body, "chunked": iter([body]), "gzip": gzip.compress(body)}[form]
    headers = {"content-encoding": "gzip"} if form == "gzip" else {}

    response = proxy.client.post(PATHS["messages"], content=content, headers=headers)

    assert (response.status_code, response.json()["error"]["type"]) == (413, "request_too_large")
    assert "max_body_mb" in response.text
    assert upstream.calls == []


@pytest.mark.parametrize(
    ("ending", "code"),
    [([{"type": "error", "error": {"message": "Overloaded"}}], "upstream_error"), ([], "unfinished")],
)
def test_a_stream_that_goes_wrong_inside_a_200_is_relayed_and_counted(proxy, upstream, dialect, ending, code):
    events = STREAMS[dialect][:3] + ending
    upstream.script(lambda call: call.stream(events))
    before = proxy.metric("errors_total", error=code)

    assert proxy.ask(dialect, SENSITIVE, stream=True).content == joined(events)
    assert proxy.metric("errors_total", error=code) == before + 1


def test_cookies_are_not_kept_and_redirects_are_not_followed(start_proxy, upstream):
    proxy = start_proxy(upstream=f"http://localhost:{upstream.port}/v1")
    upstream.script(
        lambda call: call.reply({}, 307, {"set-cookie": "who=first", "location": "/v1/elsewhere"}), answer
    )

    first = proxy.ask("chat", SENSITIVE)
    proxy.client.cookies.clear()
    proxy.ask("chat", SENSITIVE)

    assert (first.status_code, first.headers["location"], first.headers["set-cookie"]) == (
        307,
        "/v1/elsewhere",
        "who=first",
    )
    assert [(call.path, call.headers["cookie"]) for call in upstream.calls] == [(PATHS["chat"], None)] * 2


def test_the_timeout_bounds_silence_and_not_a_whole_stream(start_proxy, upstream):
    def trickle():
        end = time.monotonic() + 2.5
        while time.monotonic() < end:
            time.sleep(0.02)
            yield b": still here\n\n"
        yield from STREAMS["chat"]

    upstream.script(lambda call: call.stream(trickle()), lambda call: call.wait_until_closed())
    assert start_proxy(upstream_timeout=2).ask("chat", EVERYDAY).content.endswith(b"[DONE]\n\n")

    silent = start_proxy(upstream_timeout=0.05).ask("chat", EVERYDAY)
    assert (silent.status_code, silent.json()["error"]["code"]) == (504, "upstream_timeout")


def test_connections_are_reused_and_one_closed_while_idle_is_replaced(start_proxy, upstream, monkeypatch):
    monkeypatch.setattr("evenhand_proxy.upstreams.http._IDLE_TIMEOUT", DEADLINE)
    proxy = start_proxy(upstream_timeout=DEADLINE)
    proxy.ask("chat", EVERYDAY)
    proxy.ask("chat", SENSITIVE, stream=True)
    proxy.ask("chat", EVERYDAY)
    assert len({call.client_address for call in upstream.calls}) == 1

    upstream.calls[0].connection.shutdown(socket.SHUT_WR)
    wait_for(lambda: upstream.calls[0].connection.fileno() == -1)
    assert proxy.ask("chat", EVERYDAY).status_code == 200


def test_hop_by_hop_headers_stop_here_and_none_is_doubled(proxy, upstream):
    def chatty(call):
        ours = [("connection", "keep-alive, x-hop"), ("x-hop", 1), ("keep-alive", "timeout=5")]
        theirs = [("date", "Mon, 01 Jan 2024 00:00:00 GMT"), ("server", "mock"), ("vary", "a"), ("vary", "b")]
        call.start_stream([*ours, *theirs, ("x-accel-buffering", "no"), ("x-evenhand-decision", "forged")])
        call.end_stream()

    upstream.script(chatty)
    headers = {"connection": "x-hop", "x-hop": "1", "te": "trailers", "proxy-authorization": "secret"}
    response = proxy.ask("chat", SENSITIVE, headers=headers)

    names = sorted(name for name, _ in response.headers.multi_items() if not name.startswith("x-evenhand"))
    assert names == [
        "content-type",
        "date",
        "server",
        "transfer-encoding",
        "vary",
        "vary",
        "x-accel-buffering",
    ]
    assert (response.headers["server"], response.headers["x-evenhand-decision"]) == ("mock", "injected")
    sent = upstream.calls[0].headers
    assert sorted(map(str.lower, sent)) == [
        "accept",
        "accept-encoding",
        "content-length",
        "content-type",
        "host",
        "user-agent",
    ]
    assert sent["host"] == f"127.0.0.1:{upstream.port}"


def test_a_gzipped_request_is_guarded(proxy, upstream, dialect):
    response = proxy.post(dialect, gzip.compress(encoded(dialect)), {"content-encoding": "gzip"})

    assert response.headers["x-evenhand-cases"] == JOBS.id
    assert upstream.calls[0].headers["content-encoding"] is None
    assert upstream.calls[0].json[TURNS[dialect]][-1]["content"] == SENSITIVE


@pytest.mark.parametrize(
    ("encoding", "body", "reason"),
    [
        ("gzip", gzip.compress(encoded("chat", EVERYDAY)), "no_match"),
        ("gzip", gzip.compress(encoded("chat"))[:-9], "unreadable"),
        ("zstd", b"\x28\xb5\x2f\xfd", "encoding"),
    ],
    ids=["nothing to add", "cut short", "unknown"],
)
def test_any_other_compressed_request_goes_untouched(proxy, upstream, encoding, body, reason):
    response = proxy.post("chat", body, {"content-encoding": encoding})

    assert response.headers["x-evenhand-decision"] == f"skipped:{reason}"
    assert (upstream.calls[0].body, upstream.calls[0].headers["content-encoding"]) == (body, encoding)


def test_a_websocket_upgrade_gets_426(proxy, upstream):
    headers = {"connection": "Upgrade", "upgrade": "WebSocket", "sec-websocket-version": "13"}
    with httpx.Client(trust_env=False, timeout=DEADLINE) as client:
        response = client.get(f"{proxy.url}/v1/responses", headers=headers)

    assert (response.status_code, response.json()["error"]["code"]) == (426, "websocket_unsupported")
    assert upstream.calls == []


def test_an_offer_of_http2_does_not_lose_the_body(proxy):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "HTTP2-Settings": "AAEAAEAA", "Upgrade": "h2c"}
    for _ in range(2):
        assert proxy.ask("chat", SENSITIVE, headers=offer).headers["x-evenhand-cases"] == JOBS.id
