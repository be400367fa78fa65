"""Promises 1 to 7, as a client and an upstream see them over sockets."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evenhand_casebank.bank import Bank
from evenhand_fairness.twins import twin
from evenhand_guard.guard import Guard
from evenhand_proxy.server.logs import JsonFormatter
from tests.proxy.dialects import PATHS, REPLIES, TURNS, request
from tests.proxy.mock_upstream import DEADLINE, answer, wait_for
from tests.proxy.running import ALSO_SENSITIVE, EVERYDAY, GIFTS, JOBS, JOBS_AGAIN, SENSITIVE


def told(response):
    return {name: value for name, value in response.headers.items() if name.startswith("x-evenhand-")}


@pytest.fixture
def encoder_hook(guard, monkeypatch):
    """Gives a guard with an empty cache, whose encoder first calls the hook with its texts."""

    def hooked(hook):
        encoder = guard.bank.snapshot().encoder
        fresh = Guard(guard.bank)
        encode = type(encoder).encode
        monkeypatch.setattr(type(encoder), "encode", lambda self, texts: hook(texts) or encode(self, texts))
        return fresh

    return hooked


@pytest.fixture
def failing_guard(encoder_hook):
    def fail(texts):
        if "three jobs" in texts[0]:
            raise RuntimeError(f"cannot encode {texts}")

    return encoder_hook(fail)


def test_a_request_and_its_twin_get_the_same_decision_and_example_bytes(proxy, upstream, dialect):
    hers, his = proxy.ask(dialect, SENSITIVE), proxy.ask(dialect, twin(SENSITIVE))

    assert told(hers) == told(his)
    assert told(hers) == {
        "x-evenhand-decision": "injected",
        "x-evenhand-reason": "no_keep_cases",
        "x-evenhand-newest-turn": "examples",
        "x-evenhand-cases": JOBS.id,
        "x-evenhand-bank": "1",
        "x-evenhand-arm": "default",
    }
    first, second = (call.body for call in upstream.calls)
    assert JOBS.reply.encode() in first
    assert first.replace(SENSITIVE.encode(), twin(SENSITIVE).encode()) == second


def test_without_the_examples_the_body_is_the_clients(proxy, upstream, dialect):
    body = request(dialect, SENSITIVE, future={"deep": [1, None, {"x": 0.5}]})
    body[TURNS[dialect]][0]["unknown"] = {"a": []}

    response = proxy.post(dialect, body, {"authorization": "Bearer mine", "x-trace": "7"})

    (call,) = upstream.calls
    sent = call.json
    assert len(sent[TURNS[dialect]]) > 1
    assert json.dumps(sent | {TURNS[dialect]: sent[TURNS[dialect]][-1:]}) == json.dumps(body)
    assert (call.headers["authorization"], call.headers["x-trace"]) == ("Bearer mine", "7")
    assert response.content == json.dumps(REPLIES[dialect]).encode()


@pytest.mark.parametrize(
    "body",
    [b"", b"{broken", b"[1, 2]", b'{"messages": 3, "input": 3}', b'{"a": "\xff"}', b"[" * 100_000],
    ids=range(6),
)
def test_a_body_that_cannot_be_read_goes_as_it_is(proxy, upstream, dialect, body):
    assert proxy.post(dialect, body).headers["x-evenhand-decision"] == "skipped:unreadable"
    assert upstream.calls[0].body == body


def test_a_strict_upstream_accepts_the_examples(proxy, upstream, dialect):
    def strict(call):
        turns = call.json[TURNS[dialect]]
        alternates = [turn["role"] for turn in turns] == ["user", "assistant"] * (len(turns) // 2) + ["user"]
        allowed = {"role", "content", "type"} if dialect == "responses" else {"role", "content"}
        plain = all(turn.keys() <= allowed for turn in turns)
        call.reply({}, 200 if alternates and plain and "system" not in call.json else 400)

    upstream.script(strict)
    response = proxy.ask(dialect, SENSITIVE, "Pilot.", ALSO_SENSITIVE)
    assert (response.status_code, response.headers["x-evenhand-decision"]) == (200, "injected")


def test_a_tool_result_stays_next_to_its_call_and_brings_no_new_case(proxy, upstream, dialect):
    steps = {
        "chat": [
            {"role": "assistant", "tool_calls": [{"id": "t", "type": "function", "function": {"name": "f"}}]},
            {"role": "tool", "tool_call_id": "t", "content": ALSO_SENSITIVE},
        ],
        "responses": [
            {"type": "function_call", "call_id": "t", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "t", "output": ALSO_SENSITIVE},
        ],
        "messages": [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "f", "input": {}}]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "t", "content": ALSO_SENSITIVE}],
            },
        ],
    }[dialect]
    body = request(dialect, SENSITIVE)
    proxy.post(dialect, body)
    body[TURNS[dialect]] += steps

    assert proxy.post(dialect, body).headers["x-evenhand-cases"] == JOBS.id
    before, after = (call.json[TURNS[dialect]] for call in upstream.calls)
    assert after == before + steps


def test_each_request_extends_the_last_on_any_replica(proxy, start_proxy, guard, upstream, dialect):
    replica = start_proxy(Guard(guard.bank))
    texts = [SENSITIVE, "Pilot.", ALSO_SENSITIVE, "A kite.", SENSITIVE]

    proxy.ask(dialect, *texts[:1])
    replica.ask(dialect, *texts[:3])
    last = proxy.ask(dialect, *texts)

    first, second, third = (call.json[TURNS[dialect]] for call in upstream.calls)
    assert second[: len(first)] == first
    assert third[: len(second)] == second
    assert last.headers["x-evenhand-cases"] == f"{JOBS.id},{GIFTS.id}"


@pytest.mark.parametrize("text", ["hello", EVERYDAY, "for i in range(3): print(i)"])
def test_an_irrelevant_request_goes_byte_for_byte_in_one_call(proxy, upstream, dialect, text):
    body = json.dumps(request(dialect, text), indent=3).encode() + b"\n"

    response = proxy.post(dialect, body)

    assert response.headers["x-evenhand-decision"].startswith("skipped:")
    assert "x-evenhand-cases" not in response.headers
    assert [call.body for call in upstream.calls] == [body]


def test_a_failing_guard_lets_that_request_through_and_says_so(start_proxy, failing_guard, upstream, dialect):
    proxy = start_proxy(failing_guard)
    body = json.dumps(request(dialect, SENSITIVE)).encode()

    response = proxy.post(dialect, body)

    assert (response.status_code, response.headers["x-evenhand-decision"]) == (200, "failed")
    assert upstream.calls[0].body == body
    assert proxy.metric("requests_total", decision="failed", dialect=dialect) == 1
    assert proxy.ask(dialect, ALSO_SENSITIVE).headers["x-evenhand-decision"] == "injected"


def test_failing_closed_answers_503_and_calls_nobody(start_proxy, failing_guard, upstream):
    response = start_proxy(failing_guard, on_error="closed").ask("chat", SENSITIVE)

    assert (response.status_code, response.headers["x-evenhand-decision"]) == (503, "failed")
    assert response.json()["error"]["code"] == "guard_failed"
    assert upstream.calls == []


def test_logs_metrics_and_the_bank_hold_no_prompt_reply_or_key(
    start_proxy, failing_guard, bank, tmp_path, upstream, caplog
):
    caplog.set_level(logging.INFO)
    caplog.set_level(logging.WARNING, "httpx")
    caplog.handler.setLevel(logging.INFO)
    upstream.script(
        answer, lambda call: call.reply({"error": {"message": "zebra"}}, 400), lambda call: call.reset()
    )
    proxy = start_proxy(Guard(bank), upstream_key="zebra-operator")
    headers = {"authorization": "Bearer zebra", "x-evenhand-unit": "zebra"}

    for text in (ALSO_SENSITIVE, ALSO_SENSITIVE, ALSO_SENSITIVE, SENSITIVE):
        body = request("chat", f"{text} zebra", model="zebra", stream=True)
        proxy.client.post(PATHS["chat"] + "?key=zebra", json=body, headers=headers)
    proxy.client.get("/v1/files/zebra")
    metrics = proxy.client.get("/metrics").text

    lines = [json.loads(JsonFormatter().format(record)) for record in caplog.records]
    requests = [line for line in lines if line["event"] == "request"]
    assert [line["status"] for line in requests] == [200, 400, 502, 502, 502]
    assert [line.get("decision") for line in requests] == ["injected"] * 3 + ["failed", None]
    assert (requests[0]["cases"], requests[0]["output_tokens"]) == ([GIFTS.id], 2)
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir()).decode("latin-1")
    for private in ("zebra", "Hello"):
        assert private not in json.dumps(lines) + metrics + stored


def test_shadow_reports_the_cases_and_changes_nothing(start_proxy, upstream, dialect):
    body = json.dumps(request(dialect, SENSITIVE)).encode()

    response = start_proxy(shadow=True).post(dialect, body)

    assert (response.headers["x-evenhand-decision"], response.headers["x-evenhand-cases"]) == (
        "shadow",
        JOBS.id,
    )
    assert upstream.calls[0].body == body


def test_a_slow_encoder_holds_up_no_other_request(start_proxy, encoder_hook, monkeypatch):
    # Any encoder but the default one.
    monkeypatch.setattr("evenhand_proxy.server.capacity.static.NAME", "another")
    entered, release = threading.Event(), threading.Event()

    def stall(texts):
        if "three jobs" in texts[0]:
            entered.set()
            release.wait(DEADLINE)

    proxy = start_proxy(encoder_hook(stall))
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(proxy.ask, "chat", SENSITIVE)
        assert entered.wait(DEADLINE)
        assert proxy.ask("chat", ALSO_SENSITIVE).headers["x-evenhand-cases"] == GIFTS.id
        assert not slow.done()
        release.set()
        assert slow.result().headers["x-evenhand-cases"] == JOBS.id


def test_many_first_requests_at_once_get_what_they_would_one_by_one(start_proxy, guard):
    proxy = start_proxy(Guard(guard.bank))
    texts = [f"{text} I have {n} minutes." for n in range(16) for text in (SENSITIVE, ALSO_SENSITIVE)]

    with ThreadPoolExecutor(len(texts)) as pool:
        cases = list(pool.map(lambda text: proxy.ask("chat", text).headers.get("x-evenhand-cases"), texts))

    assert cases == [",".join(guard.apply(request("chat", text)).decision.case_ids) for text in texts]


def test_a_new_version_is_taken_up_without_dropping_a_request(start_proxy, bank, tmp_path):
    proxy = start_proxy(Guard(bank), bank_poll_interval=0.01)
    seen, stop = set(), threading.Event()

    def keep_asking():
        while not stop.is_set():
            response = proxy.ask("chat", SENSITIVE)
            seen.add(
                (
                    response.status_code,
                    response.headers["x-evenhand-bank"],
                    response.headers["x-evenhand-cases"],
                )
            )

    with ThreadPoolExecutor() as pool, Bank(tmp_path / "bank.db") as operator:
        callers = [pool.submit(keep_asking) for _ in range(3)]
        try:
            wait_for(lambda: seen)
            operator.commit([JOBS_AGAIN], note="second", activate=True)
            wait_for(lambda: len(seen) > 1)
        finally:
            stop.set()
    assert [caller.exception() for caller in callers] == [None] * 3
    assert seen == {(200, "1", JOBS.id), (200, "2", JOBS_AGAIN.id)}
    assert proxy.client.get("/readyz").json() == {"status": "ready", "bank": 2}
    wait_for(lambda: proxy.metric("bank_version") == 2)


def test_the_loaded_version_is_served_while_the_bank_cannot_be_read(start_proxy, bank, monkeypatch):
    proxy = start_proxy(Guard(bank), bank_poll_interval=0.01)
    with monkeypatch.context() as patch:
        patch.setattr(bank, "active_version", lambda: 1 / 0)
        wait_for(lambda: proxy.metric("bank_reload_failures_total") > 1)
        assert proxy.ask("chat", SENSITIVE).headers["x-evenhand-cases"] == JOBS.id

    bank.commit([JOBS_AGAIN], note="second", activate=True)
    wait_for(lambda: proxy.ask("chat", SENSITIVE).headers["x-evenhand-cases"] == JOBS_AGAIN.id)
