"""The reply to a masked request, with its people restored. It fails rather than pass on a stand-in."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import partial

from evenhand_guard.dialects import DIALECTS, exact_json, messages
from evenhand_guard.strategies.strategy import ReplyFilter
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import ABOUT_THE_BYTES, GZIP_OR_ZLIB, value_of, without
from evenhand_proxy.relay.filtered_events import FilteredEvents, event_bytes
from evenhand_proxy.server.logs import log
from evenhand_proxy.upstreams.upstream import UpstreamReply

MAX_RESTORED = 16 * 2**20
"""The most bytes, once decoded, in a whole reply or in one event of a stream."""
MAX_WITHHELD = 64 * 2**20
"""The most bytes of events that wait for a signature: some 200,000 tokens of reasoning."""
MAX_STREAM = 256 * 2**20
"""The most bytes in a stream, whose text is kept so that later citations can be placed."""

RESTORE_FAILED = "The names could not be put back into the reply, so it is withheld. Try again."

# Restoring this much takes about as long as handing it to a thread.
_SMALL = 2048
_COMPRESSIONS = (b"gzip", b"x-gzip", b"deflate")
_STEP = 2**18


async def restored(reply: UpstreamReply, reply_filter: ReplyFilter | None, dialect: str) -> UpstreamReply:
    """Return the reply to give the client, uncompressed. With no filter, this is `reply` itself.

    Raises `ProxyError`. So does reading a stream, after an error event in the client's dialect.
    """
    if reply_filter is None:
        return reply
    headers, chunks = without(reply.headers, *ABOUT_THE_BYTES, b"etag"), _decoded(reply)
    if reply.is_stream and reply.status < 300:
        pieces = _stream(chunks, FilteredEvents(reply_filter), dialect)
        return UpstreamReply(reply.status, headers, lambda: anext(pieces, b""))
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        _require_room("is", len(body), MAX_RESTORED)
    with _failing_closed():
        whole = await _run(lambda: _whole(bytes(body), reply_filter, reply.status), len(body))
    left = [whole]

    async def read() -> bytes:
        return left.pop() if left else b""

    return UpstreamReply(reply.status, [*headers, (b"content-length", b"%d" % len(whole))], read)


def _whole(body: bytes, reply_filter: ReplyFilter, status: int) -> bytes:
    text = body.decode(errors="replace")
    if (fields := exact_json.loads(text.encode())) is not None:
        filtered = reply_filter.whole(fields)
        return body if filtered is fields else exact_json.dumps(filtered)
    if status < 300 and text.strip():
        raise _unreadable("is neither a JSON object nor a stream of events")
    filtered_text = reply_filter.text(text)
    return body if filtered_text == text else filtered_text.encode(errors="replace")


async def _stream(chunks: AsyncIterator[bytes], events: FilteredEvents, dialect: str) -> AsyncIterator[bytes]:
    total = 0
    try:
        with _failing_closed():
            async for chunk in chunks:
                _require_room("has an event of", size := events.pending + len(chunk), MAX_RESTORED)
                _require_room("has reasoning of", events.withheld, MAX_WITHHELD)
                _require_room("is", total := total + len(chunk), MAX_STREAM)
                # One small event can release all that is withheld.
                if piece := await _run(partial(events.feed, chunk), size + events.withheld):
                    yield piece
            if piece := await asyncio.to_thread(events.flush):
                yield piece
    except ProxyError as error:
        # A break in the upstream's connection reaches the client as a break, masked or not.
        if error.code in ("restore_failed", "reply_unreadable"):
            fields = error.fields(anthropic=DIALECTS[dialect] is messages)
            yield event_bytes(DIALECTS[dialect].API.error_event(fields), named=True)
        raise


async def _decoded(reply: UpstreamReply) -> AsyncIterator[bytes]:
    encoding = value_of(reply.headers, b"content-encoding")
    if encoding not in (*_COMPRESSIONS, b"identity", b""):
        raise _unreadable("has a content-encoding other than gzip or deflate")
    inflater = None
    while chunk := await reply.read():
        if encoding not in _COMPRESSIONS:
            yield chunk
            continue
        # In steps, since a few bytes can inflate a thousandfold. zlib may hold output after its input ends.
        plain = b""
        while chunk or (len(plain) == _STEP and inflater and not inflater.eof):
            if inflater is None or inflater.eof:
                inflater = zlib.decompressobj(GZIP_OR_ZLIB)
            try:
                plain = inflater.decompress(chunk, _STEP)
            except zlib.error:
                raise _unreadable("is not validly compressed") from None
            chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            yield plain
    if inflater and not inflater.eof:
        raise _unreadable("ends in the middle of its compressed data")


async def _run(work: Callable[[], bytes], size: int) -> bytes:
    # Not in the guard's threads, whose queue may refuse work: this reply has already been paid for.
    return work() if size < _SMALL else await asyncio.to_thread(work)


@contextmanager
def _failing_closed() -> Iterator[None]:
    try:
        yield
    except ProxyError:
        raise
    except Exception:  # noqa: BLE001 - whatever went wrong, the client must not get the masked reply
        log.exception("restoring failed")
        raise ProxyError(502, "restore_failed", RESTORE_FAILED) from None


def _require_room(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise _unreadable(f"{what} over {limit / 2**20:g} MiB")


def _unreadable(why: str) -> ProxyError:
    fix = "Mend the upstream, or send x-evenhand-guard: off."
    return ProxyError(502, "reply_unreadable", f"The reply {why}, so its names cannot be put back. {fix}")
