"""Telling, before any byte is relayed, whether the guard may have made the upstream reject a request."""

import asyncio
import re
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.summary import Summary
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.relay.reader import MAX_READ, ReplyReader
from evenhand_proxy.upstreams.upstream import Reply

Rejection = Literal["too_long", "filtered", "signature"]

_REJECTING_STATUSES = (400, 413, 422)
_WORDS: dict[Rejection, re.Pattern[str]] = {
    "too_long": re.compile(
        r"context_length_exceeded|exceed_context_size_error|maximum context length|prompt is too long"
        r"|exceeds? (the )?(available )?context (limit|size|window)"
    ),
    "filtered": re.compile(r"content_filter|invalid_prompt|content_policy_violation"),
    "signature": re.compile(
        r"invalid .?signature.? in .?thinking|invalid_encrypted_content|thought signature is not valid"
    ),
}
# A Responses stream opens with events that hold no output, and only then says that the request failed.
_HOLD_SECONDS = 1.0


async def look_for_rejection(
    reply: Reply, dialect: str, *, has_examples: bool
) -> tuple[Rejection | None, Reply]:
    """Read as far as it takes to tell. The reply that is returned still yields every byte."""
    can_tell = DIALECTS[dialect].API.fails_in_stream or not reply.is_stream
    may_hide_one = reply.status == 200 and has_examples and can_tell
    if not (may_hide_one or reply.status in _REJECTING_STATUSES):
        return None, reply
    reader = ReplyReader(dialect, reply)
    held = await _hold(reply, reader)

    async def read() -> bytes:
        if not held:
            return await reply.read()
        if isinstance(item := held.popleft(), ProxyError):
            raise item
        return item

    return _rejection_in(reader.summary) if reader.summary else None, replace(reply, read=read)


async def _hold(reply: Reply, reader: ReplyReader) -> deque[bytes | ProxyError]:
    held: deque[bytes | ProxyError] = deque()
    size = 0
    with suppress(TimeoutError):
        async with asyncio.timeout(_HOLD_SECONDS if reply.is_stream else None):
            while (
                (seen := reader.summary)
                and not (seen.has_output or seen.error or seen.finish)
                and size < MAX_READ
            ):
                try:
                    chunk = await reply.read()
                except ProxyError as error:
                    held.append(error)
                    break
                held.append(chunk)
                size += len(chunk)
                reader.feed(chunk)
                if not chunk:
                    break
    return held


def _rejection_in(summary: Summary) -> Rejection | None:
    if summary.has_output:
        return None
    if summary.filtered:
        return "filtered"
    error = summary.error
    # Not the whole object: some servers echo the request in it, and a prompt may hold any words.
    said = [error.get(name) for name in ("code", "type", "message")] if isinstance(error, dict) else [error]
    words = " ".join(part for part in said if isinstance(part, str)).lower()
    return next((rejection for rejection, pattern in _WORDS.items() if pattern.search(words)), None)
