"""Replies and streams: what was said is read however the bytes are framed and cut, and no end is invented."""

import gzip
import itertools
import json
import zlib
from typing import Any

from benchmarks.fuzz.choices import Choices
from evenhand_guard.dialects.summary import Summary
from evenhand_proxy.relay.reader import ReplyReader
from evenhand_proxy.upstreams.upstream import UpstreamReply

WORDS = [
    *("choices", "delta", "message", "content", "usage", "error", "type", "response", "status", "output"),
    *("text", "failed", "completed", "stop_reason", "content_block", "input_tokens", "output_tokens"),
    *("index", "refusal", "incomplete_details", "output_text"),
]
EVENT = 'data: {"choices":[{"delta":{"content":"§"}}]}\n\n'
TOKENS = [
    "data:",
    "data: ",
    "data",
    ":",
    "event: x",
    "\n",
    "\r",
    "\r\n",
    "\n\n",
    " ",
    "[DONE]",
    "\ufeff",
    "\u2028",
]
TOKENS += ["{", "}", "[", '"', "1", EVENT]
FRAMES = [("", ""), ("data: ", "\n\n"), ('data: {"choices":[{"delta":{"content":"', '"}}]}\n\n')]
POOLS = [TOKENS]

_COMPRESS = {b"": bytes, b"gzip": gzip.compress, b"deflate": zlib.compress}
_FINISH = {"chat": "stop", "responses": "completed", "messages": "end_turn"}


def read(text: str) -> None:
    data = text.encode()
    for stream, encoding, sent in (
        (True, b"", data),
        (False, b"", data),
        (True, b"gzip", gzip.compress(b"") + data),
    ):
        _summary("chat", stream, encoding, [sent[at : at + 8] for at in range(0, len(sent), 8)])
    _summary("chat", True, b"", [data])


def check(choose: Choices) -> None:
    dialect, encoding = choose.pick(list(_FINISH)), choose.pick(list(_COMPRESS))
    places = choose.some(lambda: choose.below(600), 6)
    if choose.one_in(4):
        stream = choose.one_in(2)
        junk = choose.rest() if choose.one_in(2) else choose.text(TOKENS, 20).encode()
        _summary(dialect, stream, encoding, _cut(junk, places))
        _same_however_cut(dialect, stream, encoding, _COMPRESS[encoding](junk), places)
        return
    pieces = choose.some(choose.text, 4) * choose.pick([1, 1, 1, 40])
    events = _events(dialect, pieces)
    if choose.one_in(2):
        events = [choose.damaged(event, WORDS) for event in events[-4:]]
        _same_however_cut(dialect, True, encoding, _COMPRESS[encoding](_framed(choose, events)), places)
        _same_however_cut(dialect, False, b"", json.dumps(events[-1]).encode(), places)
        return
    plain = _framed(choose, events)
    summary = _same_however_cut(dialect, True, encoding, _COMPRESS[encoding](plain), places)
    said = (summary.text, summary.finish, summary.output_tokens, summary.error)
    assert said == ("".join(pieces), _FINISH[dialect], 2, None), (
        "the reply is misread",
        dialect,
        plain[:300],
    )
    short = plain[: choose.below(len(plain.rstrip()))]
    summary = _summary(dialect, True, b"", _cut(short, places))
    assert "".join(pieces).startswith(summary.text), ("a broken stream has other text", dialect, short)
    assert summary.finish is None, ("a broken stream has a finish", dialect, short)


def _events(dialect: str, pieces: list[str]) -> list[Any]:
    if dialect == "chat":
        last = {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"completion_tokens": 2}}
        other = {"index": 1, "delta": {"content": "another choice"}}
        return [*({"choices": [other, {"index": 0, "delta": {"content": text}}]} for text in pieces), last]
    usage = {"usage": {"output_tokens": 2}}
    if dialect == "responses":
        output = [{"content": [{"type": "output_text", "text": "".join(pieces)}]}]
        last = {"type": "response.completed", "response": {"status": "completed", "output": output} | usage}
        return [*({"type": "response.output_text.delta", "delta": text} for text in pieces), last]
    last = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}} | usage
    return [*({"type": "content_block_delta", "delta": {"text": text}} for text in pieces), last]


def _framed(choose: Choices, events: list[Any]) -> bytes:
    """In any of the forms that the standard for server-sent events allows."""
    newline, field = choose.pick(["\n", "\r\n", "\r"]), choose.pick(["data: ", "data:"])
    before = choose.pick([[], [": still here"], ["event: e", "id: 1"], [":", ""]])
    indent, lines = choose.pick([None, None, 0]), []
    for event in events:
        document = json.dumps(event, ensure_ascii=False, indent=indent)
        lines += [*before, *(field + line for line in document.split("\n")), ""]
    text = choose.pick(["", "", "", "\ufeff"]) + "".join(line + newline for line in lines)
    return text.encode(errors="backslashreplace")


def _cut(data: bytes, places: list[int]) -> list[bytes]:
    ends = [0, *sorted(place % (len(data) + 1) for place in places), len(data)]
    return [data[start:end] for start, end in itertools.pairwise(ends) if start < end]


def _same_however_cut(dialect: str, stream: bool, encoding: bytes, data: bytes, places: list[int]) -> Summary:
    whole, cut = (_summary(dialect, stream, encoding, _cut(data, at)) for at in ([], places))
    shown = (dialect, stream, encoding, data[:300], places)
    assert whole, ("a reply within the limits is not read", *shown)
    assert cut, ("a reply within the limits is not read", *shown)
    assert (repr(whole), whole.text) == (repr(cut), cut.text), ("the cuts change what is read", *shown)
    assert isinstance(whole.finish, str | None), ("the finish is no text", *shown)
    for count in (whole.input_tokens, whole.output_tokens):
        assert isinstance(count, int | None), ("a count of tokens is no number", *shown)
    return cut


def _summary(dialect: str, stream: bool, encoding: bytes, chunks: list[bytes]) -> Summary | None:
    kind = b"text/event-stream" if stream else b"application/json"
    reader = ReplyReader(
        dialect, UpstreamReply(200, [(b"content-type", kind), (b"content-encoding", encoding)], None)
    )
    for chunk in [*chunks, b""]:
        reader.feed(chunk)
    return reader.summary
