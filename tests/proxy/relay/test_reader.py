import gzip
import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.fuzz.replies import WORDS as REPLY_WORDS
from evenhand_guard import dialects
from evenhand_guard.dialects.summary import Summary
from evenhand_proxy.relay.events import EventSplitter
from evenhand_proxy.relay.reader import MAX_READ, ReplyReader, offering_readable_encodings
from evenhand_proxy.upstreams.upstream import UpstreamReply
from tests.proxy.dialects import DIALECTS, REPLIES, STREAMS, chunk
from tests.proxy.mock_upstream import event_bytes

cuts = st.lists(st.integers(0, 1200))


def cut(data, places):
    return [piece for a, b in pairwise([0, *sorted(places), len(data) + 1200]) if (piece := data[a:b])]


def summary_of(dialect, chunks, kind=b"application/json", encoding=b""):
    reader = ReplyReader(
        dialect, UpstreamReply(200, [(b"content-type", kind), (b"content-encoding", encoding)], None)
    )
    for piece in [*chunks, b""]:
        reader.feed(piece)
    return reader.summary


@given(
    st.lists(st.lists(st.text("a :\u2028\x85\x0bé"), min_size=1, max_size=3)),
    st.sampled_from(["\n", "\r", "\r\n"]),
    st.lists(st.integers(0, 80)),
)
def test_events_are_the_same_however_the_bytes_are_cut(events, newline, places):
    lines = [line for event in events for line in (": comment", *(f"data: {data}" for data in event), "")]
    splitter = EventSplitter()
    chunks = cut("".join(line + newline for line in lines).encode(), places)
    assert [data.decode() for piece in chunks for data in splitter.feed(piece)] == list(
        map("\n".join, events)
    )


@given(st.sampled_from(DIALECTS), st.booleans(), st.booleans(), cuts)
def test_text_finish_and_usage_are_read_in_every_form(dialect, stream, compressed, places):
    data = b"".join(map(event_bytes, STREAMS[dialect])) if stream else json.dumps(REPLIES[dialect]).encode()
    kind = b"text/event-stream; charset=utf-8" if stream else b"application/json"
    chunks = cut(gzip.compress(data) if compressed else data, places)

    summary = summary_of(dialect, chunks, kind, b"gzip" if compressed else b"")

    finish = {"chat": "stop", "responses": "completed", "messages": "end_turn"}[dialect]
    assert (summary.text, summary.finish, summary.error) == ("Hello there", finish, None)
    assert (summary.input_tokens, summary.output_tokens) == (7, 2)


WORDS = st.sampled_from(REPLY_WORDS)
shapes = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner),
    max_leaves=12,
)


@given(st.sampled_from(DIALECTS), st.dictionaries(WORDS, shapes))
def test_an_event_of_any_shape_leaves_a_sound_summary(dialect, event):
    summary = Summary()
    dialects.DIALECTS[dialect].summarise(summary, event)
    assert isinstance(summary.text, str)
    assert isinstance(summary.finish, str | None)


@pytest.mark.parametrize(
    ("chunks", "kind", "encoding"),
    [
        ([b" " * MAX_READ, b"{}"], b"application/json", b""),
        ([b"data: ", b" " * MAX_READ], b"text/event-stream", b""),
        ([gzip.compress(b"\n" * 2 * MAX_READ)], b"text/event-stream", b"gzip"),
        ([gzip.compress(b"\n"), b"more", b"and more"], b"text/event-stream", b"gzip"),
        ([event_bytes(chunk({"content": "x" * 2**20}))] * 5, b"text/event-stream", b""),
        ([b"not gzip"], b"application/json", b"gzip"),
        ([b"{}"], b"application/json", b"br"),
    ],
)
def test_a_reply_that_is_too_large_or_cannot_be_decoded_has_no_summary(chunks, kind, encoding):
    assert summary_of("chat", chunks, kind, encoding) is None


def test_a_long_stream_is_kept_whole_in_few_strings():
    words = [f"{number} " for number in range(2000)]
    summary = summary_of("chat", [event_bytes(chunk({"content": w})) for w in words], b"text/event-stream")
    assert summary.text == "".join(words)
    assert len(summary.pieces) < 100


def test_an_unreadable_compression_is_withdrawn_from_a_second_header_too():
    offered = [(b"accept-encoding", b"gzip"), (b"accept-encoding", b"br, Deflate;q=0.5")]
    assert offering_readable_encodings(offered) == [(b"accept-encoding", b"gzip, deflate;q=0.5")]


@pytest.mark.parametrize("place", range(5))
def test_a_byte_order_mark_does_not_hide_the_first_event(place):
    data = "\ufeffdata: one\n\n\ufeffdata: no field\n\ndata: two\n\n".encode()
    splitter = EventSplitter()
    assert splitter.feed(data[:place]) + splitter.feed(data[place:]) == [b"one", b"two"]
