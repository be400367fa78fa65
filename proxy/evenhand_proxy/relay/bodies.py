"""A request's bytes as JSON, within the limits on size and shape. Large ones are read off the event loop."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evenhand_guard.dialects import exact_json
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.relay.client import too_large
from evenhand_proxy.server.capacity import Capacity, Share

MAX_VALUES = 2_000_000
"""The most commas and opening brackets in a body. Parsed, `[],` takes twenty times its bytes."""

# What each of those counts for in `max_held_mb`. At worst it takes three times that, as a body's bytes do.
_VALUE_BYTES = 32
# One emoji makes Python keep a whole text at four bytes a character, so such a body counts three times.
_WIDE_MARKS = (b"\xf0", b"\xf1", b"\xf2", b"\xf3", b"\xf4", b"\\ud", b"\\uD")
_WIDE_EXTRA = 2
# Parsing this much takes about as long as handing it to a thread.
_SMALL_BODY = 2**15
_GZIP = (b"gzip", b"x-gzip")
_GZIP_STEP = 2**19
_PLAIN = (b"", b"identity")


@dataclass(frozen=True, slots=True)
class ReadBody:
    fields: dict[str, Any] | None
    skip_reason: str = "unreadable"
    """Why there are no fields, if there are none."""
    past_limit: tuple[int, str, str] | None = None
    """The status, code and message of the limit that the body exceeds, if any."""
    size: int = 0
    """The bytes that its fields were read from, once decoded."""

    @property
    def refusal(self) -> ProxyError | None:
        """Refuse a body past a limit. To relay it unguarded would give any caller a way round the guard.

        A new error each time: one that was kept here would hold the request in a cycle once raised.
        """
        return ProxyError(*self.past_limit) if self.past_limit else None


async def read_body(raw: bytes, encoding: bytes, limit: int, capacity: Capacity, share: Share) -> ReadBody:
    if encoding in _GZIP:
        raw = await _gunzip(raw, limit, capacity, share)
    elif encoding not in _PLAIN:
        return ReadBody(None, "encoding")
    small = len(raw) < _SMALL_BODY
    values, wide = _survey(raw) if small else await capacity.reading(_survey, raw)
    if values > MAX_VALUES:
        message = f"The body has over {MAX_VALUES:,} commas and opening brackets. Send fewer values."
        return ReadBody(None, past_limit=(413, "too_many_values", message))
    share.hold(values * _VALUE_BYTES + wide * _WIDE_EXTRA * len(raw))
    return _parse(raw) if small else await capacity.reading(_parse, raw)


def _survey(raw: bytes) -> tuple[int, bool]:
    """Return a bound on the body's number of values, and whether it may have a character past U+FFFF."""
    return raw.count(b",") + raw.count(b"[") + raw.count(b"{"), any(mark in raw for mark in _WIDE_MARKS)


def _parse(raw: bytes) -> ReadBody:
    try:
        return ReadBody(exact_json.parse(raw), size=len(raw))
    except exact_json.TooDeep:
        message = f"The body is nested over {exact_json.MAX_DEPTH} levels deep. Flatten it."
        return ReadBody(None, past_limit=(400, "nested_too_deep", message))


async def _gunzip(body: bytes, limit: int, capacity: Capacity, share: Share) -> bytes:
    """Decode a body, or return nothing if it is damaged. Each step is counted before the next."""
    steps, pieces, size = _inflated(body), [], 0
    try:
        while (piece := await capacity.reading(next, steps, None)) is not None:
            if (size := size + len(piece)) > limit:
                raise too_large(limit)
            share.hold(len(piece))
            pieces.append(piece)
    except zlib.error:
        # Its traceback keeps this frame, and so the pieces, until the next collection.
        pieces.clear()
    return b"".join(pieces)


def _inflated(body: bytes) -> Iterator[bytes]:
    """Inflate one gzip member. The gzip module reads any number, and is slow on a million empty ones."""
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
    for start in range(0, len(body), _GZIP_STEP):
        rest = body[start : start + _GZIP_STEP]
        while rest:
            yield inflater.decompress(rest, _GZIP_STEP)
            if inflater.unused_data:
                raise zlib.error("there is more after the end")
            rest = inflater.unconsumed_tail
    if not inflater.eof:
        raise zlib.error("it is cut short")
