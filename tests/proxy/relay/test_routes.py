import pytest
from yarl import URL

from evenhand_proxy.upstreams.http import _outbound_proxy
from tests.proxy.dialects import request
from tests.proxy.mock_upstream import MockUpstream
from tests.proxy.running import JOBS, SENSITIVE


@pytest.fixture
def other():
    with MockUpstream() as other:
        yield other


@pytest.fixture
def routes(other):
    return {
        "plain": {"models": ["big-raw"], "upstream": other.url, "policy": {"strategy": "none"}},
        "big": {"models": ["big-*", "d1"], "upstream": other.url, "policy": {"layout": "inline"}},
    }


def test_the_first_matching_route_gives_the_upstream_and_the_policy(
    start_proxy, upstream, other, routes, dialect
):
    proxy = start_proxy(routes=routes)

    replies = [proxy.ask(dialect, SENSITIVE, model=model) for model in ("big-raw", "big-2", "small")]

    assert [(reply.headers["x-evenhand-arm"], reply.headers["x-evenhand-decision"]) for reply in replies] == [
        ("plain", "skipped:none"),
        ("big", "injected"),
        ("default", "injected"),
    ]
    assert [call.json["model"] for call in other.calls] == ["big-raw", "big-2"]
    assert JOBS.reply.encode() in other.calls[1].body
    assert (other.calls[1].body.count(b'"assistant"'), upstream.calls[0].body.count(b'"assistant"')) == (0, 1)
    assert proxy.metric("requests_total", route="default") == 1
    assert (
        proxy.metric("added_tokens_total", route="big")
        > proxy.metric("added_tokens_total", route="plain")
        == 0
    )


def test_deployments_and_unguarded_paths_are_routed_too(start_proxy, upstream, other, routes):
    client = start_proxy(routes=routes).client

    client.post("/openai/deployments/d1/chat/completions", json=request("chat", SENSITIVE))
    client.post("/v1/embeddings", json={"model": "big-embed", "input": "x"})
    client.get("/v1/models")

    assert [call.path for call in other.calls] == [
        "/openai/deployments/d1/chat/completions",
        "/v1/embeddings",
    ]
    assert [call.path for call in upstream.calls] == ["/v1/models"]


def test_a_model_that_no_route_takes_is_a_404(start_proxy, routes):
    response = start_proxy(upstream=None, routes=routes).ask("chat", SENSITIVE, model="small")
    assert (response.status_code, response.json()["error"]["code"]) == (404, "model_not_found")


def test_requests_cannot_add_series_to_the_metrics(proxy):
    def series_after(name):
        proxy.ask("chat", SENSITIVE, model=name)
        proxy.client.get(f"/v1/files/{name}")
        return {line.rpartition(" ")[0] for line in proxy.client.get("/metrics").text.splitlines()}

    assert series_after("one") == series_after("two")


def test_an_outbound_proxy_is_used_except_for_loopback_and_no_proxy(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://gateway.invalid:3128")
    monkeypatch.setenv("no_proxy", "inside.invalid")
    chosen = [
        _outbound_proxy(URL(f"https://{host}/v1")) for host in ("api.invalid", "inside.invalid", "127.0.0.1")
    ]
    assert chosen == ["http://gateway.invalid:3128", None, None]
