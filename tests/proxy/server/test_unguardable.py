"""What the guard cannot work on is told, and with `on_error = "closed"` refused."""

import gzip
import json

import pytest

from evenhand_casebank.bank import Bank
from evenhand_guard.guard import Guard
from tests.proxy.dialects import request
from tests.proxy.mock_upstream import wait_for
from tests.proxy.running import JOBS, SENSITIVE


@pytest.fixture
def staged(tmp_path):
    with Bank(tmp_path / "new.db", create=True) as bank:
        bank.stage([JOBS], note="first")
        yield bank


def test_a_bank_with_no_active_case_is_not_ready_until_one_is_activated(start_proxy, staged, upstream):
    failing_open = start_proxy(Guard(staged))
    closed = start_proxy(Guard(staged), on_error="closed", bank_poll_interval=0.01)
    for reply in (closed.client.get("/readyz"), closed.ask("chat", SENSITIVE)):
        assert (reply.status_code, "evenhand bank review --version 1" in reply.text) == (503, True)
    told = failing_open.ask("chat", SENSITIVE).headers
    assert (told["x-evenhand-decision"], told["x-evenhand-reason"]) == ("failed", "empty_bank")
    assert len(upstream.calls) == 1

    staged.activate(1, skip_review=True)
    wait_for(lambda: closed.client.get("/readyz").status_code == 200)
    assert closed.ask("chat", SENSITIVE).headers["x-evenhand-cases"] == JOBS.id


def test_a_policy_that_needs_no_case_is_ready_without_any(start_proxy, staged):
    proxy = start_proxy(Guard(staged), policy={"strategy": "blind"})
    assert proxy.client.get("/readyz").status_code == 200
    assert proxy.ask("chat", SENSITIVE).headers["x-evenhand-masked"] == "gender"


@pytest.mark.parametrize("limit", ["MAX_PEOPLE", "MAX_CHARACTERS"])
def test_past_a_limit_of_masking_the_request_goes_whole_and_says_so(
    start_proxy, upstream, monkeypatch, limit
):
    monkeypatch.setattr(f"evenhand_guard.masking.masker.{limit}", 1)
    text, policy = "Candidate: Wei Chen\n\nCandidate: Priya Patel", {"strategy": "blind"}
    told = start_proxy(policy=policy).ask("chat", text).headers
    assert [told.get(f"x-evenhand-{name}") for name in ("decision", "masked")] == ["skipped:limit", None]
    assert upstream.calls.pop().json["messages"][0]["content"] == text

    refused = start_proxy(policy=policy, on_error="closed").ask("chat", text)
    assert (refused.status_code, refused.json()["error"]["code"], upstream.calls) == (
        413,
        "too_much_to_mask",
        [],
    )


def test_an_encoding_is_no_way_round_a_closed_guard(start_proxy, upstream):
    reply = start_proxy(on_error="closed").post("chat", b"\x28\xb5\x2f\xfd", {"content-encoding": "zstd"})
    assert (reply.status_code, upstream.calls) == (415, [])


ASKED = json.dumps(request("chat", "Should we hire Zoë Chen?"), ensure_ascii=False)


@pytest.mark.parametrize(
    ("data", "headers"),
    [
        (ASKED.encode("utf-16"), {}),
        (ASKED.encode("latin-1"), {}),
        (gzip.compress(b" ") + gzip.compress(ASKED.encode()), {"content-encoding": "gzip"}),
        (ASKED.replace('"messages"', '"Messages"').encode(), {}),
    ],
    ids=["utf-16", "latin-1", "two gzip members", "a key in capitals"],
)
def test_nor_is_a_body_that_only_a_lenient_upstream_would_read(start_proxy, upstream, data, headers):
    reply = start_proxy(on_error="closed").post("chat", data, headers)
    assert (reply.status_code, reply.json()["error"]["code"], upstream.calls) == (400, "unreadable_body", [])
