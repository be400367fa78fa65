"""The caller's side of one request: its body, and its leaving."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import Headers, value_of
from evenhand_proxy.server.capacity import Share

MIN_RATE = 2**15
"""The bytes a second at which a body must arrive, so that no trickle can hold a worker's memory."""


class Client:
    def __init__(self, headers: Headers, receive: Receive, timeout: float = 60) -> None:
        """Allow a body to fall `timeout` seconds behind `MIN_RATE`. Being ahead earns it no credit."""
        self._timeout = timeout
        self._headers = headers
        self._receive = receive
        self._body_is_read = asyncio.Event()

    async def chunks(self) -> AsyncIterator[bytes]:
        try:
            more, allowance = True, self._timeout
            while more:
                asked = time.monotonic()
                async with asyncio.timeout(allowance):
                    message = await self._receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                more, chunk = message.get("more_body", False), message.get("body", b"")
                # Only the wait for the caller counts, and not the time that an upstream takes over an upload.
                allowance = min(allowance - (time.monotonic() - asked) + len(chunk) / MIN_RATE, self._timeout)
                yield chunk
        except TimeoutError:
            fix = "Send it again, or raise client_timeout."
            raise ProxyError(
                408,
                "client_timeout",
                f"The body fell {self._timeout:g} s behind {MIN_RATE // 1024} KiB a second. {fix}",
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
