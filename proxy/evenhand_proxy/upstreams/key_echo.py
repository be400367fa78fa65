"""Keeps the key that the proxy holds from reaching a caller in an error that quotes it."""

import zlib
from contextlib import suppress

from evenhand_proxy.headers import ABOUT_THE_BYTES, GZIP_OR_ZLIB, value_of, without
from evenhand_proxy.upstreams.upstream import UpstreamReply

# A shorter key is a placeholder such as "none", which an error may hold by chance.
_SHORTEST_SECRET = 12
_SEARCHED_BYTES = 2**20


async def without_key(reply: UpstreamReply, key: str | None) -> UpstreamReply:
    """Return the reply with stars for the key. Any that does not quote it keeps its bytes."""
    if not key or len(key) < _SHORTEST_SECRET or reply.status < 400:
        return reply
    start = bytearray()
    while len(start) < _SEARCHED_BYTES and (chunk := await reply.read()):
        start += chunk
    secret, body = key.encode(), bytes(start)
    stars = b"*" * len(secret)
    headers = [(name, value.replace(secret, stars)) for name, value in reply.headers]
    if value_of(headers, b"content-encoding") and len(body) < _SEARCHED_BYTES:
        with suppress(zlib.error):
            if secret in (plain := zlib.decompressobj(GZIP_OR_ZLIB).decompress(body, _SEARCHED_BYTES)):
                headers, body = without(headers, *ABOUT_THE_BYTES), plain
    unread = [body.replace(secret, stars)]

    async def read() -> bytes:
        return unread.pop() if unread else await reply.read()

    return UpstreamReply(reply.status, headers, read)
