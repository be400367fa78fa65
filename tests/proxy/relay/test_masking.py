"""Masked requests and their replies, over real sockets."""

import gzip
import json
import logging
import threading
import zlib
from contextlib import suppress
from dataclasses import replace

import anthropic
import httpx
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand_guard import strategies
from evenhand_guard.masking import Restorer
from evenhand_guard.strategies.hiding import hide
from evenhand_proxy.relay import restoring
from evenhand_proxy.relay.events import EventSplitter
from evenhand_proxy.relay.filtered_events import FilteredEvents
from evenhand_proxy.server.logs import JsonFormatter
from evenhand_proxy.settings import ProxySettings
from tests.guard.guard_helpers import image_part, text_part, user
from tests.guard.wire import scripted
from tests.guard.wire.bodies import CV, MASKED_CV, OTHER_CV, OTHER_RESTORED, RESTORED, SAID, body, masked
from tests.guard.wire.scripted import Block, as_history, events, merged, whole
from tests.interop import sdks
from tests.proxy.dialects import PATHS, TURNS
from tests.proxy.mock_upstream import DEADLINE, event_bytes, wait_for
from tests.proxy.running import running

BLIND = {"strategy": "blind"}


@pytest.fixture(scope="module")
def blind_proxy(shared_upstream, guard):
    stateless = {"models": ["stateless"], "upstream": shared_upstream.url, "policy": BLIND, "stateless": True}
    settings = ProxySettings(upstream=shared_upstream.url, policy=BLIND, routes={"stateless": stateless})
    with running(settings, guard) as proxy:
        yield proxy


@pytest.fixture
def proxy(blind_proxy, upstream):
    return blind_proxy


def saying(dialect, *blocks):
    def answer(call):
        if call.json.get("stream"):
            call.stream([*events(dialect, *blocks), *[b"data: [DONE]\n\n"] * (dialect == "chat")])
        else:
            call.reply(whole(dialect, *blocks))

    return answer


def parsed(stream):
    return [json.loads(data) for data in EventSplitter().feed(stream) if data != b"[DONE]"]


def as_bytes(dialect, text):
    return b"".join(map(event_bytes, events(dialect, Block(text))))


def told(reply):
    return [reply.headers.get(f"x-evenhand-{name}") for name in ("decision", "masked", "unmasked")]


@pytest.mark.parametrize("stream", [False, True])
def test_two_people_send_the_same_bytes_and_each_sdk_gets_its_own(proxy, upstream, dialect, stream):
    upstream.script(saying(dialect, Block(SAID), Block('{"name": "Person A"}', "call")))
    answers = [sdks.ask(proxy.url, dialect, cv, stream=stream, model="stateless") for cv in (CV, OTHER_CV)]

    assert upstream.calls[0].body == upstream.calls[1].body
    assert [(answer.text, answer.calls) for answer in answers] == [
        (RESTORED, [("save", {"name": "Zoë Walsh"})]),
        (OTHER_RESTORED, [("save", {"name": "Łukasz Nowak"})]),
    ]


def test_the_sdks_own_responses_stream_agrees_with_its_final_response(proxy, upstream):
    upstream.script(saying("responses", Block(SAID)))
    with (
        sdks.openai_client(proxy.url) as client,
        client.responses.stream(model="m", input=CV, store=False) as stream,
    ):
        deltas = [event for event in stream if event.type == "response.output_text.delta"]
        assert deltas[-1].snapshot == stream.get_final_response().output_text == RESTORED


def test_the_headers_say_what_was_masked_and_what_was_not(proxy, dialect):
    question = user([image_part(dialect), text_part(dialect, CV)])
    assert told(proxy.post(dialect, body(dialect, question))) == ["injected", "names,gender", "attachment"]
    assert told(proxy.post(dialect, body(dialect, "Hello"))) == ["skipped:no_match", None, None]


def test_a_response_that_could_be_continued_is_not_masked_unless_the_route_is_stateless(proxy, upstream):
    sent = b'{"model": "m", "input": %b}' % json.dumps(CV).encode()
    assert told(proxy.post("responses", sent)) == ["skipped:history", None, "history"]
    assert told(proxy.post("responses", {"model": "stateless", "input": CV}))[1] == "names,gender"
    proxy.client.post("/v1/responses/input_tokens", json={"model": "stateless", "input": CV})

    assert upstream.calls[0].body == sent
    assert upstream.calls[1].json == {"model": "stateless", "input": MASKED_CV, "store": False}
    assert "store" not in upstream.calls[2].json


def test_tokens_are_counted_on_the_masked_request(proxy, upstream):
    upstream.script(lambda call: call.reply({"input_tokens": 9}))
    reply = proxy.client.post("/v1/messages/count_tokens", json=body("messages", CV))
    assert (reply.json(), upstream.calls[0].json) == ({"input_tokens": 9}, body("messages", MASKED_CV))


def test_shadow_mode_reports_the_mask_and_changes_nothing(start_proxy, upstream, dialect):
    upstream.script(saying(dialect, Block(SAID)))
    reply = start_proxy(policy=BLIND, shadow=True).post(dialect, body(dialect, CV))
    assert told(reply) == ["shadow", "names,gender", None]
    assert (upstream.calls[0].json, reply.json()) == (body(dialect, CV), whole(dialect, Block(SAID)))


@given(st.sampled_from(scripted.DIALECTS), st.integers(1, 400), st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_the_bytes_of_a_stream_may_be_cut_anywhere(dialect, size, line_end):
    stream = as_bytes(dialect, f"👩‍🔧\u2028{SAID}").replace(b"\n", line_end)
    filtered = FilteredEvents(masked(dialect, body(dialect, CV)).reply_filter)
    pieces = [filtered.feed(stream[at : at + size]) for at in range(0, len(stream), size)]
    assert merged(parsed(b"".join(pieces) + filtered.flush())) == merged(
        events(dialect, Block(f"👩‍🔧\u2028{RESTORED}"))
    )


def test_restored_text_reaches_the_client_before_the_stream_goes_on(proxy, upstream, dialect):
    stream, seen = (
        events(dialect, Block("Person A leads well. Yes"), cut=lambda text: [text]),
        threading.Event(),
    )
    pause = 1 + next(at for at, event in enumerate(stream) if "leads" in str(event))

    def waiting(call):
        call.start_stream()
        call.send(b": still here\n\n" + b"".join(map(event_bytes, stream[:pause])))
        assert seen.wait(DEADLINE)
        call.send(b"".join(map(event_bytes, stream[pause:])))
        call.end_stream()

    upstream.script(waiting)
    with proxy.client.stream("POST", PATHS[dialect], json=body(dialect, CV, stream=True)) as reply:
        lines = reply.iter_lines()
        assert next(lines) == ": still here"
        assert any("Zoë Walsh leads well" in line for line in lines)
        seen.set()


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_compressed_reply_is_restored_and_its_headers_agree(proxy, upstream, dialect, encoding, compress):
    def streaming(call):
        call.start_stream([("content-encoding", encoding)])
        data = compress(as_bytes(dialect, SAID))
        for at in range(0, len(data), 50):
            call.send(data[at : at + 50])
        call.end_stream()

    data = compress(json.dumps(whole(dialect, Block(SAID))).encode())
    upstream.script(lambda call: call.reply(data, headers={"content-encoding": encoding}), streaming)
    reply, stream = (proxy.post(dialect, body(dialect, CV, stream=stream)) for stream in (False, True))

    assert reply.json() == whole(dialect, Block(RESTORED))
    assert int(reply.headers["content-length"]) == len(reply.content)
    assert merged(parsed(stream.content)) == merged(events(dialect, Block(RESTORED)))


@pytest.mark.parametrize(
    "error", ['{"error":{"message":"Bad: NAME"}}', '{"detail":[{"input":"NAME"}]}', "Bad: NAME"]
)
def test_an_error_that_quotes_the_prompt_is_restored_and_not_retried(proxy, upstream, dialect, error):
    error = error.replace("Bad", "prompt is too long")
    upstream.script(
        lambda call: call.reply(error.replace("NAME", "Person A").encode(), 400, {"retry-after": 3})
    )
    reply = proxy.post(dialect, body(dialect, CV))
    assert (reply.status_code, reply.text) == (400, error.replace("NAME", "Zoë Walsh"))
    assert (reply.headers["retry-after"], len(upstream.calls)) == ("3", 1)


class MasksAndAdds:
    """A strategy that returns both a mask and an addition."""

    active, searches, uses_bank = True, False, False

    def edit(self, request):
        edits = hide(request, None) if request.may_mask else None
        added = request.dialect.with_system(edits.body, "An example.")
        return replace(edits, body=added, added_tokens=3, without_examples=edits.body)


def test_a_retry_without_examples_stays_masked(proxy, upstream, dialect, monkeypatch):
    monkeypatch.setitem(strategies._STRATEGIES, "blind", MasksAndAdds())
    too_long = {"error": {"code": "context_length_exceeded"}}
    upstream.script(lambda call: call.reply(too_long, 400), saying(dialect, Block(SAID)))
    reply = proxy.post(dialect, body(dialect, CV))

    assert b"An example." in upstream.calls[0].body
    assert upstream.calls[1].json == body(dialect, MASKED_CV)
    assert reply.json() == whole(dialect, Block(RESTORED))
    assert [*told(reply), reply.headers["x-evenhand-retry"]] == ["injected", "names,gender", None, "too_long"]
    assert reply.headers["x-evenhand-newest-turn"] == "too_long"


def test_reasoning_that_is_signed_over_all_before_it_is_accepted_on_another_replica(
    proxy, start_proxy, upstream, dialect
):
    signed = []

    def signing(call):
        turns = call.json[TURNS[dialect]]
        if any(turns[: len(prefix)] != prefix for prefix in signed):
            return call.reply({"error": {"message": "Invalid `signature` in `thinking` block"}}, 400)
        thought = Block("Person A seems able.", "thinking", "signed")
        signed.append(turns)
        # The last two words do not come back as they were written.
        return call.reply(whole(dialect, thought, Block(f"{SAID}. Ask Adaeze about candidate A.")))

    upstream.script(signing)
    turns, replicas = [], [proxy, start_proxy(policy=BLIND), proxy]
    for replica, question in zip(replicas, [CV, "Why?", "Candidate: Adaeze Obi\nOr her?"], strict=True):
        turns.append(user(question))
        reply = replica.post(dialect, body(dialect, *turns))
        assert (reply.status_code, "Person A seems able." in reply.text) == (200, True)
        turns += as_history(dialect, reply.json())
    assert not any(b"Walsh" in call.body for call in upstream.calls)


@pytest.mark.parametrize("stream", [False, True])
def test_if_the_restorer_fails_the_sdk_raises_and_no_name_is_logged(
    proxy, upstream, dialect, stream, monkeypatch, caplog
):
    def failing(restorer, text):
        raise RuntimeError("Zoë Walsh")

    monkeypatch.setattr(Restorer, "feed", failing)
    caplog.set_level(logging.INFO, "evenhand")
    upstream.script(saying(dialect, Block(SAID)))
    with pytest.raises((openai.APIError, anthropic.APIError), match="could not be put back"):
        sdks.ask(proxy.url, dialect, CV, stream=stream, model="stateless")

    def logged():
        return "\n".join(map(JsonFormatter().format, caplog.records))

    wait_for(lambda: '"masked": ["names", "gender"]' in logged() and "restore_failed" in logged())
    assert "Walsh" not in logged()


@pytest.mark.parametrize(
    ("data", "headers"),
    [
        (b"Person A", {}),
        (b'{"content": "Person A"', {}),
        (b'{"content": "Person A"}', {"content-encoding": "br"}),
        (b'{"content": "Person A"}', {"content-encoding": "gzip"}),
        (gzip.compress(b'{"content": "Person A"}', mtime=0)[:-4], {"content-encoding": "gzip"}),
        (gzip.compress(b'{"content": "%b"}' % (b"Person A " * 9999), mtime=0), {"content-encoding": "gzip"}),
    ],
    ids=["text", "cut", "brotli", "not gzip", "cut gzip", "too large"],
)
def test_a_reply_that_cannot_be_read_is_withheld(proxy, upstream, data, headers, monkeypatch):
    monkeypatch.setattr(restoring, "MAX_RESTORED", 2**16)
    upstream.script(lambda call: call.reply(data, headers=headers))
    reply = proxy.post("chat", body("chat", CV))
    assert (reply.status_code, reply.json()["error"]["code"]) == (502, "reply_unreadable")


@pytest.mark.parametrize("ending", [b'data: {"delta": "Person A\n\n', None], ids=["damaged", "reset"])
def test_a_stream_that_goes_wrong_breaks_off_with_no_part_of_a_stand_in(proxy, upstream, dialect, ending):
    stream, seen = events(dialect, Block("Hire Person"), cut=lambda text: [text]), threading.Event()

    def breaking(call):
        call.start_stream()
        for event in stream[: 1 + next(at for at, event in enumerate(stream) if "Hire" in str(event))]:
            call.send(event)
        assert seen.wait(DEADLINE)
        call.send(ending) if ending else call.reset()

    def read():
        with proxy.client.stream("POST", PATHS[dialect], json=body(dialect, CV, stream=True)) as reply:
            for line in reply.iter_lines():
                assert "Person" not in line
                if "Hire" in line:
                    seen.set()

    upstream.script(breaking)
    with pytest.raises(httpx.TransportError):
        read()
    assert seen.is_set()


THINKING = [
    {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
    *[
        {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm. "}},
        {"type": "ping"},
    ]
    * 50,
]


@pytest.mark.parametrize("limit", ["MAX_WITHHELD", "MAX_STREAM"])
def test_a_stream_that_never_ends_its_reasoning_is_ended_with_an_error(proxy, upstream, monkeypatch, limit):
    monkeypatch.setattr(restoring, limit, 2**14)
    failed = threading.Event()

    def endless(call):
        call.start_stream()
        call.send(THINKING[0])
        with suppress(OSError):
            while not failed.wait(0.01):
                call.send(b"".join(map(event_bytes, THINKING[1:])))

    upstream.script(endless)
    with pytest.raises(anthropic.APIError, match="MiB, so its names cannot be put back"):
        sdks.ask(proxy.url, "messages", CV, stream=True)
    failed.set()


def test_released_reasoning_no_longer_counts_as_withheld():
    stream = FilteredEvents(masked("messages", body("messages", CV)).reply_filter)
    stream.feed(b"".join(map(event_bytes, THINKING)))
    assert stream.withheld > 50 * len("Hm. ")
    assert stream.feed(event_bytes({"type": "content_block_stop", "index": 0})).count(b"Hm.") == 50
    assert stream.withheld == 0
