"""The test proxy always listens on loopback; `host` only tells it which rule to apply."""

import gzip

import pytest

from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.server.access import Access
from evenhand_proxy.settings import ProxySettings
from tests.proxy.running import EVERYDAY


def keys_of(call):
    return {
        name: call.headers[name] for name in ("authorization", "x-api-key", "api-key") if name in call.headers
    }


def test_a_held_key_off_loopback_needs_a_token_to_start(upstream):
    held = {"upstream": upstream.url, "upstream_key": "operator"}
    for settings in (held, {"routes": {"a": {"models": ["*"], **held}}}):
        with pytest.raises(EvenhandError, match="EVENHAND_TOKEN"):
            Access(ProxySettings(host="0.0.0.0", **settings))


def test_the_held_key_replaces_the_callers_in_the_dialects_header(start_proxy, upstream):
    proxy = start_proxy(upstream_key="operator\n")
    theirs = {"authorization": "Bearer theirs", "x-api-key": "theirs"}

    for path in ("/v1/chat/completions", "/v1/messages", "/openai/deployments/d/chat/completions"):
        proxy.client.post(path, json={}, headers=theirs)

    bearer = {"authorization": "Bearer operator"}
    expected = [bearer, bearer | {"x-api-key": "operator"}, bearer | {"api-key": "operator"}]
    assert list(map(keys_of, upstream.calls)) == expected


@pytest.mark.parametrize("encoding", [{}, {"content-encoding": "gzip"}])
def test_an_error_that_quotes_the_held_key_does_not_give_it_away(start_proxy, upstream, encoding):
    key, said = "sk-of-the-operator", b'{"error": "Wrong key: sk-of-the-operator"}'
    proxy, data = start_proxy(upstream_key=key), gzip.compress(said) if encoding else said
    upstream.script(lambda call: call.reply(data, status=401, headers=encoding | {"x-key": key}))

    reply = proxy.client.post("/v1/chat/completions", json={})

    assert (reply.status_code, reply.json()) == (401, {"error": "Wrong key: " + "*" * 18})
    assert reply.headers["x-key"] == "*" * 18


@pytest.mark.parametrize("host", ["0.0.0.0", "127.0.0.1"])
def test_where_there_is_a_token_a_held_key_needs_it(start_proxy, upstream, host):
    proxy = start_proxy(host=host, upstream_key="operator", token="sesame")

    for headers in (
        {},
        {"authorization": "Bearer sesam"},
        {"cookie": "sesame"},
        {"x-api-key": "sésame".encode()},
    ):
        assert proxy.ask("chat", EVERYDAY, headers=headers).status_code == 401
        assert proxy.client.get("/v1/models", headers=headers).status_code == 401
        assert proxy.client.get("/evenhand/x", headers=headers).status_code == 401
    assert upstream.calls == []

    for name in ("authorization", "x-api-key", "api-key", "x-evenhand-token"):
        headers = {name: "Bearer sesame" if name == "authorization" else "sesame"}
        assert proxy.ask("chat", EVERYDAY, headers=headers).status_code == 200
        assert proxy.client.get("/evenhand/x", headers=headers).status_code == 404
    assert not any("sesame" in str(call.headers) for call in upstream.calls)


def test_a_callers_own_key_needs_no_token_and_the_token_never_goes_upstream(start_proxy, upstream):
    proxy = start_proxy(host="0.0.0.0", token="sesame")

    proxy.ask("chat", EVERYDAY, headers={"authorization": "Bearer mine"})
    proxy.ask("chat", EVERYDAY, headers={"authorization": "Bearer sesame"})

    assert list(map(keys_of, upstream.calls)) == [{"authorization": "Bearer mine"}, {}]


def test_off_loopback_with_no_token_only_our_own_pages_are_closed(start_proxy):
    client = start_proxy(host="0.0.0.0").client
    statuses = [
        client.get(path).status_code
        for path in ("/evenhand/", "/healthz", "/readyz", "/metrics", "/v1/models")
    ]
    assert statuses == [403, 200, 200, 200, 200]


def test_another_sites_page_cannot_spend_a_held_key_on_loopback(start_proxy, upstream):
    proxy = start_proxy(upstream_key="operator")
    foreign = [
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
        {"host": "other.example", "origin": "http://other.example"},
        {"host": "localhost.other.example"},
        {"host": "[broken"},
    ]
    for headers in foreign:
        assert proxy.ask("chat", EVERYDAY, headers=headers).json()["error"]["code"] == "cross_site"
        assert proxy.client.get("/evenhand/x", headers=headers).status_code == 403
    assert upstream.calls == []

    for headers in (
        {},
        {"host": "LOCALHOST:1"},
        {"host": "[::1]:1"},
        {"origin": proxy.url, "sec-fetch-site": "same-origin"},
    ):
        assert proxy.ask("chat", EVERYDAY, headers=headers).status_code == 200


FORWARDED = [
    "Forwarded",
    "Via",
    "X-Forwarded-For",
    "X-Forwarded-Host",
    "X-Forwarded-Proto",
    "X_Forwarded_For",
    "X-Real-IP",
    "X-Client-IP",
    "X-Original-Forwarded-For",
    "X-Original-URL",
    "True-Client-IP",
    "CF-Connecting-IP",
    "Fastly-Client-IP",
    "CDN-Loop",
    "X-Envoy-External-Address",
    "Tailscale-User-Login",
]


def protected_statuses(proxy, headers):
    return [
        proxy.ask("chat", EVERYDAY, headers=headers).status_code,
        proxy.client.get("/v1/models", headers=headers).status_code,
        proxy.client.get("/evenhand/bank", headers=headers).status_code,
        proxy.client.post("/evenhand/bank/versions/1", headers=headers).status_code,
        proxy.client.post("/evenhand/feedback", json={}, headers=headers).status_code,
    ]


def test_a_forwarded_request_is_refused_on_loopback_with_no_token(start_proxy, upstream):
    proxy = start_proxy(upstream_key="operator")

    for name in FORWARDED:
        for value in ("127.0.0.1", ""):
            assert protected_statuses(proxy, {name: value}) == [403] * 5, name

    assert upstream.calls == []
    assert "EVENHAND_TOKEN" in proxy.ask("chat", EVERYDAY, headers={"via": "1.1 front"}).text


def test_a_forwarded_request_passes_with_the_token_or_its_own_key(start_proxy, proxy):
    forwarded = dict.fromkeys(FORWARDED, "127.0.0.1")
    with_token = start_proxy(upstream_key="operator", token="sesame")

    assert protected_statuses(with_token, forwarded) == [401] * 5
    assert protected_statuses(with_token, forwarded | {"x-evenhand-token": "sesame"})[:3] == [200] * 3
    assert proxy.ask("chat", EVERYDAY, headers=forwarded).status_code == 200
    assert proxy.client.get("/readyz", headers=forwarded).status_code == 200


def test_headers_of_sdks_and_tracing_are_no_sign_of_forwarding(start_proxy):
    names = (
        "x-stainless-os x-request-id x-client-request-id x-ms-client-request-id traceparent x-amzn-trace-id"
    )
    headers = dict.fromkeys(names.split(), "1")
    assert start_proxy(upstream_key="operator").ask("chat", EVERYDAY, headers=headers).status_code == 200


def test_an_sdks_post_with_no_body_is_no_sign_of_forwarding(start_proxy):
    assert start_proxy(upstream_key="operator").client.post("/v1/batches/b/cancel").status_code == 200
