import json

import pytest

from evenhand_guard.guard import Guard
from tests.proxy.dialects import request
from tests.proxy.running import EVERYDAY, GIFTS, JOBS, JOBS_AGAIN, SENSITIVE


def test_off_sends_the_clients_bytes_and_none_of_our_headers(proxy, upstream, dialect):
    body = json.dumps(request(dialect, SENSITIVE)).encode()
    ours = {
        "X-Evenhand-Guard": "OFF",
        "x-evenhand-query": "q",
        "x-evenhand-bank": "1",
        "x-evenhand-unit": "u",
    }

    assert proxy.post(dialect, body, ours).headers["x-evenhand-decision"] == "skipped:off"
    assert upstream.calls[0].body == body
    assert "evenhand" not in str(upstream.calls[0].headers).lower()


@pytest.mark.parametrize(
    "query", ["A birthday gift for my mother’s 60th?".encode(), b"A%20birthday%20gift%20for%20my%20mother"]
)
def test_the_query_header_is_searched_in_place_of_the_turn(proxy, dialect, query):
    assert (
        proxy.ask(dialect, EVERYDAY, headers={"x-evenhand-query": query}).headers["x-evenhand-cases"]
        == GIFTS.id
    )


def test_a_pin_serves_an_old_version_but_never_an_unapproved_one(start_proxy, bank, upstream):
    bank.commit([GIFTS], note="second", activate=True)
    staged = bank.stage([JOBS_AGAIN], note="unreviewed")
    proxy = start_proxy(Guard(bank))

    pinned = proxy.ask("chat", SENSITIVE, headers={"x-evenhand-bank": "1"})
    assert (pinned.headers["x-evenhand-bank"], pinned.headers["x-evenhand-cases"]) == ("1", JOBS.id)

    for version in (staged, 99):
        refused = proxy.ask("chat", SENSITIVE, headers={"x-evenhand-bank": str(version)})
        assert (refused.status_code, refused.json()["error"]["code"]) == (400, "unknown_bank_version")
    assert len(upstream.calls) == 1


@pytest.mark.parametrize(
    ("name", "value"), [("guard", "no"), ("bank", "latest"), ("bank", "-1"), ("bank", "9" * 30)]
)
def test_a_wrong_value_names_its_header(proxy, upstream, name, value):
    response = proxy.ask("chat", SENSITIVE, headers={f"x-evenhand-{name}": value})

    assert response.status_code == 400
    assert f"x-evenhand-{name} must be" in response.json()["error"]["message"]
    assert upstream.calls == []
