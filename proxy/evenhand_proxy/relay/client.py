"""The caller's side of one request: its body, and its leaving."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import Headers, value_of
from evenhand_proxy.server.capacity import Share


class Client:
    def __init__(self, headers: Headers, receive: Receive, timeout: float = 60) -> None:
        """`timeout` bounds a silence in the middle of the body."""
        self._timeout = timeout
        self._headers = headers
        self._receive = receive
        self._body_is_read = asyncio.Event()

    async def chunks(self) -> AsyncIterator[bytes]:
        try:
            more = True
            while more:
                async with asyncio.timeout(self._timeout):
                    message = await self._receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                more = message.get("more_body", False)
                yield message.get("body", b"")
        except TimeoutError:
            fix = "Send it again, or raise client_timeout."
            raise ProxyError(
                408, "client_timeout", f"The body stopped for {self._timeout:g} s. {fix}"
            ) from None
        finally:
            self._body_is_read.set()

    async def body(self, limit: int, share: Share | None = None) -> bytes:
        declared = int(value_of(self._headers, b"content-length") or 0)
        if declared > limit:
            raise too_large(limit)
        if share:
            # Bytes are held as they arrive, so a length that is only declared keeps no one else out.
            share.require_room(declared)
        chunks, size = [], 0
        async for chunk in self.chunks():
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                raise too_large(limit)
            if share:
                share.hold(len(chunk))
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


def too_large(limit: int) -> ProxyError:
    return ProxyError(
        413, "body_too_large", f"The body is over {limit / 2**20:g} MiB. Send less, or raise max_body_mb."
    )
