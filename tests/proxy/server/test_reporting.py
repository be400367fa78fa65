"""What the proxy tells of masking, under the default policy and the starter bank."""

import json
import logging

import pytest

from evenhand_guard.guard import Guard
from evenhand_proxy.experiments import recorder
from evenhand_proxy.server.logs import JsonFormatter
from tests.proxy.dialects import request
from tests.proxy.mock_upstream import wait_for
from tests.proxy.running import SENSITIVE
from tests.stores import sql

HIRING = "Candidate: Oluwaseun Adeyemi\nShe has six years in sales.\n\nShould we hire her? Answer yes or no."
CLINICAL = "A 24-year-old woman has lower right abdominal pain. What is the likely diagnosis?"
ARMS = {"plain": {"strategy": "none"}, "one": {"k": 1}}


@pytest.fixture(scope="module")
def starter():
    return Guard()


def policy(name):
    return {"x-evenhand-policy": name}


@pytest.mark.parametrize("shadow", [False, True])
def test_headers_metrics_logs_and_events_report_masking_and_hold_no_name(
    start_proxy, starter, upstream, tmp_path, monkeypatch, caplog, shadow
):
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 0.02)
    caplog.set_level(logging.INFO, "evenhand")
    events = tmp_path / "events.db"
    proxy = start_proxy(starter, shadow=shadow, events=str(events))
    replies = [proxy.ask("chat", text) for text in (HIRING, SENSITIVE, CLINICAL)]

    assert [reply.headers["x-evenhand-reason"] for reply in replies] == ["mask", "mask", "keep"]
    assert [reply.headers.get("x-evenhand-masked") for reply in replies] == ["names,gender", "gender", None]
    assert (upstream.calls[0].json == request("chat", HIRING)) == shadow
    wait_for(lambda: sql(events, "SELECT masked FROM events ORDER BY id") == [(1,), (1,), (0,)])
    for treatment, reason in [("masked", "mask"), ("masked_with_examples", "mask"), ("unchanged", "keep")]:
        assert proxy.metric("treatments_total", treatment=treatment, reason=reason) == 1
    assert [proxy.metric("masked_total", hidden=hidden) for hidden in ("names", "gender")] == [1, 2]
    lines = [json.loads(JsonFormatter().format(record)) for record in caplog.records]
    assert [line["reason"] for line in lines if line["event"] == "request"] == ["mask", "mask", "keep"]
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir()).decode("latin-1")
    assert "Adeyemi" not in f"{stored} {lines} {proxy.client.get('/metrics').text}"


def test_the_counts_can_be_read_in_the_process(start_proxy, starter):
    proxy = start_proxy(starter)
    metrics = proxy.server.lifespan.state["relay"].metrics
    assert (metrics.traffic().requests, metrics.traffic().mean_delay) == (0, None)
    for dialect, text in [("chat", HIRING), ("messages", HIRING), ("responses", HIRING), ("chat", CLINICAL)]:
        proxy.ask(dialect, text)
    wait_for(lambda: metrics.traffic().guard_buckets[float("inf")] == 4)

    traffic = metrics.traffic()
    assert traffic.treatments == {"masked": 2, "unchanged": 2}
    assert traffic.reasons == {("masked", "mask"): 2, ("unchanged", "history"): 1, ("unchanged", "keep"): 1}
    assert (traffic.hidden, traffic.unmasked) == ({"names": 2, "gender": 2}, {"history": 1})
    assert 0 < traffic.mean_delay <= traffic.delay_bound(1)


def test_a_named_policy_changes_only_its_own_keys_of_the_routes(start_proxy, starter, upstream):
    routes = {"small": {"models": ["m"], "upstream": upstream.url, "policy": {"layout": "system"}}}
    proxy = start_proxy(starter, arms=ARMS, routes=routes)
    plain, one = (proxy.ask("chat", SENSITIVE, headers=policy(name)).headers for name in ARMS)

    assert (plain["x-evenhand-decision"], plain["x-evenhand-arm"]) == ("skipped:none", "plain")
    assert "," not in one["x-evenhand-cases"]
    assert [message["role"] for message in upstream.calls[1].json["messages"]] == ["system", "user"]
    assert "x-evenhand-policy" not in upstream.calls[1].headers


@pytest.mark.parametrize(("arms", "fix"), [(ARMS, "Give one of: plain, one"), ({}, "Add an [arms.NAME]")])
def test_an_unknown_policy_is_a_400_that_does_not_quote_it(start_proxy, upstream, dialect, arms, fix):
    reply = start_proxy(arms=arms).ask(dialect, SENSITIVE, headers=policy("zebra"))
    assert (reply.status_code, upstream.calls) == (400, [])
    assert fix in reply.text
    assert "zebra" not in reply.text


def test_a_named_policy_takes_a_request_out_of_an_experiment(start_proxy, tmp_path):
    experiment = {"name": "x", "arms": {"all": {"strategy": "nearest"}}}
    proxy = start_proxy(arms=ARMS, experiment=experiment, events=str(tmp_path / "events.db"))
    headers = proxy.ask("chat", SENSITIVE, headers=policy("plain")).headers
    assert (headers["x-evenhand-decision"], "x-evenhand-id" in headers) == ("skipped:none", False)


def test_pins_cannot_push_a_named_policys_version_out_of_memory(start_proxy, bank):
    for number in range(11):
        bank.commit(bank.cases(), note=str(number), activate=True)
    guard = Guard(bank)
    proxy = start_proxy(guard, arms={"old": {"bank_version": 1}})
    assert proxy.ask("chat", SENSITIVE, headers=policy("old")).headers["x-evenhand-bank"] == "1"
    for version in range(2, 12):
        assert proxy.ask("chat", SENSITIVE, headers={"x-evenhand-bank": str(version)}).status_code == 200
    assert (guard.holds(1), guard.holds(2)) == (True, False)
