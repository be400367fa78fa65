"""What the relay needs from whatever serves the model."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from evenhand_proxy.headers import Headers, value_of


@dataclass(frozen=True, slots=True)
class UpstreamRequest:
    method: str
    target: str
    """The path and the query, exactly as the client spelled them."""
    headers: Headers
    body: bytes | AsyncIterator[bytes]
    """The body, which is an iterator only for a file upload."""


@dataclass(frozen=True, slots=True)
class UpstreamReply:
    status: int
    headers: Headers
    read: Callable[[], Awaitable[bytes]]
    """A function that returns the next bytes, or b"" at the end. Cancelling a call loses none."""

    @property
    def is_stream(self) -> bool:
        return value_of(self.headers, b"content-type").startswith(b"text/event-stream")


class Upstream(Protocol):
    def send(self, request: UpstreamRequest) -> AbstractAsyncContextManager[UpstreamReply]:
        """Make one call, with no retry. Leaving the context ends the call, finished or not.

        With no reply to relay, entering and `Reply.read` raise `ProxyError`.
        """

    async def close(self) -> None: ...
