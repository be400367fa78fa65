"""A request's bytes as JSON, within the limits on size and shape. Large ones are read off the event loop."""

import gzip
import io
import zlib
from dataclasses import dataclass
from typing import Any

from evenhand_proxy import exact_json
from evenhand_proxy.capacity import Capacity, Share
from evenhand_proxy.client import too_large
from evenhand_proxy.errors import ProxyError

MAX_VALUES = 2_000_000
"""The most commas and opening brackets in a body. Parsed, `[],` takes twenty times its bytes."""

# What each of those counts for in `max_held_mb`. At worst it takes three times that, as a body's bytes do.
_VALUE_BYTES = 32
# Parsing this much takes about as long as handing it to a thread.
_SMALL_BODY = 2**15
_GZIP = (b"gzip", b"x-gzip")
_PLAIN = (b"", b"identity")


@dataclass(frozen=True, slots=True)
class Body:
    fields: dict[str, Any] | None
    skip_reason: str = "unreadable"
    """Why there are no fields, if there are none."""
    refusal: ProxyError | None = None
    """The limit that it is past. To relay it unguarded would give any caller a way round the guard."""


async def read_body(raw: bytes, encoding: bytes, limit: int, capacity: Capacity, share: Share) -> Body:
    if encoding in _GZIP:
        raw = await capacity.in_thread(_gunzip, raw, limit)
        share.hold(len(raw))
    elif encoding not in _PLAIN:
        return Body(None, "encoding")
    small = len(raw) < _SMALL_BODY
    values = _count_values(raw) if small else await capacity.in_thread(_count_values, raw)
    if values > MAX_VALUES:
        message = f"The body has over {MAX_VALUES:,} commas and opening brackets. Send fewer values."
        return Body(None, refusal=ProxyError(413, "too_many_values", message))
    share.hold(values * _VALUE_BYTES)
    return _parse(raw) if small else await capacity.in_thread(_parse, raw)


def _count_values(raw: bytes) -> int:
    return raw.count(b",") + raw.count(b"[") + raw.count(b"{")


def _parse(raw: bytes) -> Body:
    try:
        return Body(exact_json.parse(raw))
    except exact_json.TooDeep:
        message = f"The body is nested over {exact_json.MAX_DEPTH} levels deep. Flatten it."
        return Body(None, refusal=ProxyError(400, "nested_too_deep", message))


def _gunzip(body: bytes, limit: int) -> bytes:
    """The decoded body, or nothing if it is damaged. Never decodes past `limit`."""
    try:
        with gzip.open(io.BytesIO(body)) as file:
            plain = file.read(limit + 1)
    except (OSError, EOFError, zlib.error):
        return b""
    if len(plain) > limit:
        raise too_large(limit)
    return plain
