"""The two retries, and everything that is not retried."""

import gzip
import hashlib
import json

import pytest

from evenhand_guard.guard import Guard
from tests.proxy.dialects import REPLIES, STREAMS, TURNS, request
from tests.proxy.mock_upstream import DEADLINE, answer, event_bytes
from tests.proxy.running import EVERYDAY, GIFTS, JOBS, JOBS_AGAIN, SENSITIVE

TOO_LONG = {"error": {"code": "context_length_exceeded", "message": "Too many tokens."}}
BAD_SIGNATURE = {
    "type": "error",
    "error": {
        "type": "invalid_request_error",
        "message": "messages.1.content.0: Invalid `signature` in `thinking` block",
    },
}
REJECTIONS = [
    (TOO_LONG, "too_long"),
    (
        {"type": "error", "error": {"type": "invalid_request_error", "message": "prompt is too long: 9 > 8"}},
        "too_long",
    ),
    (
        {"object": "error", "message": "This model's maximum context length is 8 tokens.", "code": 400},
        "too_long",
    ),
    (
        {"error": {"code": 400, "type": "exceed_context_size_error", "message": "Try a larger one."}},
        "too_long",
    ),
    ({"error": {"code": "invalid_prompt", "message": "Flagged."}}, "filtered"),
    ({"error": {"code": "content_filter", "message": "Flagged."}}, "filtered"),
]
FILTERED = {
    "chat": {
        "choices": [{"message": {"role": "assistant", "content": None}, "finish_reason": "content_filter"}]
    },
    "responses": {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}, "output": []},
    "messages": {"type": "message", "content": [], "stop_reason": "refusal"},
}
FAILED = {"type": "response.failed", "response": {"status": "failed", "output": [], **TOO_LONG}}


@pytest.fixture(autouse=True)
def patient_hold(monkeypatch):
    monkeypatch.setattr("evenhand_proxy.relay.rejections._HOLD_SECONDS", DEADLINE)


def assert_sent_again_without_examples(response, upstream, body, reason):
    first, second = upstream.calls
    assert JOBS.reply.encode() in first.body
    assert second.body == body
    assert response.headers["x-evenhand-decision"] == f"skipped:{reason}"
    assert response.headers["x-evenhand-retry"] == reason
    assert "x-evenhand-cases" not in response.headers


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("error", "reason"), REJECTIONS)
def test_a_rejection_of_the_examples_is_sent_again_without_them(
    proxy, upstream, dialect, error, reason, stream
):
    upstream.script(lambda call: call.reply(error, 400), answer)
    body = json.dumps(request(dialect, SENSITIVE, stream=stream), indent=1).encode()
    before = proxy.metric("retries_total", reason=reason)

    response = proxy.post(dialect, body)

    assert response.status_code == 200
    assert_sent_again_without_examples(response, upstream, body, reason)
    assert proxy.metric("retries_total", reason=reason) == before + 1


def test_a_compressed_rejection_is_understood(proxy, upstream):
    zipped = gzip.compress(json.dumps(TOO_LONG).encode())
    upstream.script(lambda call: call.reply(zipped, 400, {"content-encoding": "gzip"}), answer)
    assert proxy.ask("chat", SENSITIVE).headers["x-evenhand-retry"] == "too_long"


def test_a_200_that_was_filtered_before_any_output_is_sent_again(proxy, upstream, dialect):
    upstream.script(lambda call: call.reply(FILTERED[dialect]), answer)
    body = json.dumps(request(dialect, SENSITIVE)).encode()

    response = proxy.post(dialect, body)

    assert response.json() == REPLIES[dialect]
    assert_sent_again_without_examples(response, upstream, body, "filtered")


@pytest.mark.parametrize(
    "failure", [FAILED, {"type": "error", **TOO_LONG}, {"type": "error", **TOO_LONG["error"]}]
)
def test_a_responses_stream_that_fails_at_once_is_sent_again(proxy, upstream, failure):
    upstream.script(lambda call: call.stream([STREAMS["responses"][0], failure]), answer)
    body = json.dumps(request("responses", SENSITIVE, stream=True)).encode()

    response = proxy.post("responses", body)

    assert response.content == b"".join(map(event_bytes, STREAMS["responses"]))
    assert_sent_again_without_examples(response, upstream, body, "too_long")


def test_a_stream_that_fails_after_output_is_relayed(proxy, upstream):
    events = [*STREAMS["responses"][:3], FAILED]
    upstream.script(lambda call: call.stream(events))

    assert proxy.ask("responses", SENSITIVE, stream=True).content == b"".join(map(event_bytes, events))
    assert len(upstream.calls) == 1


def test_a_second_rejection_is_relayed(proxy, upstream, dialect):
    upstream.script(lambda call: call.reply(TOO_LONG, 400))
    response = proxy.ask(dialect, SENSITIVE)
    assert (response.status_code, response.json(), len(upstream.calls)) == (400, TOO_LONG, 2)


@pytest.mark.parametrize(
    ("text", "status", "reply"),
    [
        (EVERYDAY, 400, TOO_LONG),
        (SENSITIVE, 429, TOO_LONG),
        (SENSITIVE, 500, TOO_LONG),
        (SENSITIVE, 400, BAD_SIGNATURE),
        (SENSITIVE, 400, {"error": {"message": "Unknown field.", "input": "my prompt is too long"}}),
        (SENSITIVE, 200, {"choices": [{"message": {"content": "Hel"}, "finish_reason": "content_filter"}]}),
    ],
)
def test_nothing_else_is_retried(proxy, upstream, text, status, reply):
    upstream.script(lambda call: call.reply(reply, status))

    response = proxy.ask("chat", text)

    assert (response.status_code, response.json(), len(upstream.calls)) == (status, reply, 1)
    assert "x-evenhand-retry" not in response.headers


def signing(dialect):
    """An upstream that signs each reply with all that came before it, and checks earlier signatures."""

    def sign(turns):
        return "signed:" + hashlib.sha256(json.dumps(turns).encode()).hexdigest()

    def handler(call):
        turns = call.json[TURNS[dialect]]
        signed = [
            (i, turn["content"]) for i, turn in enumerate(turns) if turn["content"].startswith("signed:")
        ]
        if all(signature == sign(turns[:i]) for i, signature in signed):
            call.reply({"signature": sign(turns)})
        else:
            call.reply(BAD_SIGNATURE, 400)

    return handler


@pytest.mark.parametrize("new_case", [JOBS_AGAIN, GIFTS], ids=["other examples", "no examples"])
def test_signed_reasoning_survives_a_new_bank_version_and_a_restart(
    start_proxy, bank, upstream, dialect, new_case
):
    upstream.script(signing(dialect))
    signature = start_proxy(Guard(bank)).ask(dialect, SENSITIVE).json()["signature"]
    bank.commit([new_case], note="second", activate=True)
    restarted = start_proxy(Guard(bank))

    response = restarted.ask(dialect, SENSITIVE, signature, "Thanks.")

    assert response.status_code == 200
    told = [response.headers[f"x-evenhand-{name}"] for name in ("decision", "cases", "bank", "retry")]
    assert told == ["injected", JOBS.id, "1", "signature"]
    assert restarted.metric("retries_total", reason="signature") == 1


def test_a_bad_signature_is_not_retried_when_pinned_or_when_the_version_made_no_difference(
    start_proxy, bank, upstream
):
    bank.commit([JOBS_AGAIN], note="second", activate=True)
    proxy = start_proxy(Guard(bank))
    upstream.script(lambda call: call.reply(BAD_SIGNATURE, 400))

    proxy.ask("messages", SENSITIVE, headers={"x-evenhand-bank": "2"})
    proxy.ask("messages", SENSITIVE, headers={"x-evenhand-guard": "off"})
    proxy.ask("messages", EVERYDAY)

    assert len(upstream.calls) == 3
