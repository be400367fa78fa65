"""The retries, and everything that is not retried."""

import gzip
import hashlib
import json

import pytest

from evenhand_guard.guard import Guard
from tests.guard.wire.bodies import CV
from tests.guard.wire.bodies import body as body_of
from tests.guard.wire.scripted import Block, as_history, whole
from tests.proxy.dialects import REPLIES, STREAMS, TURNS, request
from tests.proxy.mock_upstream import DEADLINE, answer, event_bytes, wait_for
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


def test_a_bad_signature_is_relayed_when_no_other_body_could_have_been_signed(start_proxy, bank, upstream):
    bank.commit([JOBS_AGAIN], note="second", activate=True)
    proxy = start_proxy(Guard(bank))
    upstream.script(lambda call: call.reply(BAD_SIGNATURE, 400))

    off = proxy.ask("messages", SENSITIVE, headers={"x-evenhand-guard": "off"})
    untouched = proxy.ask("messages", EVERYDAY)

    assert (off.json(), untouched.json(), len(upstream.calls)) == (BAD_SIGNATURE, BAD_SIGNATURE, 2)


def test_a_pinned_request_is_not_sent_with_another_versions_examples(start_proxy, bank, upstream):
    bank.commit([JOBS_AGAIN], note="second", activate=True)
    upstream.script(lambda call: call.reply(BAD_SIGNATURE, 400))

    start_proxy(Guard(bank)).ask("messages", SENSITIVE, headers={"x-evenhand-bank": "2"})

    assert [len(call.json["messages"]) for call in upstream.calls] == [3, 1]


def test_a_conversation_goes_on_after_a_turn_that_was_signed_without_examples(proxy, upstream, dialect):
    upstream.script(lambda call: call.reply(FILTERED[dialect]), signing(dialect))
    signature = proxy.ask(dialect, SENSITIVE).json()["signature"]

    response = proxy.ask(dialect, SENSITIVE, signature, "Thanks.")

    assert (response.status_code, response.headers["x-evenhand-decision"]) == (200, "skipped:signature")
    assert upstream.calls[-1].json == request(dialect, SENSITIVE, signature, "Thanks.")


def after_reasoning(dialect, question):
    earlier = whole(dialect, Block("Hm.", "thinking", "sig-of-old"), Block("Yes."))
    return body_of(dialect, question, *as_history(dialect, earlier), "Why?")


def refusing_the_signature(call):
    return call.reply(BAD_SIGNATURE, 400) if b"sig-of-old" in call.body else answer(call)


@pytest.mark.parametrize("question", [SENSITIVE, EVERYDAY])
def test_reasoning_that_fits_no_body_is_left_out_and_the_guard_stays(proxy, upstream, dialect, question):
    upstream.script(refusing_the_signature)

    response = proxy.post(dialect, after_reasoning(dialect, question))

    assert (response.status_code, response.headers["x-evenhand-retry"]) == (200, "signature")
    sent = upstream.calls[-1].body
    assert (b"Yes." in sent, b"Hm." in sent) == (True, False)
    assert (JOBS.reply.encode() in sent) == (question == SENSITIVE)


def test_a_mask_outlasts_the_reasoning_and_the_clients_own_bytes_come_last(start_proxy, upstream, dialect):
    proxy, sent = start_proxy(policy={"strategy": "blind"}), json.dumps(after_reasoning(dialect, CV)).encode()
    upstream.script(refusing_the_signature)
    assert proxy.post(dialect, sent).headers["x-evenhand-masked"] == "names,gender"
    assert [b"Walsh" in call.body for call in upstream.calls] == [False, False]

    upstream.script(lambda call: answer(call) if call.body == sent else call.reply(BAD_SIGNATURE, 400))
    response = proxy.post(dialect, sent)
    assert (response.status_code, response.headers["x-evenhand-decision"]) == (200, "skipped:signature")
    assert ("x-evenhand-masked" in response.headers, len(upstream.calls)) == (False, 5)


def test_a_request_with_no_reasoning_is_never_unmasked_for_a_signature(start_proxy, upstream):
    missing = {"error": {"message": "Function call is missing a thought_signature in functionCall parts."}}
    upstream.script(lambda call: call.reply(missing, 400))
    response = start_proxy(policy={"strategy": "blind"}).ask("chat", CV)
    assert (response.json(), len(upstream.calls)) == (missing, 1)


def test_a_signed_conversation_that_outgrows_its_examples_goes_on(proxy, upstream, dialect):
    def handler(call):
        too_long = JOBS.reply.encode() in call.body
        return call.reply(TOO_LONG, 400) if too_long else refusing_the_signature(call)

    upstream.script(handler)
    response = proxy.post(dialect, after_reasoning(dialect, SENSITIVE))
    assert (response.status_code, len(upstream.calls)) == (200, 3)


def test_a_refusal_with_a_credit_token_is_relayed_and_the_token_comes_back_with_the_same_body(
    proxy, upstream
):
    refusal = FILTERED["messages"] | {"stop_details": {"type": "refusal", "fallback_credit_token": "t"}}
    upstream.script(lambda call: call.reply(refusal), answer)

    assert proxy.ask("messages", SENSITIVE).json() == refusal
    proxy.ask("messages", SENSITIVE, fallback_credit_token="t")

    refused, redeemed = upstream.calls
    assert redeemed.json == refused.json | {"fallback_credit_token": "t"}


@pytest.mark.parametrize(
    ("status", "error", "reason"),
    [
        (400, {"message": "The input (9 tokens) is longer than the model's context length (8)."}, "too_long"),
        (
            422,
            {"error": "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8"},
            "too_long",
        ),
        (400, [{"error": {"message": "The count exceeds the maximum number of tokens allowed"}}], "too_long"),
        (400, {"message": "Input is too long for requested model."}, "too_long"),
        (400, {"error": "the input length exceeds the context length"}, "too_long"),
        (400, {"code": "invalid", "error": "This model's maximum prompt length is 8"}, "too_long"),
        (400, {"error": {"message": "input length and `max_tokens` exceed context limit"}}, "too_long"),
        (400, {"error": {"message": "Output blocked by content filtering policy"}}, "filtered"),
        (
            403,
            {"error": {"code": 403, "message": "m requires moderation. Your input was flagged"}},
            "filtered",
        ),
        (200, {"choices": [{"message": {}, "finish_reason": "content_filter: SAFETY"}]}, "filtered"),
        (400, {"error": {"message": "fallback_credit_token: the request does not match"}}, "token"),
        (400, {"error": {"details": {"error_code": "resumption_request_changed"}}}, "token"),
        (400, {"error": {"message": "fallback_credit_token must be redeemed by continuing it"}}, None),
        (403, {"error": {"message": "This key may not use the model."}}, None),
    ],
)
def test_each_providers_words(proxy, upstream, status, error, reason):
    upstream.script(lambda call: call.reply(error, status), answer)
    assert proxy.ask("chat", SENSITIVE).headers.get("x-evenhand-retry") == reason


@pytest.mark.parametrize("path", ["/v1/decisions", "/v1/responses/compact", "/v1/completions"])
def test_a_path_that_is_not_guarded_says_so(proxy, path):
    response = proxy.client.post(path, json={"model": "m", "input": SENSITIVE})
    assert response.headers["x-evenhand-decision"] == "skipped:path"
    wait_for(lambda: proxy.metric("requests_total", decision="skipped:path"))
