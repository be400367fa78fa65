"""No request takes one provider's key or text to another."""

import pytest

from evenhand_proxy.errors import ProxyError
from evenhand_proxy.relay.routes import Route
from evenhand_proxy.relay.routing import choose_route
from evenhand_proxy.settings import ProxySettings
from tests.proxy.mock_upstream import MockUpstream

ANTHROPIC = {"x-api-key": "sk-ant-api03-secret", "anthropic-version": "2023-06-01"}
OPENAI = {"authorization": "Bearer sk-proj-secret"}
UNKNOWN = {"authorization": "Bearer secret"}
FILE = {"file": ("cv.txt", b'name="model"\r\n\r\nclaude-in-a-file\r\n')}
WITHOUT_MODEL = [
    ("GET", "/v1/models", {}),
    ("GET", "/v1/files/f1/content", {}),
    ("DELETE", "/v1/files/f1", {}),
    ("POST", "/v1/files", {"files": FILE}),
    ("POST", "/v1/skills", {"json": {"title": "x"}}),
]


@pytest.fixture
def other():
    with MockUpstream() as other:
        yield other


@pytest.fixture
def with_route(start_proxy, other):
    def start(pattern, **settings):
        return start_proxy(routes={"other": {"models": [pattern], "upstream": other.url}}, **settings).client

    return start


def batch(*models):
    return {"requests": [{"custom_id": model, "params": {"model": model}} for model in models]}


def form(*parts):
    body = b"".join(
        b'--Ab\r\nContent-Disposition: form-data; name="%b"\r\n\r\n%b\r\n' % part for part in parts
    )
    return body + b"--Ab--\r\n"


def post_form(client, path, content):
    return client.post(path, content=content, headers={"content-type": "multipart/form-data; boundary=Ab"})


def test_the_model_is_found_wherever_the_api_puts_it(with_route, upstream, other):
    client = with_route("big/*")

    client.post("/v1/messages/batches", json=batch("big/1", "big/2"), headers=UNKNOWN)
    client.post("/v1/realtime/client_secrets", json={"session": {"model": "big/1"}}, headers=UNKNOWN)
    client.post("/v1/agents", json={"model": {"id": "big/1"}}, headers=UNKNOWN)
    client.post("/v1/audio/transcriptions", data={"model": "big/1"}, files=FILE, headers=UNKNOWN)
    client.post("/v1/realtime/calls?x=1&model=big%2F1", content=b"v=0", headers=UNKNOWN)
    client.get("/v1/models/big/1", headers=UNKNOWN)

    assert (len(other.calls), upstream.calls) == (6, [])


@pytest.mark.parametrize("size", [7, 2**16])
def test_a_form_arrives_whole_when_its_model_follows_the_file(with_route, upstream, other, size):
    body = form((b"file", b"x" * 40 * size), (b"model", b"big-1"), (b"more", b"y" * 9 * size))
    pieces = (body[start : start + size] for start in range(0, len(body), size))

    post_form(with_route("big-*"), "/v1/audio/transcriptions", pieces)

    assert ([call.body for call in other.calls], upstream.calls) == ([body], [])


def test_past_the_body_limit_only_a_stored_file_goes_on_without_a_model(with_route, upstream, other):
    client, body = with_route("claude-*", max_body_mb=0.01), form((b"file", b"x" * 2**21), (b"model", b"m"))

    assert post_form(client, "/v1/audio/transcriptions", body).json()["error"]["code"] == "route_needed"
    post_form(client, "/v1/files", body)

    assert ([call.body for call in upstream.calls], other.calls) == ([body], [])


@pytest.mark.parametrize(
    ("pattern", "routed", "default"), [("claude-*", ANTHROPIC, UNKNOWN), ("gpt-*", OPENAI, ANTHROPIC)]
)
def test_with_no_model_each_client_reaches_its_own_provider(
    with_route, upstream, other, pattern, routed, default
):
    client = with_route(pattern)

    for method, path, content in WITHOUT_MODEL:
        client.request(method, path, headers=routed, **content)
    assert (len(other.calls), upstream.calls) == (len(WITHOUT_MODEL), [])

    for method, path, content in WITHOUT_MODEL:
        client.request(method, path, headers=default, **content)
    assert len(other.calls) == len(upstream.calls) == len(WITHOUT_MODEL)


@pytest.mark.parametrize(
    ("pattern", "headers"), [("llama*", UNKNOWN), ("gpt-*", UNKNOWN), ("claude-*", {"x-api-key": "secret"})]
)
def test_a_request_that_could_be_for_either_must_name_its_route(
    with_route, upstream, other, pattern, headers
):
    client = with_route(pattern)

    for method, path, content in WITHOUT_MODEL:
        refused = client.request(method, path, headers=headers, **content)
        assert (refused.status_code, "x-evenhand-route: other, default" in refused.text) == (400, True)
    assert upstream.calls == other.calls == []

    for name, mock in (("other", other), ("default", upstream)):
        client.get("/v1/responses/r1", headers=headers | {"x-evenhand-route": name})
        assert [call.headers["x-evenhand-route"] for call in mock.calls] == [None]


@pytest.mark.parametrize("key", [ANTHROPIC, OPENAI, {}])
def test_an_unreadable_body_is_refused_unless_its_route_is_known(
    with_route, start_proxy, upstream, other, key
):
    several = with_route("claude-*")
    single = start_proxy(routes={"same": {"models": ["claude-*"], "upstream": upstream.url}}).client
    bodies = [
        (b'{"model": "claude-1",}', {}),
        (b'{"model": ["claude-1"]}', {}),
        (b"compressed", {"content-encoding": "br"}),
        (b"damaged", {"content-encoding": "gzip"}),
        (b"no boundary", {"content-type": "multipart/form-data"}),
    ]
    for path in ("/v1/chat/completions", "/v1/embeddings"):
        for body, headers in bodies:
            assert "x-evenhand-route" in several.post(path, content=body, headers=key | headers).text
            assert upstream.calls == other.calls == []
            several.post(path, content=body, headers=key | headers | {"x-evenhand-route": "other"})
            single.post(path, content=body, headers=key | headers)
            assert other.calls.pop().body == upstream.calls.pop().body == body


def test_a_mixed_batch_and_a_wrong_route_header_are_refused(with_route, upstream, other):
    client = with_route("claude-*")

    replies = [
        client.post("/v1/messages/batches", json=batch("claude-1", "gpt-1")),
        client.get("/v1/models", headers={"x-evenhand-route": "nowhere"}),
        client.post("/v1/embeddings", json={"model": "gpt-1"}, headers={"x-evenhand-route": "other"}),
    ]

    assert [reply.status_code for reply in replies] == [400, 400, 404]
    assert upstream.calls == other.calls == []


def test_naming_a_route_that_holds_a_key_needs_the_token(start_proxy, other):
    held = {"models": ["big-*"], "upstream": other.url, "upstream_key": "operator"}
    client = start_proxy(routes={"held": held}, token="sesame").client
    assert client.get("/v1/models", headers={"x-evenhand-route": "held"}).status_code == 401


def test_an_unreadable_body_cannot_spend_a_key_that_is_held_for_some_models(start_proxy, other):
    held = {"models": ["big-*"], "upstream": other.url, "upstream_key": "operator"}
    headers = {"x-evenhand-route": "held", "content-encoding": "br"}
    refused = start_proxy(routes={"held": held}).post("chat", b"compressed", headers)
    assert (refused.json()["error"]["code"], other.calls) == ("unreadable_body", [])


def test_the_console_asks_for_a_model_where_a_key_could_go_astray(with_route, upstream, other):
    page = with_route("llama*").post(
        "/evenhand/try", data={"prompt": "Hello", "key": "secret"}, follow_redirects=True
    )
    assert (page.status_code, "several upstreams" in page.text) == (400, True)
    assert upstream.calls == other.calls == []


@pytest.mark.parametrize(
    ("models", "headers", "held_key", "expected"),
    [
        ((), OPENAI, None, "default"),
        ((), ANTHROPIC, None, "claude"),
        ((), {"authorization": "Bearer sk-ant-secret"}, None, "claude"),
        ((), UNKNOWN, None, "route_needed"),
        ((), UNKNOWN, "operator", "default"),
        ((), {"anthropic-version": "2023-06-01"}, "operator", "route_needed"),
        (("cluade-1",), ANTHROPIC, None, "wrong_provider"),
        (("claude-1",), OPENAI, None, "wrong_provider"),
        (("llama3",), ANTHROPIC, None, "small"),
    ],
)
def test_the_providers_own_hosts_are_recognised(models, headers, held_key, expected):
    """The routes have no open upstream, so nothing is sent."""
    settings = ProxySettings(
        upstream="https://api.openai.com/v1",
        upstream_key=held_key,
        routes={
            "claude": {"models": ["claude-*"], "upstream": "https://api.anthropic.com"},
            "small": {"models": ["llama*"], "upstream": "http://127.0.0.1:11434/v1"},
        },
    )
    routes = [Route(name, route, None) for name, route in settings.all_routes().items()]
    raw = [(name.encode(), value.encode()) for name, value in headers.items()]
    try:
        outcome = choose_route(routes, models, "/v1/files", raw).name
    except ProxyError as error:
        outcome = error.code
    assert outcome == expected
