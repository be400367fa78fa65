"""Calls that the proxy makes for itself, for probes and the console. No observer counts them."""

import re
from dataclasses import dataclass, field

from evenhand_guard.dialects import DIALECTS, exact_json
from evenhand_guard.dialects.summary import Summary
from evenhand_guard.dialects.turns import Body
from evenhand_guard.strategies.strategy import ReplyFilter
from evenhand_proxy.headers import Headers
from evenhand_proxy.relay.reader import MAX_READ, ReplyReader
from evenhand_proxy.relay.restoring import restored
from evenhand_proxy.upstreams.upstream import Upstream, UpstreamRequest


@dataclass(frozen=True)
class Called:
    status: int
    summary: Summary | None
    """What the reply holds, or None if it could not be read."""
    raw: bytes = field(repr=False)


async def call(
    upstream: Upstream,
    dialect: str,
    target: str,
    headers: Headers,
    body: Body,
    reply_filter: ReplyFilter | None = None,
) -> Called:
    """POST `body` and read the whole reply. Raises `ProxyError` if there is none."""

    async def once(fields: Body) -> Called:
        raw = bytearray()
        async with upstream.send(
            UpstreamRequest("POST", target, headers, exact_json.dumps(fields))
        ) as answered:
            reply = await restored(answered, reply_filter, dialect)
            reader = ReplyReader(dialect, reply)
            while len(raw) <= MAX_READ and (chunk := await reply.read()):
                raw += chunk
                reader.feed(chunk)
            reader.feed(b"")
        return Called(reply.status, reader.summary, bytes(raw))

    called = await once(body)
    while called.status in (400, 422) and (mended := _mended(body, dialect, called.raw)):
        called = await once(body := mended)
    return called


def _mended(body: Body, dialect: str, refusal: bytes) -> Body | None:
    """The body without the field that the refusal is about, if that is one of ours.

    No field for a reply's limit suits every server: Ollama ignores `max_completion_tokens`, and OpenAI's
    reasoning models refuse `max_tokens`. So the older is sent, and the newer if the refusal names it.
    Some servers that copy Chat Completions refuse `store`, and keep nothing without it.
    """
    api = DIALECTS[dialect].API
    older, newer = api.limit_fields[0], api.limit_fields[-1]
    if older in body and newer not in body and newer.encode() in refusal:
        return {newer if name == older else name: value for name, value in body.items()}
    if "store" in body and not api.stores_by_default and re.search(rb"\bstore\b", refusal):
        return {name: value for name, value in body.items() if name != "store"}
    return None
