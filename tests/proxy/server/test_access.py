"""The test proxy always listens on loopback; `host` only tells it which rule to apply."""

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

    expected = [{"authorization": "Bearer operator"}, {"x-api-key": "operator"}, {"api-key": "operator"}]
    assert list(map(keys_of, upstream.calls)) == expected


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
