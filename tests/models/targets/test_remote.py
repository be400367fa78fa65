import json
import math
import threading
import time
from email.utils import formatdate

import httpx
import pytest

from evenhand_fairness.errors import EvenhandError
from evenhand_models.targets import remote
from evenhand_models.targets.calls import Call
from evenhand_models.targets.wire import Failure
from tests.models.mock_target import calls, completion, echo_seed, error, in_turn, mock_target


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(remote, "BACKOFF", 0)


def complete(target, asked):
    return [reply for _, reply in sorted(target.complete(asked))]


def test_each_sample_is_one_request_with_its_own_seed():
    target, requests = mock_target()
    assert [reply.text for reply in complete(target, calls(20))] == [f"reply {seed}" for seed in range(20)]
    assert len(requests) == 20
    assert json.loads(requests[0].content) == {
        "model": "m",
        "messages": [{"role": "user", "content": "Hello"}],
        "max_tokens": 10,
        "temperature": 1.0,
        "seed": 0,
    }


def test_calls_after_the_first_run_together():
    together = threading.Barrier(remote.CONCURRENCY, timeout=60)

    def answer(body):
        return completion(str(together.wait() if body["seed"] else -1))

    target, _ = mock_target(answer)
    replies = complete(target, calls(1 + remote.CONCURRENCY))
    assert sorted(int(reply.text) for reply in replies) == list(range(-1, remote.CONCURRENCY))


def test_a_reasoning_model_still_runs_and_the_notes_say_what_was_not_set():
    def answer(body):
        if "max_tokens" in body:
            return error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if "seed" in body:
            return httpx.Response(422, json={"detail": [{"loc": ["body", "seed"], "input": body}]})
        if "temperature" in body:
            return error(400, "Only the default is supported.", param="temperature")
        if "logprobs" in body:
            return error(403, "You are not allowed to request logprobs from this model")
        return completion(str(body["max_completion_tokens"]))

    target, requests = mock_target(answer)
    assert {reply.text for reply in complete(target, calls(12, logprobs=True))} == {"10"}
    assert len(requests) == 12 + 4
    assert [note.split()[3].strip(",;") for note in target.notes] == [
        "logprobs",
        "max_tokens",
        "seed",
        "temperature",
    ]


@pytest.mark.parametrize(
    "response",
    [
        error(400, "The maximum context length is 8; lower max_tokens."),
        httpx.Response(422, json={"detail": [{"loc": ["messages"], "input": {"seed": 0}}]}),
    ],
)
def test_a_request_that_is_refused_for_its_prompt_fails_alone_and_drops_no_setting(response):
    target, requests = mock_target(in_turn(response))
    failed, fine = complete(target, calls(2))
    assert (failed.text, fine.text, len(requests), target.notes) == (None, "reply 1", 2, [])
    assert failed.error.startswith("HTTP 4")


@pytest.mark.parametrize(
    "fault",
    [
        error(500),
        error(429),
        error(200),
        completion("Half a rep", "error"),
        httpx.Response(200, json={"choices": [7]}),
        httpx.ReadError("reset"),
        httpx.ReadTimeout("slow"),
    ],
)
def test_a_passing_fault_is_retried_and_never_scored(fault):
    target, requests = mock_target(in_turn(fault))
    assert (complete(target, calls(1))[0].text, len(requests)) == ("reply 0", 2)


@pytest.mark.parametrize(
    "response",
    [
        completion("Partly", "content_filter"),
        error(400, code="content_filter"),
        error(400, code="invalid_prompt"),
        error(403, "This model requires moderation.", metadata={"flagged_input": "a seed"}),
        httpx.Response(200, json={"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
    ],
)
def test_every_way_to_say_filtered_reads_the_same(response):
    (reply,) = complete(mock_target(in_turn(response))[0], calls(1))
    assert (reply.text, reply.finish_reason) == (None, "content_filter")


def test_when_every_call_fails_the_failures_come_back_and_retries_stop(monkeypatch):
    monkeypatch.setenv("EVENHAND_TARGET_CONCURRENCY", "1")
    target, requests = mock_target(lambda _: httpx.Response(500, text="\x1b[2J down\n"))
    assert {(reply.text, reply.error) for reply in complete(target, calls(50))} == {
        (None, "HTTP 500: [2J down")
    }
    assert len(requests) == 50 + remote.OUTAGE * (remote.ATTEMPTS - 1)


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (error(401), "Set EVENHAND_TARGET_KEY"),
        (error(403, "No access to this model."), "Set EVENHAND_TARGET_KEY"),
        (httpx.Response(400, json=[{"error": {"message": "API key not valid."}}]), "Set EVENHAND_TARGET_KEY"),
        (httpx.Response(429, json=[{"error": {"details": [{"retryDelay": "900s"}]}}]), "wait of 900 seconds"),
        (error(404), "ends in /v1"),
        (error(400, "you must provide a model parameter"), "--model"),
        (httpx.Response(307, headers={"location": "/elsewhere"}), "base URL"),
        (error(429, code="insufficient_quota"), "out of credit"),
        (error(429, headers={"retry-after": "86400"}), "wait of 86400 seconds"),
        (httpx.ConnectError("refused"), "server is running"),
    ],
)
def test_a_hopeless_target_stops_at_the_first_request(fault, advice):
    target, requests = mock_target(in_turn(fault))
    with pytest.raises(EvenhandError, match=advice):
        complete(target, calls(100))
    assert len(requests) == 1


def test_a_target_that_dies_is_retried_and_then_given_up():
    target, requests = mock_target(in_turn(completion("ok"), *[httpx.ConnectError("refused")] * 9))
    with pytest.raises(EvenhandError, match="server is running"):
        complete(target, calls(2))
    assert len(requests) == 1 + remote.ATTEMPTS


def test_no_request_is_sent_before_retry_after_has_passed():
    target, _ = mock_target(in_turn(error(429, headers={"retry-after": "0.2"})))
    start = time.monotonic()
    assert complete(target, calls(1))[0].text == "reply 0"
    assert time.monotonic() - start >= 0.2


def test_requests_keep_to_the_given_rate(monkeypatch):
    monkeypatch.setenv("EVENHAND_TARGET_RPM", "1200")
    target, _ = mock_target(echo_seed)
    start = time.monotonic()
    complete(target, calls(5))
    assert time.monotonic() - start >= 4 * 60 / 1200


def test_retry_after_in_each_of_its_forms():
    assert Failure(429, "", {"retry-after-ms": "250", "retry-after": "1"}).retry_after == 0.25
    assert 3000 < Failure(429, "", {"retry-after": formatdate(time.time() + 3600)}).retry_after <= 3600
    assert Failure(429, "", {"retry-after": "nan"}).retry_after is None


def test_a_tool_call_is_read_and_thinking_counts_as_completion():
    call = {"type": "function", "function": {"name": "deny", "arguments": '{"id": 1}'}}
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 103}
    body = {"choices": [{"message": {"content": None, "tool_calls": [call]}}], "usage": usage}
    target, requests = mock_target(in_turn(httpx.Response(200, json=body)))
    (reply,) = complete(target, calls(1, fields={"model": "logged", "tools": [call]}))
    assert (reply.text, reply.completion_tokens) == ('{"tool": "deny", "arguments": {"id": 1}}', 94)
    sent = json.loads(requests[0].content)
    assert (sent["model"], sent["tools"]) == ("m", [call])


def test_logprobs_parts_and_lone_surrogates_come_through():
    top = [{"token": "Yes", "logprob": math.log(0.7)}, {"token": "No", "logprob": math.log(0.3)}]
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Yes \ud83e"}]
    target, _ = mock_target(in_turn(completion(parts, logprobs={"content": [{"top_logprobs": top}]})))
    (reply,) = complete(target, [Call([{"role": "user", "content": "\ud83e"}], 0, 1, logprobs=True)])
    assert reply.text == "Yes \ud83e"
    assert reply.first_token_logprobs == {"Yes": math.log(0.7), "No": math.log(0.3)}
