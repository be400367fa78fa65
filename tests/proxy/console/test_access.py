"""The test proxy always listens on loopback; `host` only tells it which rule to apply."""

import pytest

from evenhand_guard.guard import Guard
from tests.proxy.running import EVERYDAY, GIFTS, JOBS

TOKEN = "open:sesame"
SIGNED_IN = ("anyone", TOKEN)
FOREIGN = [
    {"origin": "https://other.example"},
    {"origin": "null"},
    {"origin": "http://127.0.0.1:1"},
    {"sec-fetch-site": "same-site"},
    {"sec-fetch-site": "cross-site"},
]


def test_a_browser_signs_in_with_the_token_as_its_password(start_proxy):
    client = start_proxy(host="0.0.0.0", token=TOKEN).client

    for wrong in (
        {},
        {"auth": (TOKEN, "")},
        {"auth": ("a", "sesame")},
        {"headers": {"authorization": "Basic a"}},
    ):
        response = client.get("/evenhand/bank", **wrong)
        assert response.status_code == 401
        assert response.headers["www-authenticate"].startswith("Basic ")
        assert JOBS.prompt not in response.text

    assert JOBS.prompt in client.get("/evenhand/bank", auth=SIGNED_IN).text
    assert "www-authenticate" not in client.get("/evenhand").headers


def test_a_sign_in_opens_the_console_alone_and_never_goes_upstream(start_proxy, upstream):
    held = {"models": ["held"], "upstream": upstream.url, "upstream_key": "operator"}
    client = start_proxy(host="0.0.0.0", token=TOKEN, routes={"held": held}).client

    assert client.post("/v1/chat/completions", json={"model": "held"}, auth=SIGNED_IN).status_code == 401
    client.get("/v1/models", auth=SIGNED_IN)
    client.post("/evenhand/try", data={"prompt": EVERYDAY}, auth=SIGNED_IN)
    client.post("/evenhand/try", data={"prompt": EVERYDAY, "key": TOKEN}, auth=SIGNED_IN)
    assert [call.headers["authorization"] for call in upstream.calls] == [None] * 3


@pytest.mark.parametrize("settings", [{}, {"host": "0.0.0.0", "token": TOKEN}])
def test_another_sites_page_is_refused_even_when_signed_in(start_proxy, upstream, bank, settings):
    bank.commit([GIFTS], note="second", activate=False)
    proxy = start_proxy(Guard(bank), **settings)
    proxy.client.auth = SIGNED_IN

    def activate(headers):
        return proxy.client.post(
            "/evenhand/bank/versions/2", data={"active": 1, "activate": "on"}, headers=headers
        )

    for headers in FOREIGN:
        assert proxy.client.get("/evenhand/bank", headers=headers).status_code == 403
        assert (
            proxy.client.post("/evenhand/try", data={"prompt": EVERYDAY}, headers=headers).status_code == 403
        )
        assert activate(headers).status_code == 403
    assert proxy.client.get("/evenhand/bank/versions/2?active=1&activate=on").status_code == 200
    assert proxy.client.get(f"/evenhand/bank/cases/{JOBS.id}/retire?active=1").status_code == 405
    assert proxy.client.get("/evenhand/try", params={"prompt": EVERYDAY}).status_code == 200
    assert (bank.active_version(), upstream.calls) == (1, [])

    assert activate({"origin": proxy.url}).status_code == 303
    assert bank.active_version() == 2


def test_the_console_works_behind_a_reverse_proxy_that_ends_tls(start_proxy):
    client = start_proxy(token=TOKEN).client
    for kept in ({"host": "llm.example"}, {"sec-fetch-site": "same-origin"}):
        headers = {"origin": "https://llm.example", **kept}
        assert (
            client.post("/evenhand/try", data={"prompt": "Hi"}, headers=headers, auth=SIGNED_IN).status_code
            == 303
        )


def test_every_response_forbids_scripts_frames_and_caches(proxy, guard, monkeypatch):
    monkeypatch.setattr(guard.bank, "versions", lambda: 1 / 0)
    responses = {
        200: proxy.client.get("/evenhand/try"),
        303: proxy.client.get("/evenhand"),
        403: proxy.client.get("/evenhand/", headers={"host": "rebound.example"}),
        404: proxy.client.get("/evenhand/nothing"),
        413: proxy.client.post("/evenhand/try", content=b"a" * (4 * 2**20 + 1)),
        500: proxy.client.get("/evenhand/bank/versions"),
    }
    for status, response in responses.items():
        policy = response.headers["content-security-policy"]
        assert response.status_code == status
        assert policy.startswith("default-src 'none';")
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert response.headers["cache-control"] == "no-store"
