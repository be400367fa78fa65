"""The caller's side of one request: its body, and its leaving."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import Headers, value_of


class Client:
    def __init__(self, headers: Headers, receive: Receive) -> None:
        self._headers = headers
        self._receive = receive
        self._body_is_read = asyncio.Event()

    async def chunks(self) -> AsyncIterator[bytes]:
        try:
            more = True
            while more:
                message = await self._receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                more = message.get("more_body", False)
                yield message.get("body", b"")
        finally:
            self._body_is_read.set()

    async def body(self, limit: int) -> bytes:
        if int(value_of(self._headers, b"content-length") or 0) > limit:
            raise _too_large(limit)
        chunks, size = [], 0
        async for chunk in self.chunks():
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                raise _too_large(limit)
        return b"".join(chunks)

    @asynccontextmanager
    async def while_connected(self) -> AsyncIterator[None]:
        """Interrupt the block with `ClientDisconnect` when the caller leaves, so the upstream stops too."""

        async def watch() -> None:
            await self._body_is_read.wait()
            while (await self._receive())["type"] != "http.disconnect":
                pass
            interruption.reschedule(0)

        try:
            async with asyncio.timeout(None) as interruption:
                watcher = asyncio.create_task(watch())
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            if interruption.expired():
                raise ClientDisconnect from None
            raise


def gunzip(body: bytes, limit: int) -> bytes:
    """The decoded body, or nothing if it is damaged. Never decodes past `limit`."""
    try:
        with gzip.open(io.BytesIO(body)) as file:
            plain = file.read(limit + 1)
    except (OSError, EOFError, zlib.error):
        return b""
    if len(plain) > limit:
        raise _too_large(limit)
    return plain


def _too_large(limit: int) -> ProxyError:
    return ProxyError(
        413, "body_too_large", f"The body is over {limit / 2**20:g} MiB. Send less, or raise max_body_mb."
    )
